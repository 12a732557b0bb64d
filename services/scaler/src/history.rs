//! The job's load over the last two weeks, and the moments in it that are most like the present.

use std::collections::VecDeque;

use proto_schemas::{RecordsPerSec, Seconds, Time};
use serde::{Deserialize, Serialize};

/// How many futures are sampled.
pub const FUTURES: usize = 12;
/// Short enough to place a morning's rise, and long enough that two weeks fit in 13 kB.
pub const BUCKET: Seconds = Seconds(600.0);
/// In buckets.
const HOUR: usize = 6;
const DAY: usize = 24 * HOUR;
/// The same weekday twice, and the day that followed it.
const KEPT: usize = 15 * DAY;
/// With less, the moments to choose from would all be the same one.
const FEWEST: usize = 2 * HOUR;
/// The spans over which the load before two moments is compared, in buckets, each with its weight.
/// The second is the level, and the others are the shape relative to it.
const CONTEXT: [(usize, f64); 4] = [(1, 0.5), (3, 1.0), (9, 1.0), (27, 0.5)];
/// In buckets. Two times of day that are further apart than this are equally unlike.
const SAME_TIME_OF_DAY: usize = 4 * HOUR;
/// In buckets. Moments that are closer than this would give the same future twice.
const APART: usize = 3;
/// Rates are compared by ratio, and this share of the mean is added so that silence has one.
const FLOOR: f64 = 0.03;
/// A departure from an analog's level fades with this time constant.
const DEPARTURE_LASTS: Seconds = Seconds(3.0 * 3600.0);
/// Analogs are used while they avoid this share of the error of "same as now", an hour ahead. On a
/// load that only wanders, they would bring in peaks that say nothing of what is to come.
const LEAST_TRUST: f64 = 0.1;
/// In hours: errors fade over three days, and are not judged before half a day of them is in.
const ERROR_MEMORY: f64 = 72.0;
const ENOUGH_SCORED: f64 = 12.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// Oldest first. The last is still being filled.
    buckets: VecDeque<Bucket>,
    /// The last one's number since 1970.
    number: i64,
    /// What the analogs expect of a bucket that is still to come, by its number, and the rate at the time.
    guess: Option<(i64, f64, f64)>,
    /// Fading sums of one, of the analogs' errors, and of those of "same as now".
    scored: (f64, f64, f64),
}

/// The highest sustained rate, and its percentage of the highest rate of a single window.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Bucket(f32, u8);

/// A past moment like the present.
#[derive(Clone, Copy)]
pub struct Analog {
    bucket: usize,
    /// The present level, as a multiple of the level then.
    scale: f64,
}

impl History {
    /// `sustained` is a mean over the time that the job can buffer, and `peak` is this bucket's highest window.
    pub fn add(&mut self, at: Time, sustained: RecordsPerSec, peak: RecordsPerSec) {
        let number = number_of(at);
        if number > self.number {
            self.score();
        }
        // Where nothing was measured, the load is taken to have been as before.
        let carried = self.buckets.back().copied();
        let missed = carried.map_or(0, |_| (number - self.number - 1).clamp(0, KEPT as i64));
        self.buckets.extend((0..missed).filter_map(|_| carried));
        if number > self.number || carried.is_none() {
            self.buckets.push_back(Bucket::default());
            self.buckets.drain(..self.buckets.len().saturating_sub(KEPT));
            self.number = number;
        }
        if let Some(Bucket(highest, percentage)) = self.buckets.back_mut() {
            *highest = highest.max(sustained.0.min(f32::MAX.into()) as f32);
            let share = RecordsPerSec((*highest).into()).over(peak).unwrap_or(1.0);
            *percentage = (100.0 * share.min(1.0)).round() as u8;
        }
    }

    /// Judges the last guess once its bucket is complete, and makes the next.
    fn score(&mut self) {
        let Some(rate) = self.buckets.back().map(|it| f64::from(it.0)) else { return };
        if let Some((due, expected, then)) = self.guess.take_if(|it| it.0 <= self.number)
            && due == self.number
        {
            let (keep, (count, error, naive)) = (1.0 - 1.0 / ERROR_MEMORY, self.scored);
            self.scored = (
                count * keep + 1.0,
                error * keep + (expected - rate).abs(),
                naive * keep + (then - rate).abs(),
            );
        }
        if self.guess.is_none() {
            let hour = BUCKET * HOUR as f64;
            let analogs = self.most_alike(RecordsPerSec(rate), FUTURES).into_iter();
            let mut expected = Vec::from_iter(analogs.map(|it| self.after(it, hour, hour)));
            expected.sort_by(f64::total_cmp);
            self.guess =
                expected.get(expected.len() / 2).map(|it| (self.number + HOUR as i64, *it, rate));
        }
    }

    pub fn bucket_began(at: Time) -> Time {
        Time::from_millis(number_of(at) * BUCKET.0 as i64 * 1000)
    }

    pub fn has_analogs(&self) -> bool {
        let (count, error, naive) = self.scored;
        self.buckets.len() > FEWEST
            && (count < ENOUGH_SCORED || error <= naive * (1.0 - LEAST_TRUST))
    }

    /// One for each future, or none if they are not trusted.
    pub fn analogs(&self, recent: RecordsPerSec) -> Vec<Analog> {
        if self.has_analogs() { self.most_alike(recent, FUTURES) } else { Vec::new() }
    }

