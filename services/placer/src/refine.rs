//! Cutting the traffic between nodes, by moving and swapping executors within the limits.

use crate::board::Board;
use crate::problem::{CPU, Link, MEMORY};

const MOST_PASSES: usize = 8;
/// The links that one refinement may walk, which bounds its time on any topology.
const BUDGET: usize = 12_000_000;
/// The nodes tried for each executor, and the partners tried on each.
const NODES_TRIED: usize = 2;
const PARTNERS_TRIED: usize = 32;

pub fn refine(board: &mut Board) {
    let (links, mut walked) = (&board.problem.links, 0);
    // Less than this is rounding.
    let least = 1e-9 * board.footprint().cross_node_bytes_per_sec.0 + 1e-6;
    let mut scratch = vec![0.0; board.loads.len()];
    for _ in 0..MOST_PASSES {
        let mut improved = false;
        for (at, own) in links.iter().enumerate() {
            if walked > BUDGET {
                return;
            }
            let mut gains = board.affinities(at, &mut scratch);
            let at_home = gains.iter().find(|it| it.1 == board.plan[at]).map_or(0.0, |it| it.0);
            gains.iter_mut().for_each(|it| it.0 -= at_home);
            gains.retain(|it| it.0 > least);
            gains.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            walked += 6 * own.len();
            let mut better = gains.into_iter().take(NODES_TRIED);
            improved |= better.any(|(gain, node)| {
                board.try_move(at, node) || try_swap(board, at, node, gain - least, &mut walked)
            });
        }
        if !improved {
            return;
        }
    }
}

/// `gain` is what moving the executor alone would save.
fn try_swap(board: &mut Board, at: usize, to: usize, gain: f64, walked: &mut usize) -> bool {
    let from = board.plan[at];
    let mut partners = Vec::new();
    for &partner in board.members[to].iter().take(PARTNERS_TRIED) {
        let links = &board.problem.links[partner];
        let pull = |link: &Link| match board.plan[link.other] {
            _ if link.other == at => -1.0,
            node if node == to => -1.0,
            node if node == from => 1.0,
            _ => 0.0,
        } * (link.sent + link.received);
        partners.extend(
            Some((gain + links.iter().map(pull).sum::<f64>(), partner)).filter(|it| it.0 > 0.0),
        );
        *walked += links.len();
    }
    partners.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, partner) in partners {
        let (own, other) = (board.problem.needs(at), board.problem.needs(partner));
        let fits = |node: usize, sign: f64| {
            (CPU..=MEMORY).all(|it| {
                board.loads[node][it] + sign * (own[it] - other[it])
                    <= board.problem.bins[node].limit[it]
            })
        };
        if !fits(to, 1.0) || !fits(from, -1.0) {
            continue;
        }
        exchange(board, at, partner);
        if board.holds(from) && board.holds(to) {
            return true;
        }
        exchange(board, at, partner);
        *walked += 8 * board.problem.links[at].len();
    }
    false
}

fn exchange(board: &mut Board, one: usize, other: usize) {
    let (first, second) = (board.lift(one), board.lift(other));
    board.put(one, second);
    board.put(other, first);
}
