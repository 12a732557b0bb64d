//! A Kafka source's backlog without its brokers. A consumer learns where a log ends only when it
//! fetches, so once it is behind, `pendingRecords` is about a round of its partitions out of date.
//! What has come since is estimated from the latest rate that can be seen.

use std::collections::VecDeque;

use crate::SourcePartition;
use dataflow::Timeline;
use proto_schemas::{RecordsPerSec, Seconds, Time};

use super::positions::{Place, Positions};
use super::sample::{Behind, Reader, Sample};
use super::turns::Turns;

/// What is kept from window to window of a reader's share of the arrivals.
const KEEP: f64 = 0.9;
/// A reader with time to spare, and no more than this to read, has caught up.
const CAUGHT_UP: Seconds = Seconds(2.0);

#[derive(Default)]
pub struct ByKafkaMetrics {
    readers: Vec<Followed>,
    /// The age of records that are read as soon as they come: the delay upstream of Kafka.
    usual_age: Seconds,
    /// For each partition. It is all that outlasts a restart.
    arrival: RecordsPerSec,
}

#[derive(Clone, Default)]
struct Followed {
    sampled: Option<Time>,
    arrival: RecordsPerSec,
    /// It had time to spare at both ends of the window, so that rate was counted.
    is_counted: bool,
    /// A slow mean of that rate.
    share: f64,
    /// The records known to have come, if the reader had time to spare at the last sample.
    known_before: Option<f64>,
    /// When it restarted with an arrival rate known, unless it has had since.
    restarted: Option<Time>,
    /// What it had read when it last had.
    read_before: f64,
    turns: Turns,
    timeline: Timeline,
    /// The times of samples, and of the records that were being emitted then.
    emitted: VecDeque<(Time, Time)>,
    /// The times of samples, and the records known to have come, while its fetches are full.
    known: VecDeque<(Time, f64)>,
}

impl ByKafkaMetrics {
    pub fn estimate(&mut self, sample: &Sample, positions: &Positions) -> Vec<Option<Behind>> {
        let mut places = vec![Vec::new(); sample.readers.len()];
        for (partition, place) in positions.iter() {
            places.get_mut(place.subtask).into_iter().for_each(|own| own.push((partition, place)));
        }
        self.readers.resize(sample.readers.len(), Followed::default());
        let mut estimates = Vec::new();
        for ((followed, reader), places) in
            self.readers.iter_mut().zip(&sample.readers).zip(&places)
        {
            if reader.read.is_none() {
                let arrival = self.arrival * places.len() as f64;
                let restarted = (arrival.0 > 0.0).then_some(sample.at);
                *followed = Followed { arrival, restarted, ..Followed::default() };
            }
            let estimate = || followed.estimate(sample.at, reader, places, &mut self.usual_age);
            estimates.push((!places.is_empty()).then(estimate));
        }
        self.raise_to_the_counted(&mut estimates, &places);
        let total: RecordsPerSec = estimates.iter().flatten().map(|it| it.arrival).sum();
        self.arrival = total / positions.iter().count().max(1) as f64;
        self.share_out(&mut estimates, &places);
        estimates
    }

    /// A reader that is behind gets no less for each partition than every one that keeps up.
    fn raise_to_the_counted<T>(&self, estimates: &mut [Option<Behind>], places: &[Vec<T>]) {
        let readers = self.readers.iter().zip(places);
        let counted = readers.filter(|(it, places)| it.is_counted && !places.is_empty());
        let least = counted.map(|(it, places)| it.arrival / places.len() as f64);
        let least = least.reduce(RecordsPerSec::min).unwrap_or_default();
        for (estimate, places) in estimates.iter_mut().zip(places) {
            if let Some(estimate) = estimate {
                estimate.arrival = estimate.arrival.max(least * places.len() as f64);
            }
        }
    }