    /// Up to `count`, the most alike first. `recent` is the highest sustained rate over the last
    /// bucket's length. A moment is alike if the load before it had the same level and shape, and
    /// if it was at the same time of day, on the same weekday, and lately.
    fn most_alike(&self, recent: RecordsPerSec, count: usize) -> Vec<Analog> {
        if self.buckets.len() <= FEWEST {
            return Vec::new();
        }
        let now = self.buckets.len() - 1;
        let rates = || self.buckets.iter().take(now).map(|it| f64::from(it.0)).chain([recent.0]);
        let floor = FLOOR * rates().sum::<f64>() / now as f64 + f64::MIN_POSITIVE;
        let mut sums = vec![0.0];
        rates().for_each(|rate| sums.push(sums[sums.len() - 1] + (rate + floor).ln()));
        let context = |end: usize| {
            CONTEXT.map(|(span, _)| {
                let span = span.min(end + 1);
                (sums[end + 1] - sums[end + 1 - span]) / span as f64
            })
        };
        // A difference counts in units of how much the load usually moves from bucket to bucket.
        let moves = sums.windows(3).map(|it| (it[2] - 2.0 * it[1] + it[0]).abs());
        let usual_move = moves.sum::<f64>() / now as f64 + 0.01;
        let present = context(now);
        let unlikeness = |bucket: usize| {
            let then = context(bucket);
            let level = present[1] - then[1];
            let difference =
                |at: usize| if at == 1 { level } else { present[at] - then[at] - level };
            let load: f64 = (0..CONTEXT.len()).map(|at| CONTEXT[at].1 * difference(at).abs()).sum();
            let ago = now - bucket;
            let time_of_day = (ago % DAY).min(DAY - ago % DAY).min(SAME_TIME_OF_DAY);
            let days = (ago + DAY / 2) / DAY;
            let other_weekday = f64::from(days == 0 || !days.is_multiple_of(7));
            let calendar =
                time_of_day as f64 / HOUR as f64 + other_weekday + ago as f64 / KEPT as f64;
            (load / usual_move + calendar, Analog { bucket, scale: level.exp() })
        };
        let mut ranked = Vec::from_iter((APART..now - HOUR).map(unlikeness));
        // Each analog rules out fewer than this many others.
        let enough = (count * 2 * APART).min(ranked.len() - 1);
        ranked.select_nth_unstable_by(enough, |a, b| a.0.total_cmp(&b.0));
        ranked.truncate(enough + 1);
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut chosen: Vec<Analog> = Vec::new();
        for (_, analog) in ranked {
            if chosen.len() < count
                && chosen.iter().all(|it| it.bucket.abs_diff(analog.bucket) >= APART)
            {
                chosen.push(analog);
            }
        }
        chosen
    }

    /// The highest of the buckets between two spans after the analog. Past the present, the history repeats.
    fn highest(&self, analog: Analog, from: Seconds, to: Seconds) -> Bucket {
        let [from, to] = [from, to].map(|span| analog.bucket + (span.0 / BUCKET.0) as usize);
        let buckets = (from..=to).map(|at| self.buckets[at % self.buckets.len()]);
        buckets.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
    }

    /// The highest sustained rate that followed the analog between two spans, scaled for as much of the
    /// present's departure from it as is left by then.
    pub fn after(&self, analog: Analog, from: Seconds, to: Seconds) -> f64 {
        let kept = (-from.0 / DEPARTURE_LASTS.0).exp();
        f64::from(self.highest(analog, from, to).0) * analog.scale.powf(kept)
    }

    /// The share of its peak that the analog's next burst sustained, which is 1 for a smooth load, and that peak.
    pub fn next_burst(&self, analog: Analog) -> (f64, f64) {
        let Bucket(sustained, percentage) = self.highest(analog, Seconds::ZERO, BUCKET * 2.0);
        let share = f64::from(percentage.max(1)) / 100.0;
        (share, f64::from(sustained) / share)
    }
}

fn number_of(at: Time) -> i64 {
    at.millis() / (BUCKET.0 as i64 * 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_hours(hours: u32, rate: impl Fn(u32) -> f64) -> History {
        let mut history = History::default();
        for minute in 0..=hours * 60 {
            let rate = RecordsPerSec(rate(minute / 60));
            history.add(Time::from_millis(i64::from(minute) * 60_000), rate, rate);
        }
        history
    }

    #[test]
    fn before_dawn_the_analogs_are_earlier_nights_and_their_futures_have_the_morning() {
        let history = of_hours(4 * 24 + 5, |hour| if hour % 24 < 6 { 100.0 } else { 900.0 });
        let in_two_hours = |analog| history.after(analog, Seconds(7200.0), Seconds(7200.0));
        let analogs = history.most_alike(RecordsPerSec(100.0), 4);
        assert_eq!(
            Vec::from_iter(analogs.into_iter().map(in_two_hours).map(f64::round)),
            [900.0; 4]
        );
    }

    #[test]
    fn analogs_are_trusted_on_a_daily_cycle_and_not_on_a_steady_climb() {
        let cycle = |hour: u32| f64::from((hour % 24).abs_diff(12) + 1);
        assert!(of_hours(5 * 24, cycle).has_analogs());
        assert!(!of_hours(5 * 24, |hour| f64::from(hour + 100)).has_analogs());
    }

    #[test]
    fn an_outage_keeps_the_time_of_day_and_old_buckets_are_dropped() {
        let mut history = of_hours(1, |_| 100.0);
        history.add(Time::from_millis(5 * 3_600_000), RecordsPerSec(1.0), RecordsPerSec(1.0));
        assert_eq!(history.buckets.len(), 5 * HOUR + 1);
        assert_eq!(of_hours(20 * 24, |_| 1.0).buckets.len(), KEPT);
    }
}
