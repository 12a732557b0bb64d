//! A job as a queue in front of its slots, which do nothing while it restarts.

use serde::Serialize;

use super::scenario::{SLOT_RATE, Scenario};
use super::trace::Arrivals;

const TICKS_PER_PERIOD: u32 = 10;
const SAMPLES: f64 = 1200.0;

/// All that a policy may know: the past, and the job as it is now.
#[derive(Clone, Copy)]
pub struct Reading {
    /// Seconds from the start of the trace.
    pub now: f64,
    pub slots: u32,
    /// Negative while the job restarts.
    pub up_for: f64,
    pub restarts: u32,
    /// The records of the last period.
    pub arrived: f64,
    pub processed: f64,
    pub backlog: f64,
}

#[derive(Debug, Default, Serialize)]
pub struct Score {
    pub slot_hours: f64,
    /// Of the records.
    pub late_share: f64,
    pub rescales: u32,
    pub peak_backlog: f64,
    /// For the chart.
    #[serde(skip)]
    pub samples: Vec<Sample>,
    /// When each rescale began, and its size, the warm-up's too.
    #[serde(skip)]
    pub sizes: Vec<(f64, u32)>,
}

/// The highest of each over a stretch of time. Load is in slots, and lag in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    pub load: f64,
    pub slots: f64,
    pub lag: f64,
}

pub struct Queue<'a> {
    scenario: &'a Scenario,
    /// What has arrived by now, by an objective ago, and by the time of the oldest unread record.
    arrivals: [Arrivals<'a>; 3],
    arrived: f64,
    processed: f64,
    oldest: f64,
    reading: Reading,
    scored_records: f64,
    late_records: f64,
    score: Score,
}

impl<'a> Queue<'a> {
    pub fn new(scenario: &'a Scenario, slots: u32) -> Self {
        let reading = Reading {
            now: 0.0,
            slots,
            up_for: 3600.0,
            restarts: 0,
            arrived: 0.0,
            processed: 0.0,
            backlog: 0.0,
        };
        Self {
            scenario,
            arrivals: [(); 3].map(|()| scenario.trace.arrivals()),
            arrived: 0.0,
            processed: 0.0,
            oldest: 0.0,
            reading,
            scored_records: 0.0,
            late_records: 0.0,
            score: Score::default(),
        }
    }

    /// Runs for one polling period, unless the trace has ended.
    pub fn run(&mut self) -> Option<Reading> {
        let (period, before) = (self.scenario.period(), (self.arrived, self.processed));
        let end = self.reading.now + period;
        if end > self.scenario.trace.length() {
            return None;
        }
        (0..TICKS_PER_PERIOD).for_each(|_| self.tick(period / f64::from(TICKS_PER_PERIOD)));
        self.reading = Reading {
            now: end,
            arrived: self.arrived - before.0,
            processed: self.processed - before.1,
            backlog: self.arrived - self.processed,
            ..self.reading
        };
        self.sample(period);
        Some(self.reading)
    }

    fn tick(&mut self, length: f64) {
        let job = &mut self.reading;
        (job.now, job.up_for) = (job.now + length, job.up_for + length);
        let arrived = self.arrivals[0].by(job.now);
        let capacity = f64::from(job.slots) * SLOT_RATE * job.up_for.clamp(0.0, length);
        let processed = arrived.min(self.processed + capacity);
        let due = self.arrivals[1].by(job.now - length / 2.0 - self.scenario.settings.objective.0);
        if job.now > self.scenario.settings.warm_up.0 {
            let served = processed - self.processed;
            self.scored_records += served;
            self.late_records += if self.processed + served / 2.0 < due { served } else { 0.0 };
            self.score.slot_hours += f64::from(job.slots) * length / 3600.0;
            self.score.peak_backlog = self.score.peak_backlog.max(arrived - processed);
        }
        (self.arrived, self.processed) = (arrived, processed);
    }

    fn sample(&mut self, period: f64) {
        let (job, warm_up) = (self.reading, self.scenario.settings.warm_up.0);
        while self.oldest < job.now
            && (job.backlog <= 0.0 || self.arrivals[2].by(self.oldest) <= self.processed)
        {
            self.oldest = if job.backlog <= 0.0 { job.now } else { self.oldest + period / 10.0 };
        }
        if job.now > warm_up {
            let scored = self.scenario.trace.length() - warm_up;
            let at = ((job.now - warm_up) / (scored / SAMPLES).max(period)) as usize;
            self.score.samples.resize(at + 1, Sample::default());
            let sample = &mut self.score.samples[at];
            sample.load = sample.load.max(job.arrived / period / SLOT_RATE);
            sample.slots = sample.slots.max(job.slots.into());
            sample.lag = sample.lag.max(job.now - self.oldest);
        }
    }

    /// The new slots are held from the start of the restart.
    pub fn rescale(&mut self, slots: u32) {
        let (job, settings) = (&mut self.reading, &self.scenario.settings);
        if slots != job.slots {
            (job.slots, job.up_for, job.restarts) = (slots, -settings.restart.0, job.restarts + 1);
            self.score.rescales += u32::from(job.now >= settings.warm_up.0);
            self.score.sizes.push((job.now, slots));
        }
    }

    /// A record that is still waiting is late if its time is up.
    pub fn score(mut self) -> Score {
        let due = self.arrivals[1].by(self.reading.now - self.scenario.settings.objective.0);
        let late = self.late_records + (due - self.processed).max(0.0);
        Score {
            late_share: late / (self.scored_records + self.reading.backlog).max(1e-9),
            ..self.score
        }
    }
}
