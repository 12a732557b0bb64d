//! Trouble in a job that more or fewer slots would not cure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seconds, Time};

/// The checkpoints since the last one that completed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedCheckpoints {
    pub in_a_row: u32,
    /// Flink's reason for the latest.
    pub reason: String,
}

/// A watermark that stands still while the job reads records. Vertices are given by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StalledWatermark {
    /// The first vertex that waits for it.
    pub operator: String,
    /// The source that holds it back, and which of its subtasks.
    pub held_by: String,
    pub subtask: u32,
    /// `None` if that subtask has never sent one.
    pub watermark: Option<Time>,
    pub stalled_for: Seconds,
}
