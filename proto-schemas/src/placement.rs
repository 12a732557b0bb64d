//! What the placer wants: executors on other nodes, or nodes started and released.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Footprint, NoChange, Seconds, Target, Time, Watts, Worker};

/// The placer's current view of a topology, or of a cluster's nodes. It is repeated while it holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlaceVerdict {
    pub target: Target,
    /// The time of the snapshot that it answers.
    pub at: Time,
    pub period: Seconds,
    pub advice: PlaceAdvice,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlaceAdvice {
    #[serde(rename = "rearrange")]
    PlaceExecutors(PlaceExecutors),
    #[serde(rename = "shift")]
    ScaleNodes(ScaleNodes),
    #[serde(rename = "hold")]
    NoChange(NoChange),
}

/// Every worker that a topology should have, beside those that the plan was computed against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlaceExecutors {
    pub run_id: String,
    /// Both are sorted.
    pub from: Vec<Worker>,
    pub to: Vec<Worker>,
    pub before: Footprint,
    pub after: Footprint,
    /// The executors that change node.
    pub moves: usize,
    /// A node is over one of its limits.
    pub overloaded: bool,
    /// What the cluster would draw more, as long as no node is released.
    pub watts: Watts,
}

/// Nodes of the pool to start, or to release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScaleNodes {
    pub release: bool,
    pub nodes: Vec<String>,
    pub slots: u32,
    /// The jobs that need the slots, or that a release restarts.
    pub jobs: Vec<String>,
    /// The modelled change in base power. It is not known for a node that has never been seen.
    pub watts: Option<Watts>,
}

impl PlaceExecutors {
    pub fn reversed(&self) -> Self {
        Self {
            run_id: self.run_id.clone(),
            from: self.to.clone(),
            to: self.from.clone(),
            before: self.after,
            after: self.before,
            moves: self.moves,
            overloaded: false,
            watts: self.watts * -1.0,
        }
    }
}

impl ScaleNodes {
    pub fn reversed(&self) -> Self {
        Self {
            release: !self.release,
            jobs: Vec::new(),
            watts: self.watts.map(|it| it * -1.0),
            ..self.clone()
        }
    }
}
