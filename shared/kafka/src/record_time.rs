//! The time of the record at an offset. It is found by asking for offsets by time, so that no
//! record is ever fetched.

use std::collections::HashMap;

use anyhow::Result;
use krafka::admin::OffsetSpec;
use proto_schemas::{Partition, Seconds, Time};

use crate::Client;
use crate::extents::list_offsets;

/// The search ends within this share of the record's age, or within a second.
const PRECISION: f64 = 0.02;
const SECOND: f64 = 1000.0;

/// Times are in milliseconds.
struct Search {
    offset: i64,
    newest: i64,
    /// The record is after the first of these, and any that is at or after the second is no earlier in the log.
    between: (i64, i64),
    /// Of the earliest record that has been seen at or past the offset.
    found: i64,
    is_exact: bool,
}

impl Search {
    fn new(offset: i64, newest: i64) -> Self {
        Self { offset, newest, between: (-1, newest), found: newest, is_exact: false }
    }

    /// The time to ask for next. It halves the logarithm of the age, as ages span many magnitudes.
    fn probe(&self) -> Option<i64> {
        let [oldest, youngest] =
            [self.between.0, self.between.1].map(|time| self.newest.saturating_sub(time) as f64);
        if self.is_exact || oldest - youngest <= (youngest * PRECISION).max(SECOND) {
            return None;
        }
        let age = (oldest * youngest.max(SECOND / 2.0)).sqrt();
        Some(if self.between.0 < 0 { 0 } else { self.newest - age as i64 })
    }

    /// The first record at or after `probe` has this offset and time.
    fn learn(&mut self, probe: i64, offset: i64, time: i64) {
        if offset < self.offset {
            self.between.0 = time.max(probe);
        } else {
            (self.between.1, self.found) = (probe, time);
            self.is_exact = offset == self.offset;
        }
    }

    fn result(&self) -> RecordTime {
        let at = Time::from_millis(self.found);
        RecordTime { at, before_newest: Time::from_millis(self.newest) - at }
    }
}

/// Of a record in a partition.
#[derive(Clone, Copy, Debug)]
pub struct RecordTime {
    pub at: Time,
    pub before_newest: Seconds,
}

impl Client {
    /// For the first record at or past each offset. A partition whose records have no times is left out.
    pub async fn record_times(
        &self,
        offsets: &[(Partition, i64)],
    ) -> Result<HashMap<Partition, RecordTime>> {
        self.with_admin(|admin| async move {
            let specs = offsets.iter().map(|(it, _)| (it, OffsetSpec::MaxTimestamp)).collect();
            let newest = list_offsets(&admin, specs, false).await?;
            let search = |(it, offset): &(Partition, i64)| {
                Some((it.clone(), Search::new(*offset, newest.get(it)?.timestamp?)))
            };
            let mut searches: HashMap<_, _> = offsets.iter().filter_map(search).collect();
            loop {
                let probes =
                    searches.iter().filter_map(|(it, search)| Some((it.clone(), search.probe()?)));
                let probes = Vec::from_iter(probes);
                if probes.is_empty() {
                    return Ok(searches
                        .into_iter()
                        .map(|(it, search)| (it, search.result()))
                        .collect());
                }
                let specs = probes.iter().map(|(it, probe)| (it, OffsetSpec::Timestamp(*probe)));
                let answers = list_offsets(&admin, specs.collect(), false).await?;
                for (partition, probe) in probes {
                    let answer =
                        answers.get(&partition).and_then(|it| Some((it.offset, it.timestamp?)));
                    match answer.zip(searches.get_mut(&partition)) {
                        Some(((offset, time), search)) => search.learn(probe, offset, time),
                        None => drop(searches.remove(&partition)),
                    }
                }
            }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time found in a log of (offset, time), and the number of requests that it took.
    fn search(log: &[(i64, i64)], offset: i64) -> (i64, u32) {
        let mut search = Search::new(offset, log.iter().map(|it| it.1).max().unwrap());
        let mut requests = 0;
        while let Some(probe) = search.probe() {
            let (offset, time) = log.iter().find(|it| it.1 >= probe).unwrap();
            search.learn(probe, *offset, *time);
            requests += 1;
        }
        (search.found, requests)
    }

    const START: i64 = 1_800_000_000_000;

    #[test]
    fn a_record_in_a_week_of_log_is_dated_in_a_dozen_requests() {
        let log = Vec::from_iter((0..60_480).map(|offset| (offset, START + offset * 10_000)));
        for offset in [0, 1, 30_000, 58_320, 60_470, 60_479] {
            let (found, requests) = search(&log, offset);
            let age = (60_479 - offset) * 10_000;
            assert!(
                (found - log[offset as usize].1).abs() <= age / 50 && requests <= 12,
                "{offset}"
            );
        }
    }

    #[test]
    fn an_offset_that_was_compacted_away_has_the_time_of_the_next_record() {
        let log = [(0, START), (900, START + 5_000_000), (901, START + 9_000_000)];
        assert_eq!(search(&log, 10).0, START + 5_000_000);
    }
}
