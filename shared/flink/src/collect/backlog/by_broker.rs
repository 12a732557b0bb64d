//! A Kafka source's backlog, from its positions and the brokers' logs.

use std::collections::BTreeMap;

use crate::SourcePartition;
use dataflow::pressure::STUCK_AFTER;
use kafka::{Extent, RecordTime};
use proto_schemas::{LagEvidence, RecordsPerSec, Seconds, StuckPartition, Time};

use super::partition::Log;
use super::positions::{Place, Positions};
use super::sample::{Behind, Estimate, Sample};

/// A reader that is flat out takes its partitions in turn. One is stuck all the same if it has
/// stood still for this long, and for several times the age of all that the others have waiting.
const STUCK_UNDER_LOAD_AFTER: Seconds = Seconds(60.0);
const TIMES_THE_OTHERS: f64 = 4.0;
/// The share of what is known of the records in an offset that is kept from window to window.
const KEEP: f64 = 0.7;

#[derive(Default)]
pub struct ByBroker {
    logs: BTreeMap<SourcePartition, Log>,
    /// For the part of the logs that was there before Tidegate watched, which may be compacted.
    old: Density,
    recent: Density,
}

/// Offsets are not records, so the job's own count tells how many of them are.
#[derive(Default)]
struct Density {
    records: f64,
    offsets: f64,
}

impl Density {
    fn ratio(&self) -> Option<f64> {
        (self.offsets >= 100.0).then(|| (self.records / self.offsets).min(1.0))
    }
}

impl ByBroker {
    /// Returns the positions whose age only their records' times can tell.
    pub fn update(
        &mut self,
        sample: &Sample,
        positions: &Positions,
        answered: Time,
        extents: &BTreeMap<SourcePartition, Extent>,
    ) -> Vec<(SourcePartition, i64)> {
        self.learn_density(sample, positions);
        let mut earlier = std::mem::take(&mut self.logs);
        let moving_topics = positions.moving_topics();
        for (partition, place) in positions.iter() {
            let (Some(&extent), Some(reader)) =
                (extents.get(partition), sample.readers.get(place.subtask))
            else {
                continue;
            };
            let mut log = match earlier.remove(partition).filter(|log| log.continues_in(extent)) {
                Some(mut log) => {
                    log.grow(sample.at, answered, extent);
                    log
                }
                None => Log::new(sample.at, answered, extent),
            };
            log.place(place, reader, moving_topics.contains(&*partition.topic));
            self.logs.insert(partition.clone(), log);
        }
        self.place_the_rest(sample);
        let undated =
            self.logs.iter().filter(|(_, log)| log.window.0 > 0.0 && log.predating() >= 1.0);
        undated.filter_map(|(it, log)| Some((it.clone(), log.position? as i64))).collect()
    }

    pub fn date(&mut self, partition: &SourcePartition, time: RecordTime) {
        if let Some(log) = self.logs.get_mut(partition) {
            log.record_time = Some(time);
        }
    }

    fn learn_density(&mut self, sample: &Sample, positions: &Positions) {
        let offsets: Option<i64> = positions.iter().map(|(_, place)| place.advanced).sum();
        let records: Option<f64> = sample.readers.iter().map(|reader| reader.read).sum();
        if let Some((offsets @ 1.., records)) = offsets.zip(records) {
            let was_old =
                self.logs.values().any(|log| log.predating() >= 1.0 && log.neglected_for.0 == 0.0);
            let density = if was_old { &mut self.old } else { &mut self.recent };
            density.records = density.records * KEEP + records;
            density.offsets = density.offsets * KEEP + offsets as f64;
        }
    }

    /// A reader that is behind may take minutes to come round to a partition for the first time.
    /// Until then it is taken to be where the others of its topic began.
    fn place_the_rest(&mut self, sample: &Sample) {
        let placed = || self.logs.iter().filter(|(_, log)| log.position.is_some());
        let read: f64 = sample.readers.iter().map(|reader| reader.now.read as f64).sum();
        let read_of_each = read / placed().count().max(1) as f64;
        let mut furthest = BTreeMap::<String, f64>::new();
        for (partition, log) in placed() {
            let most = furthest.entry(partition.topic.clone()).or_default();
            *most = most.max(log.unread + read_of_each);
        }
        for (partition, log) in
            self.logs.iter_mut().filter(|(_, log)| log.position.is_none() && !log.reader_is_spare)
        {
            log.assume_unread(furthest.get(&partition.topic).copied().unwrap_or(0.0));
        }
    }

