//! A cluster's nodes, and what runs on them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, BytesPerSec, Cores, EngineName, Seconds, Time, Watts};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeSnapshot {
    pub cluster: String,
    pub at: Time,
    pub period: Seconds,
    pub engine: EngineName,
    pub nodes: Vec<Node>,
    pub tenants: Vec<Tenant>,
}

/// A TaskManager or a supervisor. Several may share a host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub id: String,
    pub host: String,
    pub slots: u32,
    pub free_slots: u32,
    pub cores: Cores,
    pub memory: Bytes,
    /// In use by the engine's processes.
    pub cpu: Option<Cores>,
}

/// A job that has not ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tenant {
    pub name: String,
    pub run_id: String,
    /// By node id.
    pub slots: BTreeMap<String, u32>,
    /// Present where the engine can be told where each executor goes, once it has been measured.
    pub layout: Option<Layout>,
}

/// Rates are means over the placer's window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Layout {
    pub up_for: Seconds,
    /// The most memory that one worker can hold.
    pub worker_memory: Bytes,
    pub workers: Vec<Worker>,
    pub executors: Vec<Executor>,
    pub flows: Flows,
}

/// One process, and the tasks in it. Tasks are numbered for good, and executors are not.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Worker {
    pub node: String,
    pub tasks: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Executor {
    pub operator: String,
    /// How many operators lie on the longest path to it from a source.
    pub stage: u32,
    pub first_task: u32,
    pub last_task: u32,
    /// A position in the snapshot's nodes.
    pub node: usize,
    pub cpu: Cores,
    pub memory: Bytes,
}

/// Traffic between executors, as columns. `from` and `to` are positions in the executors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flows {
    pub from: Vec<usize>,
    pub to: Vec<usize>,
    pub rate: Vec<BytesPerSec>,
}

impl Node {
    /// Whether a name in a pool means this node.
    pub fn is(&self, name: &str) -> bool {
        self.id == name || self.host == name
    }
}

impl NodeSnapshot {
    pub fn free_slots(&self) -> u32 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.free_slots))
    }

    /// The nodes that any of these names means.
    pub fn named<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a Node> {
        self.nodes.iter().filter(|node| names.iter().any(|name| node.is(name)))
    }

    /// The jobs that hold a slot on any of them.
    pub fn tenants_of<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = &'a Tenant> {
        self.tenants
            .iter()
            .filter(|it| self.named(names).any(|node| it.slots.contains_key(&node.id)))
    }
}

impl Flows {
    pub fn push(&mut self, from: usize, to: usize, rate: BytesPerSec) {
        self.from.push(from);
        self.to.push(to);
        self.rate.push(rate);
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, BytesPerSec)> {
        self.from.iter().zip(&self.to).zip(&self.rate).map(|((from, to), rate)| (*from, *to, *rate))
    }
}

impl Layout {
    /// Whether every position points at something, and no figure is below zero.
    pub fn is_sound(&self, nodes: usize) -> bool {
        let sized = |it: &Executor| {
            it.cpu.0 >= 0.0
                && it.last_task.checked_sub(it.first_task).is_some_and(|more| more < 32_768)
        };
        self.executors.iter().all(|it| it.node < nodes && sized(it))
            && self
                .flows
                .iter()
                .all(|(from, to, rate)| from.max(to) < self.executors.len() && rate.0 >= 0.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Footprint {
    /// That the topology runs on.
    pub nodes: usize,
    /// Modelled, of the nodes that run anything.
    pub watts: Watts,
    pub cross_node_bytes_per_sec: BytesPerSec,
}
