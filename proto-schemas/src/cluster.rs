//! A cluster as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seconds, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSnapshot {
    pub cluster: String,
    pub at: Time,
    pub period: Seconds,
    /// Why the cluster could not be read. The other fields are then the last ones known.
    pub error: Option<String>,
    /// When that began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_since: Option<Time>,
    pub settings: Option<ClusterSettings>,
    pub slots: Option<Slots>,
    pub jobs: Vec<Listing>,
    /// Present for a Kafka cluster: the ids of its brokers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub brokers: Option<Vec<i32>>,
}

/// The engine's settings that bear on how fast Tidegate can see and act.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterSettings {
    pub version: String,
    pub cooldown: Setting,
    pub metric_refresh: Setting,
    pub graph_refresh: Setting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Setting {
    /// The setting's name in this version of the engine.
    pub key: String,
    pub value: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Slots {
    pub total: u32,
    pub free: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// The target's name, with an id suffix when namesakes run at once.
    pub name: String,
    pub run_id: String,
    pub namesake: bool,
    /// The state that it ended in.
    pub ended: Option<String>,
}

impl Slots {
    /// The slots that jobs can still take: the free ones, or on an elastic cluster all up to `max_slots`.
    pub fn on_offer(self, ceiling: Option<u32>) -> u32 {
        let used = self.total.saturating_sub(self.free);
        ceiling.map_or(self.free, |ceiling| ceiling.saturating_sub(used))
    }
}
