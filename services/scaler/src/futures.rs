//! A dozen futures of the job's arrival rate, sampled from its own past.

use proto_schemas::{Expected, Forecaster, RecordsPerSec, Seconds};

pub use crate::history::FUTURES;
use crate::history::{BUCKET, History};
use crate::model::Model;

/// These first steps are of equal length, and span two objectives and two restarts. In them the
/// backlog is followed. In the later ones only the peaks count.
pub const NEAR_STEPS: usize = 12;
/// Long enough to reach from the evening's fall to the morning's rise.
const HORIZON: Seconds = Seconds(8.0 * 3600.0);
/// Each later step ends this many times as far ahead as the one before, up to an hour's length.
const STEP_GROWTH: f64 = 1.6;
const LONGEST_STEP: Seconds = Seconds(3600.0);
/// What has lasted long tends to last longer. In each future a dip goes on for this multiple of
/// its age, and then the load is back at the peak that came before it.
const DIP_LASTS: [f64; FUTURES] =
    [0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 16.0, 32.0, 64.0, f64::INFINITY];
/// And a rise that is under way goes on for this multiple of its age.
const RISE_LASTS: [f64; FUTURES] = [0.0, 2.0, 0.25, 1.0, 0.5, 0.0, 4.0, 0.1, 0.75, 1.5, 0.4, 0.0];
/// A rise ends at this multiple of its analog's peak, or of the level if it is already past that.
const RISE_PAST_ANALOG: f64 = 1.1;

pub struct Futures {
    /// The seconds from now at which each step begins, and the last one ends.
    pub times: Vec<f64>,
    /// For each step, each future's rate in source records a second.
    pub rates: Vec<[f64; FUTURES]>,
    pub source: Option<Forecaster>,
}

/// Of one value for each future.
pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    values.sum::<f64>() / FUTURES as f64
}

impl Futures {
    /// `present` is the job's capacity.
    pub fn of(model: &Model, present: f64) -> Self {
        let (learned, now, level) = (model.learned, model.now(), model.arrival().0);
        let times = times(model);
        let analogs = match model.policy.forecast {
            true => learned.history.analogs(RecordsPerSec(learned.peaks.since(now - BUCKET))),
            false => Vec::new(),
        };
        let rise = learned.samples.rise().filter(|_| model.policy.forecast);
        let (slope, age) = rise.map_or((0.0, 0.0), |(each, windows)| {
            (each.0 / model.load.window.0, f64::from(windows) * model.load.window.0)
        });
        let sustained = learned.sustained(model.policy, model.load.window).0;
        // Before its calm began, the job is taken to have needed the size that it has.
        let calm = model.lasted(learned.calm_since);
        let into_bucket = now - History::bucket_began(now);

        let rate = |step: usize, future: usize| {
            let (from, to) = (Seconds(times[step]), Seconds(times[step + 1]));
            let analog = analogs.get(future % analogs.len().max(1)).copied();
            let rising = level + slope * to.0.min(RISE_LASTS[future] * age);
            let (share, peak) =
                analog.map_or((1.0, f64::INFINITY), |it| learned.history.next_burst(it));
            let rising = rising.min(peak.max(level) * RISE_PAST_ANALOG);
            let soon = (rising * share).max(sustained.min(rising));
            match analog {
                _ if step < NEAR_STEPS => soon,
                Some(analog) if from >= BUCKET => {
                    learned.history.after(analog, from + into_bucket, to + into_bucket)
                }
                _ => {
                    let lookback = to / DIP_LASTS[future];
                    // A peak that returns needs the headroom that the present size gave it.
                    let peak = learned.peaks.since(now - lookback);
                    let had = if lookback > calm {
                        present
                    } else {
                        present.min(peak / model.policy.target_utilisation)
                    };
                    soon.max(peak).max(had)
                }
            }
        };
        let rates =
            (0..times.len() - 1).map(|step| std::array::from_fn(|future| rate(step, future)));
        let source = match (analogs.is_empty(), rise) {
            (false, _) => Some(Forecaster::History),
            (true, rise) => rise.map(|_| Forecaster::Slope),
        };
        Self { rates: rates.collect(), times, source }
    }

    /// The highest rate of any future.
    pub fn highest(&self) -> f64 {
        self.rates.iter().flatten().copied().fold(0.0, f64::max)
    }

    /// The median of the futures' peaks, if that is above the first step's.
    pub fn expected(&self, within: Seconds) -> Option<Expected> {
        let steps = self.times[1..].partition_point(|end| *end < within.0) + 1;
        let peak =
            |future: usize| self.rates.iter().take(steps).map(|it| it[future]).fold(0.0, f64::max);
        let mut peaks: [f64; FUTURES] = std::array::from_fn(peak);
        peaks.sort_by(f64::total_cmp);
        let peak = peaks[FUTURES / 2];
        let is_higher = self.rates[0].iter().all(|now| peak > *now);
        Some(Expected { forecaster: self.source?, peak: RecordsPerSec(peak), within })
            .filter(|_| is_higher)
    }
}

fn times(model: &Model) -> Vec<f64> {
    let near = (model.policy.lag_objective + model.downtime()) * 2.0;
    let step = (near / NEAR_STEPS as f64).max(model.diagnosis.period).min(LONGEST_STEP).0;
    let mut times = Vec::from_iter((0..=NEAR_STEPS).map(|at| at as f64 * step));
    let mut last = step * NEAR_STEPS as f64;
    let horizon = HORIZON.0.max(last + 1.0);
    while last < horizon {
        last = (last * STEP_GROWTH).min(last + LONGEST_STEP.0);
        times.push(last);
    }
    times
}
