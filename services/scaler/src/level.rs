//! The level of the arrival rate: the mean since it last moved. A mean over a fixed window would
//! straddle a step, undersize the job, and need a second restart.

use std::collections::VecDeque;

use proto_schemas::{RecordsPerSec, Seconds};
use serde::{Deserialize, Serialize};

const MOST_SAMPLES: usize = 40;
/// In windows. Short ones find a steep rise, and long ones a noisy one.
const STRETCHES: [usize; 4] = [1, 3, 5, 10];
/// A smaller move is not told from noise, however quiet the load.
const LEAST_MOVE: f64 = 0.05;

/// The latest windows' arrival rates, newest first, with one rate for each source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Samples(VecDeque<Vec<RecordsPerSec>>);

#[derive(Clone, Default)]
pub struct Level {
    /// For each source.
    pub rates: Vec<RecordsPerSec>,
    /// The standard error, as a share of the level.
    pub error: f64,
    /// The rate moved at some unknown moment within the latest window, so that window's mean is
    /// not the new level.
    pub just_moved: bool,
    /// When it has just moved, the level that it moved from.
    pub before: Option<Vec<RecordsPerSec>>,
}

impl Samples {
    pub fn add(&mut self, rates: Vec<RecordsPerSec>) {
        self.0.push_front(rates);
        self.0.truncate(MOST_SAMPLES);
    }

    pub fn level(&self) -> Level {
        let totals = self.totals();
        let noise = noise(&totals);
        let differs =
            |value: f64, level: f64| (value - level).abs() > (LEAST_MOVE * level).max(3.0 * noise);
        // How many of the first totals agree with each other, and their sum.
        let run = |totals: &[f64]| {
            let (mut count, mut sum) = (0, 0.0);
            for &total in totals {
                if count > 0 && differs(total, sum / count as f64) {
                    break;
                }
                (count, sum) = (count + 1, sum + total);
            }
            (count, sum)
        };
        let (count, sum): (usize, f64) = run(&totals);
        let was_rising = matches!(totals[..], [_, previous, before, ..] if previous > before && differs(previous, before));
        let just_moved = count <= 1 && !was_rising;
        let earlier = run(totals.get(1..).unwrap_or_default()).0;
        // If a window has lately been this high, this may be the next batch and no step.
        let is_a_repeat = totals.iter().skip(1).any(|earlier| !differs(*earlier, totals[0]));
        Level {
            rates: self.mean_of(0, count),
            error: if sum > 0.0 { noise * (count as f64).sqrt() / sum } else { 0.0 },
            just_moved,
            before: (just_moved && earlier >= 3 && !is_a_repeat).then(|| self.mean_of(1, earlier)),
        }
    }

    /// By how much the rate rises with each window, and for how many windows it has. It must have
    /// risen through three stretches in a row, and about evenly. A step rises in two at most.
    pub fn rise(&self) -> Option<(RecordsPerSec, u32)> {
        let totals = self.totals();
        let noise = noise(&totals);
        STRETCHES.into_iter().find_map(|length| {
            let windows = length as f64;
            let means = Vec::from_iter(
                totals.chunks_exact(length).map(|it| it.iter().sum::<f64>() / windows),
            );
            let usual = (means[..].first()? - means.get(3)?) / 3.0;
            let least = (1.5 * noise * (2.0 / windows).sqrt())
                .min(LEAST_MOVE * means[0])
                .max(usual / 3.0)
                .max(LEAST_MOVE / 2.0 * means[0]);
            let rising = means.windows(2).take_while(|pair| pair[0] - pair[1] > least).count();
            let each = RecordsPerSec((means[0] - means[1]).min(usual) / windows);
            (rising >= 3).then_some((each, (rising * length) as u32))
        })
    }

    fn totals(&self) -> Vec<f64> {
        self.0.iter().map(|rates| rates.iter().map(|rate| rate.0).sum()).collect()
    }

    /// The mean over the latest `span`, or over one window if that is longer.
    pub fn mean_over(&self, span: Seconds, window: Seconds) -> Vec<RecordsPerSec> {
        self.mean_of(0, (span.over(window).unwrap_or(0.0).round() as usize).max(1))
    }

    fn mean_of(&self, skipped: usize, count: usize) -> Vec<RecordsPerSec> {
        let samples = || self.0.iter().skip(skipped).take(count);
        let mean = |source| {
            samples().map(|rates| rates[source]).sum::<RecordsPerSec>() / samples().len() as f64
        };
        (0..self.0.front().map_or(0, Vec::len)).map(mean).collect()
    }
}

/// The standard deviation of one window, from the differences between neighbours. The two largest
/// are left out, because one step makes two.
fn noise(totals: &[f64]) -> f64 {
    let mut squares: Vec<_> = totals.windows(2).map(|pair| (pair[0] - pair[1]).powi(2)).collect();
    let kept = squares.len().saturating_sub(2);
    if kept > 0 {
        squares.select_nth_unstable_by(kept, f64::total_cmp);
    }
    squares.truncate(kept);
    (squares.iter().sum::<f64>() / (2 * squares.len().max(1)) as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn level_after(rates: &[f64]) -> (f64, bool) {
        let mut samples = Samples::default();
        rates.iter().for_each(|rate| samples.add(vec![RecordsPerSec(*rate)]));
        let level = samples.level();
        (level.rates[0].0, level.just_moved)
    }

    #[test]
    fn the_window_that_holds_a_step_is_waited_out_and_left_out() {
        assert_eq!(level_after(&[100.0, 100.0, 100.0, 100.0, 300.0]), (300.0, true));
        assert_eq!(level_after(&[100.0, 100.0, 100.0, 100.0, 300.0, 900.0]), (900.0, false));
    }

    #[test]
    fn a_ramp_has_a_slope_and_a_step_or_a_ramp_that_has_ended_has_none() {
        let rise = |rate: fn(f64) -> f64| {
            let mut samples = Samples::default();
            (0..40).for_each(|window| samples.add(vec![RecordsPerSec(rate(window.into()))]));
            samples.rise().map(|it| it.0)
        };
        assert_eq!(rise(|window| 100.0 + 5.0 * window), Some(RecordsPerSec(5.0)));
        assert_eq!(rise(|window| if window < 35.0 { 100.0 } else { 300.0 }), None);
        assert_eq!(rise(|window| 100.0 + 5.0 * window.min(19.0)), None);
    }

    #[test]
    fn records_that_come_in_regular_batches_are_one_level() {
        assert_eq!(level_after(&[0.0, 0.0, 0.0, 0.0, 500.0].repeat(8)), (100.0, false));
    }
}
