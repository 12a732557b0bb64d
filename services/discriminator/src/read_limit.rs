//! What a reader can do when it waits for its source, and so never looks busy. That shows only
//! while there is a backlog, and forgetting it then would shrink the source until it is behind again.

use proto_schemas::{Instances, RecordsPerSec, Seconds, ServiceTime, Time};
use serde::{Deserialize, Serialize};

use crate::readers::{backlog_of, reads_flat_out};

const FORGET_AFTER: Seconds = Seconds(6.0 * 3600.0);
/// Longer than a day, so that a daily peak renews the figure.
const FASTEST_HOLDS_FOR: Seconds = Seconds(25.0 * 3600.0);
/// A reader that is busier than this shows its capacity in its busy time.
const LOOKS_IDLE: f64 = 0.5;
const ERROR: f64 = 0.05;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReadLimit {
    /// One reader's rate, and when that was last seen to be its limit.
    limit: Option<(f64, Time)>,
    /// For a source with no backlog: the most that one reader has read, and when.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fastest: Option<(RecordsPerSec, Time)>,
}

impl ReadLimit {
    pub fn add(&mut self, instances: &Instances, window: Seconds, held_back: bool, now: Time) {
        if instances.lag.is_some() && instances.backlog.is_none() {
            let rate =
                instances.input.iter().copied().fold(RecordsPerSec::ZERO, RecordsPerSec::max);
            let stands =
                |(known, seen): &(_, Time)| *known > rate && now - *seen < FASTEST_HOLDS_FOR;
            self.fastest = self.fastest.filter(stands).or(Some((rate, now)));
        }
        let Some(busy) = instances.busy.as_ref().filter(|_| instances.backlog.is_some()) else {
            return;
        };
        let readers = || (0..busy.len()).filter_map(|it| Some((it, backlog_of(instances, it)?)));
        let rate = readers().map(|(it, _)| instances.input[it].0).sum::<f64>()
            / readers().count().max(1) as f64;
        let limited = !held_back
            && rate > 0.0
            && readers().all(|(it, backlog)| {
                busy[it].0 < LOOKS_IDLE && reads_flat_out(backlog, instances.input[it], window)
            });
        self.limit = match self.limit.filter(|(_, seen)| now - *seen < FORGET_AFTER) {
            Some((known, _)) if limited => Some(((known + rate) / 2.0, now)),
            None if limited => Some((rate, now)),
            other => other.map(|(known, seen)| (known.max(rate), seen)),
        };
    }

    pub fn fastest(&self) -> Option<RecordsPerSec> {
        self.fastest.map(|(rate, _)| rate)
    }

    pub fn bound(&self, measured: Option<ServiceTime>) -> Option<ServiceTime> {
        let limit = self.limit.map(|(rate, _)| Seconds(1.0 / rate));
        match limit.filter(|limit| measured.is_some_and(|it| it.likely < *limit)) {
            Some(likely) => Some(ServiceTime { likely, error: likely * ERROR }),
            None => measured,
        }
    }
}
