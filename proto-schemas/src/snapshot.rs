//! What the collector measured over one window.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cores, Job, Ratio, RecordsPerSec, Seconds, SourceLag, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    pub target: Target,
    /// The end of the window.
    pub at: Time,
    /// The time between snapshots.
    pub period: Seconds,
    pub job: Job,
    pub metrics: Metrics,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Metrics {
    Measured(Window),
    Missing(Gap),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub length: Seconds,
    /// The machines or workers that instances run on.
    pub nodes: Vec<String>,
    /// In the order of the job's operators.
    pub operators: Vec<Instances>,
}

/// One operator's instances, as columns with one value for each instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Instances {
    /// A position in the window's nodes.
    pub node: Vec<u32>,
    /// For a source, the records that it read.
    pub input: Vec<RecordsPerSec>,
    pub output: Vec<RecordsPerSec>,
    /// An engine may book a wait only when it ends, so a value can be below 0 to correct earlier
    /// windows. Sums over windows are right.
    pub busy: Option<Vec<Ratio>>,
    /// Where the engine tells it for each instance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Vec<Cores>>,
    pub backpressured: Vec<Ratio>,
    /// For a source that reports one. An instance with no partition has none.
    pub backlog: Option<Vec<Option<Backlog>>>,
    /// Records sent to the operator and not yet read by it, where that can be told.
    pub queued: Option<u64>,
    /// While records queue before the operator, if its job has watermarks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermarks: Option<crate::WatermarksInTransit>,
    /// For a source on Flink.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag: Option<SourceLag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backlog {
    pub records: u64,
    pub growth: RecordsPerSec,
}

/// Why a window has no measurements. Nothing is learned from such a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gap {
    /// Rates need two readings of the same instances.
    FirstReading,
    Incomplete {
        operator: String,
    },
    Stale,
    NotRunning {
        state: String,
    },
    Savepoint,
    CrashLoop {
        failures: u32,
        /// The first line of the latest failure's root exception.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exception: Option<String>,
    },
    Batch,
    Unreadable {
        error: String,
    },
}

impl Window {
    /// Whether it has a plausible value for every instance of the job, and for nothing else.
    pub fn describes(&self, job: &Job) -> bool {
        let complete = |(operator, it): (&crate::Operator, &Instances)| {
            let required = [it.node.len(), it.input.len(), it.output.len(), it.backpressured.len()];
            let optional = [it.busy.as_ref().map(Vec::len), it.backlog.as_ref().map(Vec::len)];
            let mut shares = it.backpressured.iter().chain(it.busy.iter().flatten());
            required
                .into_iter()
                .chain(optional.into_iter().flatten())
                .all(|length| length == operator.parallelism as usize)
                && it.input.iter().chain(&it.output).all(|rate| (0.0..=1e12).contains(&rate.0))
                && it
                    .backlog
                    .iter()
                    .flatten()
                    .flatten()
                    .all(|backlog| backlog.growth.0.abs() <= 1e15)
                && it.lag.iter().filter_map(|lag| lag.age).all(|age| (0.0..=1e10).contains(&age.0))
                && shares.all(|share| share.0.abs() <= 1e3)
        };
        (0.01..=1e7).contains(&self.length.0)
            && self.operators.len() == job.operators.len()
            && job.operators.iter().zip(&self.operators).all(complete)
    }
}

/// Whether a snapshot can be learned from. One from the future would make every true one look old.
pub fn is_timely(at: Time, period: Seconds, now: Time) -> bool {
    const CLOCK_SLACK: Seconds = Seconds(30.0);
    !is_stale(at, period, now) && at <= now + CLOCK_SLACK
}

/// Whether something that is renewed every `period` has missed too many turns to be acted on.
pub fn is_stale(at: Time, period: Seconds, now: Time) -> bool {
    now - at > period * 3.0 + Seconds(5.0)
}
