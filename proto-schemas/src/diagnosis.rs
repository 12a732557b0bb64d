//! What the discriminator makes of a snapshot.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    FailedCheckpoints, Gap, Job, LagEvidence, Ratio, RecordsPerSec, Seconds, StalledWatermark,
    StuckPartition, Target, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnosis {
    pub target: Target,
    pub at: Time,
    pub period: Seconds,
    pub objective: Seconds,
    pub job: Job,
    pub cause: Cause,
    /// What else is wrong, of less weight.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_causes: Vec<Cause>,
    /// The planners that should look at the job now.
    pub triggers: Vec<Planner>,
    /// Absent exactly when the cause is `not_enough_data`.
    pub load: Option<Load>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Planner {
    Scaler,
    Partitioner,
    Placer,
    ReceiverAllocator,
}

/// Operators are given by name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Cause {
    Healthy,
    ShortOfCapacity {
        operator: String,
        demand: RecordsPerSec,
        capacity: RecordsPerSec,
    },
    SpareCapacity {
        slots_needed: u32,
    },
    HotKey {
        operator: String,
        instance: u32,
        share: Ratio,
    },
    UnevenKeyGroups {
        operator: String,
        instance: u32,
        imbalance: Ratio,
    },
    SlowNode {
        operator: String,
        node: String,
        speed: Ratio,
    },
    StuckPartition {
        operator: String,
        instance: u32,
        backlog: u64,
        /// Present if the brokers show which partition it is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        partition: Option<StuckPartition>,
    },
    OutsideBottleneck {
        operator: String,
        ceiling: RecordsPerSec,
    },
    CatchingUp {
        drains_in: Option<Seconds>,
    },
    FailingCheckpoints {
        failed: FailedCheckpoints,
        could_be_unaligned: bool,
    },
    SlowCheckpoints {
        took: Seconds,
        could_be_unaligned: bool,
    },
    StalledWatermark(StalledWatermark),
    /// A source shows neither its backlog nor how busy it is.
    LagUnknown {
        operator: String,
    },
    NotEnoughData {
        gap: Gap,
    },
}

/// The job's load. Rates of the whole job are in source records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    pub window: Seconds,
    pub arrival: RecordsPerSec,
    /// What got through the slowest operator.
    pub throughput: RecordsPerSec,
    /// Unread at the sources, plus `queued`. Unknown when no source reports a backlog.
    pub backlog: Option<u64>,
    /// Read by the sources and waiting between operators.
    pub queued: u64,
    pub lag: Option<Seconds>,
    /// The sum over operators of the distance to the parallelism that `ds2` would choose.
    pub scale_factor: u32,
    /// In the order of the job's operators.
    pub operators: Vec<OperatorLoad>,
    /// Records sent on each of the job's edges for one record into its upstream operator.
    pub selectivity: Vec<Option<Ratio>>,
    /// The job has just started, and is slower than it was. Its service times are those from when it was warm.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub warming_up: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OperatorLoad {
    pub input: RecordsPerSec,
    /// What it would receive if everything upstream kept up. For a source, the arrival rate.
    pub demand: RecordsPerSec,
    /// For a source that reports one, without stuck partitions.
    pub backlog: Option<u64>,
    /// This and the next are means over instances and the latest few windows.
    pub busy: Option<Ratio>,
    pub backpressured: Ratio,
    /// An instance works flat out, and is not waiting for anything downstream.
    pub saturated: bool,
    /// The mean of its instances' true processing rates in this window alone.
    pub true_rate: Option<RecordsPerSec>,
    pub service_time: Option<ServiceTime>,
    pub spread: Spread,
    pub ceiling: Option<Ceiling>,
    pub partition_factor: Option<PartitionFactor>,
    /// For a source on Flink.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag_evidence: Option<LagEvidence>,
    /// A source's instances that idle while they report a backlog that never changes. It is left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stale_backlogs: Vec<u32>,
    /// For a source with no backlog: the most that one instance has been seen to read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fastest_read: Option<RecordsPerSec>,
    /// Records out for each record in, while that is steady.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub steady_yield: Option<Ratio>,
}

/// Useful time for each record, give or take `error`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServiceTime {
    pub likely: Seconds,
    pub error: Seconds,
}

/// How an operator's work divides over its instances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    /// The key groups or partitions, which an instance takes whole.
    pub units: Option<u32>,
    /// How much more the busiest instance does than its units explain.
    pub excess: Ratio,
    /// The share of the records that stays together at any parallelism.
    pub hot_share: Option<Ratio>,
    pub busiest: u32,
    /// Behind a rescale edge, the instances that send to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub senders: Option<u32>,
}

/// A throughput that more instances did not raise.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ceiling {
    pub rate: RecordsPerSec,
    pub confirmed: Time,
    pub confirmations: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PartitionFactor {
    /// What imbalance adds to a record's wait, taking both coefficients of variation as 1.
    pub extra_wait: Seconds,
    pub threshold: Seconds,
}

impl PartitionFactor {
    pub fn fires(self) -> bool {
        self.extra_wait > self.threshold
    }
}

impl Diagnosis {
    pub fn causes(&self) -> impl Iterator<Item = &Cause> {
        std::iter::once(&self.cause).chain(&self.other_causes)
    }
}

impl Cause {
    pub fn of_failing_checkpoints(job: &Job) -> Option<Self> {
        let failed = job.failed_checkpoints.clone()?;
        Some(Self::FailingCheckpoints { failed, could_be_unaligned: job.could_be_unaligned })
    }

    /// Whether it is something to mend in the job or around it, whatever the job's size.
    pub fn is_fault(&self) -> bool {
        matches!(
            self,
            Self::StuckPartition { .. }
                | Self::FailingCheckpoints { .. }
                | Self::SlowCheckpoints { .. }
                | Self::StalledWatermark(_)
                | Self::NotEnoughData { gap: Gap::CrashLoop { .. } }
        )
    }
}

impl Load {
    pub fn saturated(&self) -> bool {
        self.operators.iter().any(|operator| operator.saturated)
    }
}

impl ServiceTime {
    pub fn is_within(self, tolerance: f64) -> bool {
        self.error < self.likely * tolerance
    }

    /// The figure to grow an operator on. A vague one counts only for what is certain in it.
    pub fn proven(self) -> Seconds {
        if self.is_within(0.25) {
            self.likely
        } else {
            (self.likely - self.error).max(Seconds::ZERO)
        }
    }

    /// The figure to shrink an operator on.
    pub fn cautious(self) -> Seconds {
        self.likely + self.error
    }

    /// What one instance can process.
    pub fn rate(self) -> Option<RecordsPerSec> {
        Seconds(1.0).over(self.likely).map(RecordsPerSec)
    }
}
