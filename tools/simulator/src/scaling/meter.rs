//! The snapshots that a collector would take of the queue: a source, and one operator that works.

use proto_schemas::{
    Backlog, Checkpoint, Edge, Gap, Instances, Job, Metrics, Operator, Ratio, RecordsPerSec,
    Routing, Run, Seconds, Window,
};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::queue::Reading;
use super::scenario::{SLOT_RATE, Settings};

pub const RUN: &str = "simulated";
pub const OPERATORS: [&str; 2] = ["source", "work"];
/// The most that a window's rates are off, as a share.
const RATE_NOISE: f64 = 0.02;
/// The most idle time that is booked late, in seconds, as measured on Flink.
const BUSY_NOISE: f64 = 0.07;
const SOURCE_RATE: f64 = 1e9;
pub const CHECKPOINT: Checkpoint = Checkpoint { age: Seconds(5.0), took: Seconds::ZERO, bytes: 0 };

pub struct Meter {
    settings: Settings,
    period: f64,
    random: SmallRng,
    unbooked: Vec<f64>,
}

impl Meter {
    pub fn new(settings: Settings, period: f64) -> Self {
        Self { settings, period, random: SmallRng::seed_from_u64(1), unbooked: Vec::new() }
    }

    pub fn job(&self, reading: &Reading) -> Job {
        let most = (self.settings.peak_slots * 4).min(32_768);
        let operator = |(name, parallelism): (&str, u32)| Operator {
            id: name.into(),
            name: name.into(),
            parallelism,
            max_parallelism: if name == OPERATORS[0] { 1 } else { most },
            sharing_group: 0,
            partitions: None,
            split: None,
            pin: None,
        };
        Job {
            run: Run {
                id: RUN.into(),
                incarnation: reading.restarts,
                up_for: Seconds(reading.up_for.max(0.0)),
                downtime: (reading.restarts > 0).then_some(self.settings.restart),
                ..Run::default()
            },
            operators: OPERATORS.into_iter().zip([1, reading.slots]).map(operator).collect(),
            edges: vec![Edge { from: 0, to: 1, routing: Routing::Spread }],
            checkpoint: Some(CHECKPOINT),
            cluster_offers: most,
            ..Job::default()
        }
    }

    /// Rates need two readings of a running job.
    pub fn metrics(&mut self, reading: &Reading) -> Metrics {
        if reading.up_for < self.period {
            return Metrics::Missing(Gap::FirstReading);
        }
        let (slots, period) = (reading.slots as usize, self.period);
        let noise = reading.arrived * self.random.random_range(-RATE_NOISE..RATE_NOISE);
        let rate = RecordsPerSec(reading.processed / period);
        let growth = RecordsPerSec((reading.arrived + noise - reading.processed) / period);
        let busy = rate.0 / SLOT_RATE / slots as f64;
        let source = Instances {
            cpu: None,
            node: vec![0],
            input: vec![rate],
            output: vec![rate],
            busy: Some(vec![Ratio(rate.0 / SOURCE_RATE)]),
            backpressured: vec![Ratio(if busy > 0.999 { 1.0 } else { 0.0 })],
            backlog: Some(vec![Some(Backlog { records: reading.backlog as u64, growth })]),
            queued: None,
            lag: None,
            watermarks: None,
        };
        self.unbooked.resize(slots, 0.0);
        let booked = self.unbooked.iter_mut().map(|earlier| {
            let now = (self.random.random::<f64>() * BUSY_NOISE).min((1.0 - busy) * period);
            Ratio(busy + (now - std::mem::replace(earlier, now)) / period)
        });
        let work = Instances {
            cpu: None,
            node: vec![0; slots],
            input: vec![rate / slots as f64; slots],
            output: vec![RecordsPerSec::ZERO; slots],
            busy: Some(booked.collect()),
            backpressured: vec![Ratio::ZERO; slots],
            ..Instances::default()
        };
        Metrics::Measured(Window {
            length: Seconds(period),
            nodes: Vec::new(),
            operators: vec![source, work],
        })
    }
}
