//! A placement in the making, with each node's load kept up to date.

use proto_schemas::{BytesPerSec, Footprint};

use crate::problem::{COUNT, CPU, IN, Load, OUT, Problem};

pub(crate) const NOWHERE: usize = usize::MAX;

#[derive(Clone)]
pub(crate) struct Board<'a> {
    pub problem: &'a Problem<'a>,
    /// Each executor's node. One that has none yet counts as remote to all.
    pub plan: Vec<usize>,
    pub loads: Vec<Load>,
    pub members: Vec<Vec<usize>>,
}

/// Sums that have been added to and taken from drift a little.
fn is_within(load: &Load, limit: &Load) -> bool {
    load[COUNT] < 0.5
        || load.iter().zip(limit).all(|(load, limit)| *load <= limit + 1e-9 * limit.abs())
}

impl Problem<'_> {
    /// Whether the plan keeps every node within its limits.
    pub fn allows(&self, plan: &[usize]) -> bool {
        Board::of(self, plan).is_within_limits()
    }

    pub fn footprint(&self, plan: &[usize]) -> Footprint {
        Board::of(self, plan).footprint()
    }
}

impl<'a> Board<'a> {
    pub fn empty(problem: &'a Problem) -> Self {
        let nodes = problem.bins.len();
        Self {
            problem,
            plan: vec![NOWHERE; problem.current.len()],
            loads: vec![Load::default(); nodes],
            members: vec![Vec::new(); nodes],
        }
    }

    pub fn of(problem: &'a Problem, plan: &[usize]) -> Self {
        let mut board = Self::empty(problem);
        plan.iter().enumerate().for_each(|(executor, node)| board.put(executor, *node));
        board
    }

    /// What the executor adds to a node. Its traffic with those that are there no longer crosses the link.
    fn added_load(&self, executor: usize, node: usize) -> Load {
        let mut load = self.problem.needs(executor);
        for link in &self.problem.links[executor] {
            let local = self.plan[link.other] == node;
            load[IN] += if local { -link.sent } else { link.received };
            load[OUT] += if local { -link.received } else { link.sent };
        }
        load
    }

    pub fn put(&mut self, executor: usize, node: usize) {
        let added = self.added_load(executor, node);
        self.loads[node].iter_mut().zip(added).for_each(|(load, added)| *load += added);
        self.plan[executor] = node;
        self.members[node].push(executor);
    }

    /// Returns the node that it was on.
    pub fn lift(&mut self, executor: usize) -> usize {
        let node = std::mem::replace(&mut self.plan[executor], NOWHERE);
        let added = self.added_load(executor, node);
        self.loads[node].iter_mut().zip(added).for_each(|(load, added)| *load -= added);
        self.members[node].retain(|member| *member != executor);
        node
    }

    /// Whether its CPU, its memory and one more executor fit. This costs no walk over its links.
    pub fn has_room(&self, executor: usize, node: usize) -> bool {
        let (needs, limit) = (self.problem.needs(executor), &self.problem.bins[node].limit);
        (CPU..=COUNT).all(|at| self.loads[node][at] + needs[at] <= limit[at])
    }

    /// For an executor that is elsewhere.
    pub fn fits(&self, executor: usize, node: usize) -> bool {
        self.has_room(executor, node) && {
            let added = self.added_load(executor, node);
            is_within(
                &std::array::from_fn(|at| self.loads[node][at] + added[at]),
                &self.problem.bins[node].limit,
            )
        }
    }

    pub fn holds(&self, node: usize) -> bool {
        is_within(&self.loads[node], &self.problem.bins[node].limit)
    }

    pub fn is_within_limits(&self) -> bool {
        !self.plan.contains(&NOWHERE) && (0..self.loads.len()).all(|node| self.holds(node))
    }

    pub fn is_overloaded(&self) -> bool {
        self.loads
            .iter()
            .zip(&self.problem.bins)
            .any(|(load, bin)| !is_within(load, &bin.tolerated))
    }

    /// Moves the executor if both nodes keep their limits. Leaving can add to the traffic of the one that it leaves.
    pub fn try_move(&mut self, executor: usize, to: usize) -> bool {
        if !self.fits(executor, to) {
            return false;
        }
        let held = self.holds(self.plan[executor]);
        let from = self.lift(executor);
        let harmless = !held || self.holds(from);
        self.put(executor, if harmless { to } else { from });
        harmless
    }

    /// The bytes a second that it exchanges with a node.
    pub fn affinity(&self, executor: usize, node: usize) -> f64 {
        let local =
            self.problem.links[executor].iter().filter(|link| self.plan[link.other] == node);
        local.map(|link| link.sent + link.received).sum()
    }

    /// That figure for every node with which it exchanges anything. `scratch` has a zero for each
    /// node, before and after.
    pub fn affinities(&self, executor: usize, scratch: &mut [f64]) -> Vec<(f64, usize)> {
        let mut nodes = Vec::new();
        for link in &self.problem.links[executor] {
            let (node, bytes) = (self.plan[link.other], link.sent + link.received);
            if let Some(sum) = scratch.get_mut(node).filter(|_| bytes > 0.0) {
                nodes.extend((*sum == 0.0).then_some((0.0, node)));
                *sum += bytes;
            }
        }
        nodes.iter_mut().for_each(|(sum, node)| *sum = std::mem::take(&mut scratch[*node]));
        nodes
    }

    pub fn footprint(&self) -> Footprint {
        let cpu = |node: usize| (!self.members[node].is_empty()).then_some(self.loads[node][CPU]);
        Footprint {
            nodes: self.members.iter().filter(|members| !members.is_empty()).count(),
            watts: self
                .problem
                .bins
                .iter()
                .enumerate()
                .map(|(node, bin)| bin.watts(cpu(node)))
                .sum(),
            cross_node_bytes_per_sec: BytesPerSec(
                self.loads.iter().map(|load| load[OUT]).sum::<f64>().round().max(0.0),
            ),
        }
    }
}
