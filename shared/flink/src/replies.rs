//! The parts of Flink's JSON replies that Tidegate reads.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

/// A job's or a vertex's id. It is checked, because it becomes part of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Id(pub String);

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let id = String::deserialize(deserializer)?;
        let sound = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        sound.then_some(Self(id)).ok_or_else(|| D::Error::custom("an id is 32 hexadecimal digits"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Dashboard {
    pub flink_version: String,
    pub refresh_interval: u32,
}

#[derive(Deserialize)]
pub struct ConfigEntry {
    pub key: String,
    pub value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Overview {
    pub slots_total: u32,
    pub slots_available: u32,
}

#[derive(Deserialize)]
pub struct Jobs {
    pub jobs: Vec<JobSummary>,
}

#[derive(Deserialize)]
pub struct JobSummary {
    pub jid: Id,
    pub name: String,
    pub state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobDetails {
    pub state: String,
    pub job_type: Option<String>,
    pub start_time: i64,
    pub now: i64,
    pub timestamps: BTreeMap<String, i64>,
    pub vertices: Vec<Vertex>,
    #[serde(default)]
    pub plan: Option<Plan>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Vertex {
    pub id: Id,
    pub name: String,
    pub parallelism: i32,
    pub max_parallelism: i32,
    pub slot_sharing_group_id: Option<String>,
    pub tasks: BTreeMap<String, u32>,
}

#[derive(Deserialize)]
pub struct Plan {
    #[serde(default)]
    pub nodes: Vec<Node>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: Id,
    /// The chained operators, as a tree in HTML.
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub inputs: Vec<Input>,
}

#[derive(Deserialize)]
pub struct Input {
    pub id: Id,
    pub ship_strategy: Option<String>,
}

#[derive(Deserialize)]
pub struct VertexDetails {
    pub now: i64,
    pub subtasks: Vec<Subtask>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Subtask {
    pub status: String,
    pub attempt: u32,
    pub duration: i64,
    pub taskmanager_id: String,
    pub status_duration: StatusDuration,
    pub metrics: Io,
}

#[derive(Deserialize)]
pub struct StatusDuration {
    #[serde(rename = "RUNNING")]
    pub running: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Io {
    pub read_bytes: u64,
    pub read_records: u64,
    pub read_records_complete: bool,
    pub write_records: u64,
    pub write_records_complete: bool,
    pub accumulated_idle_time: i64,
    pub accumulated_backpressured_time: i64,
    /// A legacy source reports the string "NaN".
    pub accumulated_busy_time: serde_json::Value,
}

#[derive(Deserialize)]
pub struct Metric {
    pub id: String,
    pub value: Option<String>,
}

#[derive(Deserialize)]
pub struct Aggregate {
    pub min: Option<f64>,
    pub sum: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct JobConfig {
    pub execution_config: ExecutionConfig,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct ExecutionConfig {
    /// As submitted, whatever has been rescaled since.
    pub job_parallelism: i32,
    #[serde(default)]
    pub user_config: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Checkpoints {
    pub latest: Latest,
    pub history: Vec<Checkpoint>,
}

#[derive(Deserialize)]
pub struct CheckpointConfig {
    pub interval: i64,
    pub unaligned_checkpoints: bool,
}

#[derive(Deserialize)]
pub struct CheckpointDetails {
    /// By vertex id.
    pub tasks: BTreeMap<String, VertexCheckpoint>,
}

#[derive(Deserialize)]
pub struct VertexCheckpoint {
    pub state_size: u64,
}

#[derive(Deserialize)]
pub struct Latest {
    pub completed: Option<Checkpoint>,
    pub restored: Option<Restored>,
}

#[derive(Deserialize)]
pub struct Checkpoint {
    pub id: u64,
    pub status: String,
    pub is_savepoint: bool,
    pub trigger_timestamp: i64,
    pub latest_ack_timestamp: i64,
    pub state_size: u64,
    pub failure_message: Option<String>,
}

#[derive(Deserialize)]
pub struct Restored {
    pub id: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exceptions {
    pub exception_history: ExceptionHistory,
}

#[derive(Deserialize)]
pub struct ExceptionHistory {
    pub entries: Vec<Failure>,
}

#[derive(Deserialize)]
pub struct Failure {
    pub timestamp: i64,
    #[serde(default)]
    pub stacktrace: String,
}

/// By vertex id.
pub type Requirements = BTreeMap<String, Requirement>;

#[derive(Serialize, Deserialize)]
pub struct Requirement {
    pub parallelism: Range,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Range {
    pub lower_bound: u32,
    pub upper_bound: u32,
}

pub fn has_ended(state: &str) -> bool {
    matches!(state, "FINISHED" | "CANCELED" | "FAILED")
}

/// The time between two of Flink's timestamps.
pub fn between(earlier: i64, later: i64) -> proto_schemas::Seconds {
    proto_schemas::Seconds(later.saturating_sub(earlier).max(0) as f64 / 1000.0)
}

impl JobDetails {
    /// Every instance runs, or has read all of a bounded input.
    pub fn is_steady(&self) -> bool {
        let settled = |(state, count): (&String, &u32)| {
            *count == 0 || state == "RUNNING" || state == "FINISHED"
        };
        self.state == "RUNNING"
            && self.vertices.iter().all(|vertex| vertex.tasks.iter().all(settled))
    }
}
