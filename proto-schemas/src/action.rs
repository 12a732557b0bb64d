//! What a change does to its target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{MoveReplicas, PlaceExecutors, Reroute, Rescale, ScaleNodes};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, derive_more::From)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Rescale(Rescale),
    Reroute(RerouteJob),
    MoveReplicas(MoveReplicas),
    PlaceExecutors(PlaceExecutors),
    ScaleNodes(ScaleNodes),
}

/// A new routing for one edge of a running job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RerouteJob {
    /// The job's run and parallelism, which do not change.
    pub job: Rescale,
    pub reroute: Reroute,
}

impl Action {
    pub fn rescale(&self) -> Option<&Rescale> {
        if let Self::Rescale(rescale) = self { Some(rescale) } else { None }
    }

    pub fn reroute(&self) -> Option<&Reroute> {
        if let Self::Reroute(it) = self { Some(&it.reroute) } else { None }
    }
}
