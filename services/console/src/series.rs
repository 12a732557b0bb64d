//! A day of a job's load in bounded space: the further back, the coarser.

use std::collections::VecDeque;

use proto_schemas::{Diagnosis, Sample, Seconds, Time, is_stale};
use serde::{Deserialize, Serialize};

pub const KEPT: Seconds = Seconds(86_400.0);
/// The seconds in a bin, and how many bins there are, finest first.
const TIERS: [(f64, usize); 3] = [(2.0, 150), (20.0, 180), (600.0, 144)];

#[derive(Default, Serialize, Deserialize)]
pub struct Series {
    tiers: [VecDeque<Bin>; 3],
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "Row", into = "Row")]
struct Bin {
    sample: Sample,
    /// How many arrival rates it is the mean of.
    count: u32,
}

/// With its fields' names, a bin would be stored at more than twice the size.
type Row = (f64, Option<f32>, Option<f32>, Option<u32>, Option<u32>, u32);

impl Series {
    /// `previous` is the time of the diagnosis before.
    pub fn add(&mut self, previous: Time, diagnosis: &Diagnosis, advised: Option<u32>) {
        let blank = |at: Time| Sample {
            at: at.millis() as f64 / 1000.0,
            arrival: None,
            lag: None,
            slots: None,
            advised: None,
        };
        // A chart must not draw a line across a silence.
        if !self.tiers[0].is_empty() && is_stale(previous, diagnosis.period, diagnosis.at) {
            self.push(blank(previous + (diagnosis.at - previous) / 2.0));
        }
        let load = diagnosis.load.as_ref();
        self.push(Sample {
            arrival: load.map(|it| it.arrival.0 as f32),
            lag: load.and_then(|it| it.lag).map(|lag| lag.0 as f32),
            slots: Some(diagnosis.job.slots()).filter(|slots| *slots > 0),
            advised,
            ..blank(diagnosis.at)
        });
    }

    fn push(&mut self, sample: Sample) {
        for (bins, (width, most)) in self.tiers.iter_mut().zip(TIERS) {
            let number = |it: &Sample| (it.at / width).floor();
            match bins.back_mut().filter(|bin| number(&bin.sample) == number(&sample)) {
                Some(bin) => bin.merge(sample),
                None => {
                    if bins.len() == most {
                        bins.pop_front();
                    }
                    // Growth by doubling would end at nearly twice the room.
                    bins.reserve_exact(most - bins.len());
                    bins.push_back(Bin { sample, count: sample.arrival.is_some().into() });
                }
            }
        }
    }

    /// Oldest first, each stretch from the finest tier that has it.
    pub fn samples(&self) -> Vec<Sample> {
        let mut samples: Vec<Sample> = Vec::new();
        for bins in &self.tiers {
            let reached = samples.last().map_or(f64::INFINITY, |it| it.at);
            samples.extend(bins.iter().rev().map(|bin| bin.sample).filter(|it| it.at < reached));
        }
        samples.reverse();
        samples
    }
}

impl Bin {
    fn merge(&mut self, new: Sample) {
        let own = &mut self.sample;
        if let Some(arrival) = new.arrival {
            self.count += 1;
            let mean = own.arrival.get_or_insert(arrival);
            *mean += (arrival - *mean) / self.count as f32;
        }
        own.lag = own.lag.into_iter().chain(new.lag).reduce(f32::max);
        (own.at, own.slots, own.advised) =
            (new.at, own.slots.max(new.slots), own.advised.max(new.advised));
    }
}

impl From<Row> for Bin {
    fn from((at, arrival, lag, slots, advised, count): Row) -> Self {
        Self { sample: Sample { at, arrival, lag, slots, advised }, count }
    }
}

impl From<Bin> for Row {
    fn from(Bin { sample: it, count }: Bin) -> Self {
        (it.at, it.arrival, it.lag, it.slots, it.advised, count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::saving::tests::{diagnosis, time};

    #[test]
    fn a_week_leaves_a_day_in_order_with_its_worst_lag() {
        let (mut series, week) = (Series::default(), 7 * 86_400);
        for second in (10..week).step_by(10) {
            let lag = if second == week - 40_000 { 99.0 } else { 1.0 };
            series.add(time(second - 10), &diagnosis(second, 4, lag), None);
        }
        let samples = series.samples();
        assert!(samples.len() < 474 && samples.is_sorted_by(|a, b| a.at < b.at));
        assert_eq!((samples.last().unwrap().at - samples[0].at).round(), KEPT.0 - 600.0);
        assert_eq!(samples.iter().filter(|it| it.lag == Some(99.0)).count(), 1);
    }

    #[test]
    fn a_silence_is_a_gap() {
        let mut series = Series::default();
        for (previous, second) in [(0, 10), (10, 20), (20, 500)] {
            series.add(time(previous), &diagnosis(second, 4, 1.0), None);
        }
        let slots = Vec::from_iter(series.samples().iter().map(|it| it.slots));
        assert_eq!(slots, [Some(4), Some(4), None, Some(4)]);
    }
}
