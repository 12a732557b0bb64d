//! Storm clusters, and the pools of nodes that Tidegate may start and stop.

use std::collections::BTreeSet;

use proto_schemas::{BytesPerSec, Seconds};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Mode;
use crate::values::{rate, span};

/// `NAME`, or `--storm NAME`, is the [Storm cluster's](storm.md) `tidegate.cluster`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Storm {
    /// Each node's network speed, in each direction. `Mb/s` is bits, and `MB/s` bytes.
    #[serde(deserialize_with = "rate")]
    pub link: BytesPerSec,
    /// The share of a node's CPU, memory and link that a placement may use.
    pub node_limit: f64,
    /// What the placer averages over.
    #[serde(deserialize_with = "span")]
    pub window: Seconds,
    /// How long a move may take to drain and checkpoint before it is called off.
    #[serde(deserialize_with = "span")]
    pub drain: Seconds,
}

impl Default for Storm {
    fn default() -> Self {
        Self {
            link: BytesPerSec(125e6),
            node_limit: 0.85,
            window: Seconds(30.0),
            drain: Seconds(60.0),
        }
    }
}

/// `NAME` is that of a Flink or Storm cluster in the file. A cluster with a [pool](nodes.md) takes no
/// `max_slots`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// Required. Each is the id or the host of a node, and with `docker` the name of its container too.
    pub nodes: Vec<String>,
    /// Required: the slots of each node.
    pub slots: u32,
    /// The nodes are containers. Otherwise `start` and `stop` are required.
    pub docker: bool,
    /// A program and its arguments, in which `{node}` stands for a node's name.
    pub start: Vec<String>,
    /// Like `start`, to release a node.
    pub stop: Vec<String>,
    /// The fewest of them that run. It is also how a Flink cluster is kept spread.
    pub min_nodes: usize,
    /// Slots to keep free.
    pub spare_slots: u32,
    /// How long a node must have been spare.
    #[serde(deserialize_with = "span")]
    pub release_after: Seconds,
    /// Without it, that of `[defaults]`. Other limits come from there, or from `[jobs."NAME/@nodes"]`.
    pub mode: Option<Mode>,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            nodes: Vec::new(),
            slots: 0,
            docker: false,
            start: Vec::new(),
            stop: Vec::new(),
            min_nodes: 1,
            spare_slots: 0,
            release_after: Seconds(300.0),
            mode: None,
        }
    }
}

impl Storm {
    /// The name is a part of the subjects on which the plugins listen.
    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        let plain =
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        crate::values::first_broken([
            (plain, "the name may have only letters, digits, _ and -"),
            ((0.1..=1.0).contains(&self.node_limit), "node_limit must be from 0.1 to 1"),
            ((2.0..=600.0).contains(&self.window.0), "window must be from 2s to 10min"),
            ((1.0..=600.0).contains(&self.drain.0), "drain must be from 1s to 10min"),
        ])
    }
}

impl Pool {
    pub(crate) fn check(&self) -> Result<(), String> {
        let commands = [&self.start, &self.stop];
        let driven = match self.docker {
            true => commands.iter().all(|command| command.is_empty()),
            false => {
                commands.iter().all(|command| command.iter().any(|word| word.contains("{node}")))
            }
        };
        let is_name = |name: &String| name.starts_with(|c: char| c.is_alphanumeric());
        crate::values::first_broken([
            (!self.nodes.is_empty(), "`nodes` must name the nodes of the pool"),
            (self.nodes.iter().all(is_name), "a node's name must begin with a letter or a digit"),
            (BTreeSet::from_iter(&self.nodes).len() == self.nodes.len(), "`nodes` names one twice"),
            (self.slots >= 1, "`slots` must say how many slots each node has"),
            (
                driven,
                "give either `docker = true`, or `start` and `stop` as lists of words that hold {node}",
            ),
        ])
    }
}
