//! First placements: filling nodes one by one, dealing executors out evenly, or emptying nodes.

use std::collections::BinaryHeap;

use crate::Problem;
use crate::board::{Board, NOWHERE};
use crate::problem::{COUNT, CPU, MEMORY};

/// How many executors that do not fit a node are tried before it counts as full.
const PATIENCE: usize = 200;
/// How many of the nodes that an executor talks to are tried before any other.
const FRIENDS_TRIED: usize = 4;

/// Fills each node in turn with the executors that talk most to those already on it, for their CPU.
pub fn by_affinity<'a>(problem: &'a Problem, nodes: &[usize]) -> Board<'a> {
    let mut board = Board::empty(problem);
    let mut unplaced = largest_first(problem, 0..problem.current.len());
    let typical =
        problem.layout.executors.iter().map(|it| it.cpu.0).sum::<f64>() / unplaced.len() as f64;
    let mut affinities = vec![(NOWHERE, 0.0); unplaced.len()];
    for &node in nodes {
        // The bits of a positive float are in the order of its value.
        let mut neighbours = BinaryHeap::<(u64, usize)>::new();
        let (mut strangers, mut misses) = (unplaced.iter().copied(), 0);
        while misses < PATIENCE
            && let Some(at) = neighbours.pop().map(|it| it.1).or_else(|| strangers.next())
        {
            if board.plan[at] != NOWHERE {
                continue;
            }
            if !board.fits(at, node) {
                misses += 1;
                continue;
            }
            board.put(at, node);
            for link in problem.links[at].iter().filter(|link| board.plan[link.other] == NOWHERE) {
                let (with, affinity) = &mut affinities[link.other];
                *affinity = if *with == node { *affinity } else { 0.0 } + link.sent + link.received;
                *with = node;
                let weight = problem.needs(link.other)[CPU] + typical + f64::MIN_POSITIVE;
                neighbours.push(((*affinity / weight).to_bits(), link.other));
            }
        }
        // The smallest may fit what is left.
        for &at in unplaced.iter().rev().take(PATIENCE) {
            if board.plan[at] == NOWHERE && board.fits(at, node) {
                board.put(at, node);
            }
        }
        unplaced.retain(|at| board.plan[*at] == NOWHERE);
    }
    board
}

/// Gives each executor, largest first, to the emptiest node. Every node gets a like share of each
/// operator, which spreads the traffic where links are the limit.
pub fn evenly<'a>(problem: &'a Problem, nodes: &[usize]) -> Board<'a> {
    let mut board = Board::empty(problem);
    let mut emptiest: BinaryHeap<_> =
        nodes.iter().map(|node| std::cmp::Reverse((0, *node))).collect();
    for at in largest_first(problem, 0..problem.current.len()) {
        let Some(std::cmp::Reverse((_, node))) = emptiest.pop() else { break };
        board.put(at, node);
        let (load, limit) = (board.loads[node], problem.bins[node].limit);
        let fullness =
            (CPU..=COUNT).map(|at| load[at] / limit[at].max(f64::MIN_POSITIVE)).fold(0.0, f64::max);
        emptiest.push(std::cmp::Reverse((fullness.to_bits(), node)));
    }
    board
}

/// Keeps what can stay on these nodes, and finds the rest a place among them.
pub fn in_place<'a>(problem: &'a Problem, nodes: &[usize]) -> Board<'a> {
    let mut board = Board::of(problem, &problem.current);
    let mut homeless = Vec::new();
    for node in 0..problem.bins.len() {
        let mut members = board.members[node].clone();
        members.sort_by_cached_key(|at| std::cmp::Reverse(board.affinity(*at, node).to_bits()));
        while let Some(at) = members.pop().filter(|_| !nodes.contains(&node) || !board.holds(node))
        {
            board.lift(at);
            homeless.push(at);
        }
    }
    let mut scratch = vec![0.0; problem.bins.len()];
    for at in largest_first(problem, homeless.into_iter()) {
        let mut known = board.affinities(at, &mut scratch);
        known.retain(|(_, node)| board.has_room(at, *node));
        known.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        let known = known.iter().take(FRIENDS_TRIED).map(|(_, node)| node);
        match known.chain(nodes).find(|node| board.fits(at, **node)) {
            Some(node) => board.put(at, *node),
            None => break,
        }
    }
    board
}

fn largest_first(problem: &Problem, executors: impl Iterator<Item = usize>) -> Vec<usize> {
    let total = |resource: usize| {
        problem
            .bins
            .iter()
            .map(|bin| bin.limit[resource].max(0.0))
            .sum::<f64>()
            .max(f64::MIN_POSITIVE)
    };
    let (cpu, memory) = (total(CPU), total(MEMORY));
    let mut order: Vec<_> = executors.collect();
    order.sort_by_cached_key(|at| {
        let needs = problem.needs(*at);
        std::cmp::Reverse((needs[CPU] / cpu).max(needs[MEMORY] / memory).to_bits())
    });
    order
}
