//! How far behind a source is, and what that figure rests on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Seconds;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceLag {
    pub evidence: LagEvidence,
    /// Of the oldest unread record. Without it, lag is worked out from the backlog.
    pub age: Option<Seconds>,
    /// The oldest of the partitions that are left out of the backlog and the age.
    pub stuck: Option<StuckPartition>,
}

/// Best first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum LagEvidence {
    /// The job's position in each partition, against the broker's end offsets and record times.
    Broker {
        partitions: u32,
        /// Those in which the job has shown no position yet.
        estimated: u32,
    },
    /// The connector's own count of what it has yet to read.
    PendingRecords,
    /// Kinesis's `millisBehindLatest`.
    MillisBehindLatest,
    /// For Kafka without its brokers: the age of emitted records, with `pendingRecords`.
    KafkaMetrics {
        /// Why the brokers that were named could not be used.
        broker_error: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        silent: Option<SilentPartition>,
    },
    /// The age of emitted records alone.
    RecordAge,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StuckPartition {
    pub subtask: u32,
    /// As `TOPIC-NUMBER`.
    pub partition: String,
    pub backlog: u64,
    pub age: Seconds,
    /// Its next record is in a transaction that is still open.
    pub behind_transaction: bool,
}

/// One that was being read, and has stood still while others of its topic moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SilentPartition {
    /// As `TOPIC-NUMBER`.
    pub partition: String,
    pub silent_for: Seconds,
}

/// A watermark travels in order with the records, so it dates those that are queued behind it.
/// Both are the least of all instances, in the job's own event time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WatermarksInTransit {
    pub sent: i64,
    pub received: i64,
}