    /// One reader's estimate is too rough to be set against another's, and would pass for a hot
    /// partition. So those that are behind divide their sum as they have over a longer time.
    fn share_out<T>(&mut self, estimates: &mut [Option<Behind>], places: &[Vec<T>]) {
        let mut behind = Vec::new();
        for ((followed, estimate), places) in self.readers.iter_mut().zip(estimates).zip(places) {
            let Some(estimate) = estimate else { continue };
            let even = self.arrival.0 * places.len() as f64;
            let before = if followed.share > 0.0 { followed.share } else { even };
            followed.share = before * KEEP + estimate.arrival.0 * (1.0 - KEEP);
            behind.extend((!followed.is_counted).then_some((followed.share, estimate)));
        }
        let shares: f64 = behind.iter().map(|(share, _)| share).sum();
        let total: RecordsPerSec = behind.iter().map(|(_, it)| it.arrival).sum();
        for (share, estimate) in behind.into_iter().filter(|_| shares > 0.0) {
            estimate.arrival = total * (share / shares);
        }
    }
}

impl Followed {
    fn estimate(
        &mut self,
        at: Time,
        reader: &Reader,
        places: &[(&SourcePartition, &Place)],
        usual_age: &mut Seconds,
    ) -> Behind {
        let window = self.sampled.replace(at).map(|then| at - then).unwrap_or_default();
        let read = reader.now.read as f64;
        let pace = RecordsPerSec(Seconds(reader.read.unwrap_or(0.0)).over(window).unwrap_or(0.0));
        let unread = reader.now.pending.unwrap_or(0).saturating_add(reader.now.polled_ahead) as f64;
        let to_read = pace.time_for(unread).unwrap_or_default();
        let age = reader.now.emit_age.map_or(to_read, |age| (age - *usual_age).max(Seconds::ZERO));
        self.is_counted = reader.has_spare_time && self.known_before.is_some();
        if !reader.has_spare_time {
            self.known_before = None;
            self.turns.follow(places, reader.read.unwrap_or(read), window);
            return self.while_behind(at, age, reader, unread, pace);
        }
        // Its fetches are fresh, so its own count is right.
        let before = self.known_before.replace(read + unread);
        if let Some(rate) = before.and_then(|before| Seconds(read + unread - before).over(window)) {
            self.arrival = RecordsPerSec(rate.max(0.0));
        } else if self.arrival == RecordsPerSec::ZERO || pace < self.arrival {
            self.arrival = pace;
        }
        let age = if to_read > CAUGHT_UP { age } else { to_read };
        if let Some(emit_age) =
            reader.now.emit_age.filter(|_| to_read <= CAUGHT_UP && before.is_some())
        {
            *usual_age =
                if *usual_age == Seconds::ZERO { emit_age } else { (*usual_age + emit_age) / 2.0 };
        }
        self.turns.keep_up(places);
        self.restarted = None;
        (self.read_before, self.timeline) = (read, Timeline::default());
        self.timeline.mark(0.0, at - age);
        (self.emitted, self.known) = ([(at, at - age)].into(), VecDeque::new());
        Behind { backlog: unread, arrival: self.arrival, age }
    }

    fn while_behind(
        &mut self,
        at: Time,
        age: Seconds,
        reader: &Reader,
        unread: f64,
        pace: RecordsPerSec,
    ) -> Behind {
        let (round, read, placed) =
            (self.turns.round(), reader.now.read as f64, self.turns.placed());
        let lag = self.lag(at, age, round);
        // A fetch that is not full leaves little pending. Then the records' ages tell more.
        let fetches_are_full = reader.now.pending.unwrap_or(0) as f64 > pace * round / 2.0;
        if !fetches_are_full || placed < 1.0 {
            self.known.clear();
        }
        while self.known.get(1).is_some_and(|(then, _)| at - *then >= round) {
            self.known.pop_front();
        }
        let a_round_ago = self.known.front().filter(|(then, _)| at - *then >= round);
        let by_count =
            a_round_ago.and_then(|(then, known)| Seconds(read + unread - known).over(at - *then));
        let by_count = by_count.map(|rate| RecordsPerSec(rate.max(0.0)));
        // A restart finds the partitions up to a round apart, which their first ages mistake for a rate.
        let is_settled = self.restarted.is_none_or(|then| at - then > round * 2.0);
        let by_age = self.timeline.rate(round).filter(|_| is_settled);
        self.arrival = by_count.or(by_age).unwrap_or(self.arrival);
        self.known.extend((fetches_are_full && placed == 1.0).then_some((at, read + unread)));

        // A partition counts in `pendingRecords` only once the reader has come round to it.
        let counted = if fetches_are_full { (read + unread) / placed - read } else { unread };
        let backlog = match self.timeline.newest().filter(|_| !fetches_are_full) {
            None => counted + self.arrival * round.min(lag),
            Some((count, came)) => {
                let by_age = count - (read - self.read_before) + self.arrival * (at - came);
                by_age.clamp(counted, counted + self.arrival * lag)
            }
        };
        Behind { backlog, arrival: self.arrival, age: lag }
    }

