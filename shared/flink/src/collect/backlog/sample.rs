//! What each kind of evidence is given, and what it makes of that.

use proto_schemas::{LagEvidence, RecordsPerSec, Seconds, StuckPartition, Time};

use crate::ReaderReading;

/// One source over one window.
pub struct Sample<'a> {
    pub at: Time,
    /// By subtask.
    pub readers: Vec<Reader<'a>>,
}

pub struct Reader<'a> {
    pub now: &'a ReaderReading,
    /// In the window. `None` at the first reading after a start.
    pub read: Option<f64>,
    pub has_spare_time: bool,
}

/// What one kind of evidence makes of a source.
pub struct Estimate {
    pub evidence: LagEvidence,
    /// `None` for a subtask that has nothing to read from.
    pub readers: Vec<Option<Behind>>,
    pub stuck: Option<StuckPartition>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Behind {
    pub backlog: f64,
    pub arrival: RecordsPerSec,
    pub age: Seconds,
}
