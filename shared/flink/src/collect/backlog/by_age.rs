//! The backlog of a source that reports only how old its records are: Kinesis, Pulsar and CDC.
//! Each reader is taken to read its records in the order in which they came.

use proto_schemas::{RecordsPerSec, Seconds, Time};

use super::sample::{Behind, Reader, Sample};

/// A reader that has had nothing to emit for this long has read all that there is.
const DRAINED_AFTER: Seconds = Seconds(2.0);
/// A reader that waits for its fetches never looks busy. It is behind once its records have grown
/// older in this many windows in a row, each time by this share of the window.
const RISES: u32 = 3;
const RISE: f64 = 0.1;
/// Ages within this of the usual are the usual.
const NEAR: Seconds = Seconds(1.0);
/// Record times that advance by less than this share of the clock's are too coarse to give a rate.
const LEAST_ADVANCE: f64 = 0.05;

#[derive(Default)]
pub struct ByAge {
    readers: Vec<Followed>,
    /// The age of records that are read as soon as they come: the delay upstream.
    usual_age: Option<Seconds>,
}

#[derive(Clone, Default)]
struct Followed {
    /// The time of the previous sample, and the age then.
    previous: Option<(Time, Seconds)>,
    shards: Vec<Seconds>,
    rises: u32,
    is_behind: bool,
    arrival: RecordsPerSec,
}

impl ByAge {
    pub fn estimate(&mut self, sample: &Sample) -> Vec<Option<Behind>> {
        self.readers.resize(sample.readers.len(), Followed::default());
        let both = self.readers.iter_mut().zip(&sample.readers);
        both.map(|(followed, reader)| followed.estimate(sample.at, reader, &mut self.usual_age))
            .collect()
    }
}

impl Followed {
    fn estimate(
        &mut self,
        at: Time,
        reader: &Reader,
        usual_age: &mut Option<Seconds>,
    ) -> Option<Behind> {
        let by_shards = self.behind_latest(reader);
        let age = by_shards.or(reader.now.emit_age)?;
        let previous = self.previous.replace((at, age));
        let ((then, age_then), read) = previous.zip(reader.read)?;
        let (window, grown) = (at - then, age - age_then);
        self.rises = if grown > window * RISE { self.rises + 1 } else { 0 };
        let lag = match by_shards {
            Some(age) => age,
            None => self.less_usual(age, reader, usual_age),
        };
        // The records that were read came over the time by which their own times advanced.
        let came_over =
            if lag > NEAR { window - grown.max(Seconds::ZERO - age_then) } else { window };
        if came_over > window * LEAST_ADVANCE {
            self.arrival = RecordsPerSec(read / came_over.0);
        }
        Some(Behind { backlog: self.arrival * lag, arrival: self.arrival, age: lag })
    }

    fn less_usual(
        &mut self,
        age: Seconds,
        reader: &Reader,
        usual_age: &mut Option<Seconds>,
    ) -> Seconds {
        let excess = (age - usual_age.unwrap_or_default()).max(Seconds::ZERO);
        let is_drained = reader.now.waiting > Some(DRAINED_AFTER) || excess < NEAR;
        self.is_behind =
            !is_drained && (self.is_behind || !reader.has_spare_time || self.rises >= RISES);
        if !self.is_behind && self.rises == 0 && reader.read > Some(0.0) {
            *usual_age = Some(usual_age.map_or(age, |usual| (usual * 3.0 + age) / 4.0));
        }
        if self.is_behind { excess } else { Seconds::ZERO }
    }

    /// A shard that has been closed keeps its last value for ever, so only those that move count.
    fn behind_latest(&mut self, reader: &Reader) -> Option<Seconds> {
        let now = &reader.now.behind_latest;
        let before = std::mem::replace(&mut self.shards, now.clone());
        let moved = now.iter().filter(|age| !before.contains(age)).copied().reduce(Seconds::max);
        // While the job holds a reader back, it fetches nothing and all of its values stand still.
        let held = self.previous.filter(|_| !reader.has_spare_time).map(|(_, age)| age);
        now.first().map(|_| moved.or(held).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use crate::ReaderReading;

    use super::*;

    /// After windows of ten seconds, in each of which one reader read 1,000 records.
    fn after(readings: impl IntoIterator<Item = (ReaderReading, bool)>) -> (f64, f64, f64) {
        let (mut state, mut at, mut last) = (ByAge::default(), Time::default(), None);
        for (now, has_spare_time) in readings {
            at = at + Seconds(10.0);
            let readers = vec![Reader { now: &now, read: Some(1000.0), has_spare_time }];
            last = state.estimate(&Sample { at, readers })[0];
        }
        last.map(|it| (it.age.0, it.arrival.0, it.backlog)).unwrap()
    }

    fn emitting(ages: &[f64], has_spare_time: bool) -> Vec<(ReaderReading, bool)> {
        let reading =
            |age: &f64| ReaderReading { emit_age: Some(Seconds(*age)), ..ReaderReading::default() };
        ages.iter().map(|age| (reading(age), has_spare_time)).collect()
    }

    #[test]
    fn a_delay_upstream_is_no_lag_and_is_taken_off_a_real_one() {
        let keeping_up = emitting(&[300.0; 4], true);
        assert_eq!(after(keeping_up.clone()), (0.0, 100.0, 0.0));
        let falling_behind = emitting(&[305.0, 310.0, 315.0], false);
        assert_eq!(after([keeping_up, falling_behind].concat()), (15.0, 200.0, 3000.0));
    }

    #[test]
    fn a_reader_that_looks_idle_is_behind_once_its_records_keep_growing_older() {
        assert_eq!(after(emitting(&[0.0, 0.0, 5.0, 0.0, 5.0], true)).0, 0.0);
        assert_eq!(after(emitting(&[0.0, 0.0, 5.0, 10.0, 15.0], true)).0, 15.0);
    }

    #[test]
    fn kinesis_is_as_far_behind_as_its_slowest_open_shard() {
        let reading = |open| ReaderReading {
            behind_latest: vec![Seconds(9000.0), Seconds(open)],
            ..ReaderReading::default()
        };
        assert_eq!(
            after([50.0, 55.0, 60.0].map(|open| (reading(open), true))),
            (60.0, 200.0, 12_000.0)
        );
    }
}