    /// Of the partition that is least far on. The record that is being emitted may be much newer.
    fn lag(&mut self, at: Time, age: Seconds, round: Seconds) -> Seconds {
        let came = at - age;
        if let Some(progress) = self.turns.current_progress() {
            self.timeline.mark(progress, came);
        }
        while self.emitted.get(1).is_some_and(|(then, _)| at - *then > round * 2.0) {
            self.emitted.pop_front();
        }
        // A partition that has not had a turn in two rounds has nothing to read.
        let earliest = self.emitted.iter().map(|(_, came)| *came).fold(came, Time::min);
        self.emitted.push_back((at, came));
        let oldest =
            self.turns.least_progress().and_then(|progress| self.timeline.time_of(progress));
        at - oldest.unwrap_or(came).clamp(earliest, came)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Position, ReaderReading};

    use super::*;

    /// A consumer that reads 1,000 records a second, in turns of at most `fetch` from each
    /// partition. 400 a second arrive for a minute and then 2,000, each stamped `delay` before.
    /// Returns the estimate and the truth after four more minutes.
    fn overloaded(shares: &[f64], fetch: f64, delay: f64) -> (Behind, Behind) {
        let arrived = |time: f64| 400.0 * time.min(60.0) + 2000.0 * (time - 60.0).max(0.0);
        let time_of =
            |count: f64| count.min(24_000.0) / 400.0 + (count - 24_000.0).max(0.0) / 2000.0;
        let (mut read, mut known_end, mut fetched_end) =
            [0; 3].map(|_| vec![0.0; shares.len()]).into();
        let (mut turn, mut turn_ends, mut emit_age, mut read_before) = (0, 0.0, 0.0, 0.0);
        let (mut state, mut positions, mut estimate) =
            (ByKafkaMetrics::default(), Positions::default(), None);
        for tick in 1..=300_000 {
            let now = f64::from(tick) / 1000.0;
            for _ in 0..2 * shares.len() {
                if read[turn] < turn_ends {
                    read[turn] += 1.0;
                    emit_age = now - time_of(read[turn] / shares[turn]) + delay;
                    break;
                }
                fetched_end[turn] = (arrived(now) * shares[turn]).floor();
                turn = (turn + 1) % shares.len();
                known_end[turn] = fetched_end[turn];
                turn_ends = f64::min(known_end[turn], read[turn] + fetch);
            }
            if tick % 10_000 != 0 {
                continue;
            }
            let position = |(number, next): (i32, &f64)| Position {
                partition: SourcePartition { number, ..SourcePartition::default() },
                next: Some(*next as i64),
                ..Position::default()
            };
            positions.follow(&Vec::from_iter((0..).zip(&read).map(position)));
            let total: f64 = read.iter().sum();
            let reading = ReaderReading {
                read: total as u64,
                pending: Some((known_end.iter().sum::<f64>() - total) as u64),
                emit_age: Some(Seconds(emit_age)),
                ..ReaderReading::default()
            };
            let window =
                (tick > 10_000).then_some(total - std::mem::replace(&mut read_before, total));
            let readers = vec![Reader { now: &reading, read: window, has_spare_time: now <= 60.0 }];
            estimate = state
                .estimate(&Sample { at: Time::from_millis(tick.into()), readers }, &positions)[0];
        }
        let unread = read.iter().zip(shares).filter(|(_, share)| **share > 0.0);
        let oldest = unread.map(|(read, share)| time_of(read / share)).fold(f64::MAX, f64::min);
        let backlog = arrived(300.0) - read.iter().sum::<f64>();
        (
            estimate.unwrap(),
            Behind { backlog, arrival: RecordsPerSec(2000.0), age: Seconds(300.0 - oldest) },
        )
    }

