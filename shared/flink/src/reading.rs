//! One reading of a job's counters.

/// One instance's totals since it started. Times are in milliseconds.
#[derive(Clone, Debug, Default)]
pub struct Counters {
    pub node: String,
    pub finished: bool,
    /// For how long it had run when the counters were requested.
    pub running: f64,
    pub bytes_in: u64,
    pub records_in: u64,
    pub records_out: u64,
    pub busy: Option<f64>,
    pub idle: f64,
    pub backpressured: f64,
    pub source: Option<SourceCounters>,
}

/// Both are in the order of the job's operators.
#[derive(Default)]
pub struct Reading {
    pub subtasks: Vec<Vec<Counters>>,
    pub queued_bytes: Vec<QueuedBytes>,
}

/// What waits on each side of a vertex, over all its subtasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueuedBytes {
    pub input: Option<f64>,
    pub output: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct SourceCounters {
    pub read: u64,
    pub backlog: Option<u64>,
    /// Flink may have refreshed its metrics since the others were read, so these have their own.
    pub clock: Option<f64>,
}
