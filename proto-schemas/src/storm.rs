//! What Tidegate and its plugins in Storm say to each other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Routing, Sizes, StateKept, Worker};

/// The cluster, as the scheduler in the leading Nimbus last saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NimbusReport {
    pub supervisors: Vec<SupervisorReport>,
    pub topologies: Vec<TopologyReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SupervisorReport {
    pub id: String,
    pub host: String,
    pub slots: u32,
    /// The capacities that the supervisor declares. 100 is one core.
    pub cpu_percent: u32,
    pub memory_mb: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TopologyReport {
    pub id: String,
    pub name: String,
    /// `ACTIVE`, `INACTIVE`, `KILLED`, or `REBALANCING` for the whole of a move.
    pub status: String,
    pub launched_s: i64,
    /// Its spouts can be paused while its checkpoints go on.
    #[serde(default)]
    pub pausable: bool,
    /// Its owner declares that a repeated tuple does no harm.
    #[serde(default)]
    pub idempotent: bool,
    /// Its bolts, and its checkpoint spout. The state of a bolt that is not listed is unknown.
    #[serde(default)]
    pub components: Vec<ComponentReport>,
    pub inputs: Vec<InputReport>,
    pub spouts: Vec<String>,
    pub executors: Vec<ExecutorReport>,
    /// The executors of each component that a rebalance in progress asks for.
    pub requested: Sizes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComponentReport {
    pub name: String,
    pub state: StateKept,
    /// It holds tuples in one of Storm's windows.
    pub windowed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InputReport {
    pub from: String,
    pub to: String,
    pub routing: Routing,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ExecutorReport {
    pub component: String,
    pub first_task: u32,
    pub last_task: u32,
    /// Absent while it has no place.
    pub supervisor: Option<String>,
    pub port: u32,
}

/// One worker's answer to a survey. Counters only grow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkerReport {
    pub topology: String,
    /// New at each launch.
    pub id: i64,
    pub port: u32,
    pub up_ms: u64,
    pub cpu_us: u64,
    /// What survived the latest collections, and the most that the heap can hold.
    pub live_bytes: u64,
    pub heap_bytes: u64,
    pub tasks: Vec<TaskReport>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskReport {
    pub task: u32,
    /// These two are of its executor's thread.
    pub cpu_us: u64,
    pub allocated_bytes: u64,
    /// These leave out Storm's own streams.
    pub executed: u64,
    pub emitted: u64,
    pub acked: u64,
    /// The executions that Storm timed, and their time.
    pub timed: u64,
    pub timed_ms: u64,
    pub backlog: Option<u64>,
    /// It has emitted something that could not leave its worker.
    pub unserializable: bool,
    /// It has been sent a tuple that no spout waits for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unanchored: bool,
    /// The tasks that it has sent to, and the bytes to each.
    pub sent_to: Vec<u32>,
    pub sent_bytes: Vec<u64>,
}

/// Pauses the spouts, drains, checkpoints, assigns the topology anew, and resumes. If it has not
/// drained within `drain_s` it only resumes, and a repeat of the request is refused with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rebalance {
    pub topology: String,
    pub drain_s: u32,
    /// Empty to keep the numbers of executors.
    pub executors: Sizes,
    /// Empty to keep the last plan, or else to leave the places to Storm.
    pub workers: Vec<Worker>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RebalanceReply {
    pub error: Option<String>,
    /// Repeating the request cannot help.
    pub refused: bool,
}
