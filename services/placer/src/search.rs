//! The default: the fewest watts within the limits, then the least traffic and restarting.

use proto_schemas::Footprint;

use crate::board::Board;
use crate::problem::{COUNT, CPU, MEMORY};
use crate::refine::refine;
use crate::{Problem, erdm, grow};

/// Prices as shares of a node's base power: a link's worth of traffic, and a worker's restart.
const TRAFFIC_PRICE: f64 = 1.0;
const RESTART_PRICE: f64 = 0.02;
/// So that noise restarts nothing, a saving must be this share of the topology's watts or traffic.
const LEAST_WATTS: f64 = 0.03;
const LEAST_TRAFFIC: f64 = 0.1;
/// How many of the first placements are refined.
const REFINED: usize = 3;

/// `None` if no placement that keeps the limits was found.
pub fn place(problem: &Problem) -> Option<Vec<usize>> {
    let nodes = by_preference(problem);
    let mut starts =
        vec![Board::of(problem, &problem.current), Board::of(problem, &erdm::place(problem))];
    starts.push(grow::by_affinity(problem, &nodes));
    // Each way is tried on the fewest nodes, then on ever more.
    for way in [grow::in_place, grow::evenly] {
        let (mut count, mut step) = (fewest_nodes(problem, &nodes), 1);
        loop {
            let board = way(problem, &nodes[..count]);
            if board.is_within_limits() || count == nodes.len() {
                break starts.push(board);
            }
            (count, step) =
                ((count + step).min(nodes.len()), step + step / 2 + usize::from(count > 30));
        }
    }
    starts.retain(Board::is_within_limits);
    starts.sort_by_cached_key(|board| cost(board).to_bits());
    starts.truncate(REFINED);
    let refined = starts.iter().cloned().map(|mut board| {
        refine(&mut board);
        board
    });
    let all: Vec<_> = refined.chain(starts.iter().cloned()).collect();
    // Traffic and restarts choose only among the plans that are about as frugal as any.
    let fewest_watts =
        all.iter().map(|board| board.footprint().watts.0).fold(f64::INFINITY, f64::min);
    let frugal = all
        .into_iter()
        .filter(|board| board.footprint().watts.0 <= fewest_watts + mean_base_power(problem) / 4.0);
    frugal.min_by(|a, b| cost(a).total_cmp(&cost(b))).map(|board| board.plan)
}

/// Whether a plan saves enough to be worth its restarts.
pub fn pays(problem: &Problem, plan: &[usize]) -> bool {
    let (now, then) = (Board::of(problem, &problem.current), Board::of(problem, plan));
    let (Footprint { watts, cross_node_bytes_per_sec: traffic, nodes }, after) =
        (now.footprint(), then.footprint());
    let saves = after.nodes < nodes && after.watts < watts
        || after.watts < watts * (1.0 - LEAST_WATTS)
        || after.cross_node_bytes_per_sec < traffic * (1.0 - LEAST_TRAFFIC);
    saves && cost(&then) < cost(&now)
}

/// Nodes that run anyway, then the most efficient, then those that hold most of the topology.
fn by_preference(problem: &Problem) -> Vec<usize> {
    let board = Board::of(problem, &problem.current);
    let mut nodes: Vec<_> = (0..problem.bins.len())
        .filter(|node| problem.bins[*node].limit.iter().all(|it| *it > 0.0))
        .collect();
    nodes.sort_by_cached_key(|node| {
        let bin = &problem.bins[*node];
        let per_core = (bin.watts(Some(bin.limit[CPU])) - bin.watts(None)).0 / bin.limit[CPU];
        ((per_core * 1e3) as u64, std::cmp::Reverse(board.loads[*node][CPU].max(0.0).to_bits()))
    });
    nodes
}

/// How many of `nodes`, in their order, hold the total CPU, memory and count of executors.
fn fewest_nodes(problem: &Problem, nodes: &[usize]) -> usize {
    let enough = |resource: usize| {
        let mut left: f64 = (0..problem.current.len()).map(|at| problem.needs(at)[resource]).sum();
        let short = |node: &&usize| {
            left -= problem.bins[**node].limit[resource];
            left > 0.0
        };
        nodes.iter().take_while(short).count() + 1
    };
    [CPU, MEMORY, COUNT].map(enough).into_iter().fold(0, usize::max).min(nodes.len())
}

fn mean_base_power(problem: &Problem) -> f64 {
    problem.bins.iter().map(|bin| bin.curve.base().0).sum::<f64>() / problem.bins.len() as f64
}

/// In watts. A worker restarts if it gains or loses any executor.
fn cost(board: &Board) -> f64 {
    let (problem, footprint) = (board.problem, board.footprint());
    let mut restarts = vec![false; problem.bins.len()];
    for (new, old) in board.plan.iter().zip(&problem.current).filter(|(new, old)| new != old) {
        (restarts[*new], restarts[*old]) = (true, true);
    }
    let restarts = restarts.into_iter().filter(|restarts| *restarts).count() as f64;
    let links = footprint.cross_node_bytes_per_sec.0 / problem.link_speed;
    footprint.watts.0
        + mean_base_power(problem) * (links * TRAFFIC_PRICE + restarts * RESTART_PRICE)
}