    #[test]
    fn the_arrival_rate_outlasts_a_restart_that_finds_the_partitions_far_apart() {
        let (mut state, mut positions) = (ByKafkaMetrics::default(), Positions::default());
        let mut sample = |second: i64, offsets: [i64; 4], read, age: f64| {
            let position = |(number, next)| Position {
                partition: SourcePartition { number, ..SourcePartition::default() },
                next: Some(next),
                ..Position::default()
            };
            positions.follow(&Vec::from_iter((0..).zip(offsets).map(position)));
            let now = ReaderReading {
                read: offsets.iter().sum::<i64>() as u64,
                emit_age: Some(Seconds(age)),
                ..ReaderReading::default()
            };
            let readers = vec![Reader { now: &now, read, has_spare_time: age == 0.0 }];
            let sample = Sample { at: Time::from_millis(1000 * second), readers };
            state.estimate(&sample, &positions)[0].unwrap().arrival.0
        };
        sample(1000, [0; 4], None, 0.0);
        assert_eq!(sample(1010, [1000; 4], Some(4000.0), 0.0), 400.0);
        sample(1100, [1000, 1000, 9000, 9000], None, 90.0);
        sample(1110, [2000, 1000, 9000, 9000], Some(1000.0), 90.0);
        assert_eq!(sample(1120, [2000, 1000, 11_000, 9000], Some(2000.0), 10.0), 400.0);
    }

    #[test]
    fn a_reader_that_catches_up_before_another_does_not_pass_for_a_hot_partition() {
        let (mut state, mut positions) = (ByKafkaMetrics::default(), Positions::default());
        let rates = [(0, 0), (9000, 9000), (10_000, 18_000)].into_iter().zip(0..);
        let rates = Vec::from_iter(rates.map(|((first, second), step)| {
            positions.follow(&[(0, first), (1, second)].map(|(subtask, next)| Position {
                subtask,
                partition: SourcePartition { number: subtask as i32, ..Default::default() },
                next: Some(next),
                ..Position::default()
            }));
            let now = [(first, 0.0), (second, 9000.0 / (1.0 + step as f64))].map(|(read, age)| {
                let emit_age = Some(Seconds(age));
                ReaderReading { read: read as u64, emit_age, ..ReaderReading::default() }
            });
            let readers = now.iter().zip([step > 0, false]).map(|(now, has_spare_time)| Reader {
                now,
                read: (step > 0).then_some(9000.0),
                has_spare_time,
            });
            let at = Time::from_millis(10_000_000 + 10_000 * step);
            let found = state.estimate(&Sample { at, readers: readers.collect() }, &positions);
            Vec::from_iter(found.iter().flatten().map(|it| it.arrival.0))
        }));
        assert!(rates[1][0] < 1.3 * rates[1][1], "{rates:?}");
        assert_eq!(rates[2], [100.0, 100.0]);
    }

    #[test]
    fn an_overloaded_reader_is_estimated_whatever_its_fetches_its_skew_and_the_delay_upstream() {
        let (even, skewed) = ([0.25; 4], [0.4, 0.3, 0.3, 0.0]);
        for shares in [even, skewed] {
            for (fetch, delay) in [(500.0, 0.0), (12_000.0, 0.0), (12_000.0, 600.0)] {
                let (found, truth) = overloaded(&shares, fetch, delay);
                let ratios = [
                    found.age.0 / truth.age.0,
                    found.backlog / truth.backlog,
                    found.arrival.0 / 2000.0,
                ];
                assert!(
                    ratios.iter().all(|it| (0.75..1.25).contains(it)),
                    "{shares:?}, {fetch}, {delay}: {ratios:?}"
                );
            }
        }
    }
}