    /// `None` until the logs have been seen twice, as there is no arrival rate before.
    pub fn estimate(&self, sample: &Sample, positions: &Positions) -> Option<Estimate> {
        let rates = Vec::from_iter(self.logs.values().filter_map(Log::arrival));
        // A reader's metrics, and so its partitions, can show a sample later than another's.
        let mean_rate = rates.iter().copied().reduce(|a, b| a + b)? / rates.len() as f64;
        let recent = self.recent.ratio().unwrap_or(1.0);
        let old = self.old.ratio().unwrap_or(recent);
        let records = |log: &Log, offsets: f64| {
            let predating = log.predating().min(offsets);
            predating * old + (offsets - predating) * recent
        };
        let placed =
            || positions.iter().filter_map(|(it, place)| Some((it, place, self.logs.get(it)?)));
        let is_overtaken = |place: &Place, log: &Log| {
            let mut others = placed()
                .filter(|(_, other, _)| other.subtask == place.subtask && other.has_moved());
            let is_fresh = |other: &Log| other.age() * TIMES_THE_OTHERS < log.still_for;
            log.still_for >= STUCK_UNDER_LOAD_AFTER
                && others
                    .next()
                    .is_some_and(|first| is_fresh(first.2) && others.all(|it| is_fresh(it.2)))
        };
        let (mut readers, mut stuck) =
            (vec![None::<Behind>; sample.readers.len()], None::<StuckPartition>);
        for (partition, place, log) in placed() {
            let reader = readers[place.subtask].get_or_insert_default();
            let is_stuck = log.neglected_for >= STUCK_AFTER || is_overtaken(place, log);
            if is_stuck && stuck.as_ref().is_none_or(|oldest| oldest.age < log.age()) {
                stuck = Some(StuckPartition {
                    subtask: place.subtask as u32,
                    partition: partition.to_string(),
                    backlog: records(log, log.waiting()) as u64,
                    age: log.age(),
                    behind_transaction: log.is_behind_transaction(),
                });
            }
            // It is left out from the first suspicion, so that nothing is sized for it.
            if is_stuck || log.neglected_for.0 > 0.0 {
                continue;
            }
            reader.backlog += records(log, log.unread);
            reader.arrival += RecordsPerSec(log.arrival().unwrap_or(mean_rate) * recent);
            if log.unread >= 1.0 {
                reader.age = reader.age.max(log.age());
            }
        }
        let estimated = self.logs.values().filter(|log| log.is_assumed && log.unread > 0.0);
        let evidence = LagEvidence::Broker {
            partitions: self.logs.len() as u32,
            estimated: estimated.count() as u32,
        };
        Some(Estimate { evidence, readers, stuck })
    }
}

/// Whether these can be the logs that the job reads, and not those of a topic with the same name
/// elsewhere. A consumer that waits for records knows where its log ends.
pub fn are_its_logs<'a>(sample: &Sample, logs: impl Iterator<Item = (&'a Place, Extent)>) -> bool {
    let mut logs = logs.filter_map(|(place, extent)| Some((place, place.next?, extent)));
    logs.all(|(place, next, extent)| {
        let reader = sample.readers.get(place.subtask).map(|it| it.now);
        let pending = reader.filter(|it| it.waiting.is_some()).and_then(|it| it.pending);
        let explained = pending.zip(place.advanced.filter(|it| *it > 0));
        next <= extent.end
            && explained.is_none_or(|(pending, advanced)| {
                (extent.stable - next) as f64
                    <= 10.0 * (pending as f64 + advanced as f64) + 10_000.0
            })
    })
}

#[cfg(test)]
mod tests {
    use crate::{Position, ReaderReading};

    use super::super::Reader;
    use super::*;

    /// One reader of two partitions, sampled every ten seconds.
    #[derive(Default)]
    struct Watched {
        state: ByBroker,
        positions: Positions,
        at: Time,
        start: i64,
        read: u64,
        has_spare_time: bool,
    }

    impl Watched {
        /// Each log is the reader's next offset, or -1 before it has read any, and the end.
        fn sample(&mut self, records: f64, logs: [(i64, i64); 2]) -> Option<Estimate> {
            let name = |number| SourcePartition {
                number,
                topic: "t".into(),
                ..SourcePartition::default()
            };
            let position = |(number, log): (i32, &(i64, i64))| Position {
                partition: name(number),
                next: Some(log.0).filter(|next| *next >= 0),
                ..Position::default()
            };
            self.positions.follow(&Vec::from_iter((0..).zip(&logs).map(position)));
            self.at = self.at + Seconds(10.0);
            self.read += records as u64;
            let now = ReaderReading { read: self.read, ..ReaderReading::default() };
            let reader =
                Reader { now: &now, read: Some(records), has_spare_time: self.has_spare_time };
            let sample = Sample { at: self.at, readers: vec![reader] };
            let extent = |end| Extent { start: self.start, stable: end, end };
            let extents = (0..).zip(logs).map(|(number, (_, end))| (name(number), extent(end)));
            self.state.update(&sample, &self.positions, self.at, &extents.collect());
            self.state.estimate(&sample, &self.positions)
        }

        fn after(
            &mut self,
            windows: i64,
            records: f64,
            logs: impl Fn(i64) -> [(i64, i64); 2],
        ) -> Estimate {
            (0..=windows).filter_map(|window| self.sample(records, logs(window))).last().unwrap()
        }
    }

    fn figures(estimate: &Estimate) -> [f64; 3] {
        estimate.readers[0].map(|it| [it.age.0, it.backlog, it.arrival.0].map(f64::round)).unwrap()
    }

    #[test]
    fn an_old_marker_in_an_idle_partition_does_not_age_a_busy_readers_lag() {
        let estimate =
            Watched::default().after(30, 900.0, |window| [(41, 42), (900 * window, 1000 * window)]);
        assert_eq!((figures(&estimate), estimate.stuck), ([30.0, 3000.0, 100.0], None));
    }

    #[test]
    fn waiting_for_the_first_fetch_of_a_backfill_is_not_having_read_it_all() {
        let mut watched = Watched { has_spare_time: true, ..Watched::default() };
        let logs = |window| [(-1, 50_000), (1000 * window, 50_000)];
        watched.sample(0.0, [(-1, 50_000); 2]);
        watched.has_spare_time = false;
        assert_eq!(figures(&watched.after(3, 1000.0, |window| logs(window + 1)))[1], 96_000.0);
    }

    #[test]
    fn what_has_expired_is_no_backlog() {
        let estimate =
            Watched { start: 9000, ..Watched::default() }.after(2, 0.0, |_| [(5, 9000); 2]);
        assert_eq!(figures(&estimate), [0.0; 3]);
    }

    #[test]
    fn a_compacted_backlog_is_counted_in_records_and_new_arrivals_are_not_thinned() {
        let logs = |window| [(10_000 * window, 1_000_000 + 500 * window); 2];
        let [_, backlog, arrival] = figures(&Watched::default().after(10, 2000.0, logs));
        assert_eq!((backlog, arrival), (2.0 * (90_000.0 + 5000.0), 100.0));
    }

    #[test]
    fn a_partition_is_stuck_once_the_others_have_overtaken_it_and_not_while_it_awaits_its_turn() {
        let beside = |sibling: fn(i64) -> i64, has_spare_time, windows| {
            let mut watched = Watched { has_spare_time, ..Watched::default() };
            let estimate = watched.after(windows, 100.0, |window| {
                [(0, 1000 * window), (sibling(window), 1000 * window)]
            });
            estimate.stuck.map(|it| it.partition)
        };
        let (keeping_up, behind) = (|window| 1000 * window, |window| 100 * window);
        assert_eq!(beside(keeping_up, true, 3).unwrap(), "t-0");
        assert_eq!(beside(keeping_up, false, 8).unwrap(), "t-0");
        assert_eq!(beside(behind, false, 30), None);
    }

    #[test]
    fn a_topic_of_the_same_name_elsewhere_does_not_fit_the_jobs_offsets() {
        let now = ReaderReading {
            pending: Some(3),
            waiting: Some(Seconds(0.1)),
            ..ReaderReading::default()
        };
        let readers = vec![Reader { now: &now, read: Some(100.0), has_spare_time: true }];
        let sample = Sample { at: Time::default(), readers };
        let mut positions = Positions::default();
        for next in [4900, 5000] {
            positions.follow(&[Position { next: Some(next), ..Position::default() }]);
        }
        let fits = |end| {
            let logs =
                positions.iter().map(|(_, place)| (place, Extent { start: 0, stable: end, end }));
            are_its_logs(&sample, logs)
        };
        assert_eq!([4000, 5040, 900_000].map(fits), [false, true, false]);
    }
}
