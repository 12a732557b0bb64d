//! A backtest: scaling policies on a recorded arrival rate, against a queue with restarts.

mod chart;
mod meter;
mod oracle;
mod queue;
mod services;
mod threshold;
mod trace;

use anyhow::{Result, ensure};
pub use chart::chart;
use config::{Policy, ScalerKind};
use oracle::Oracle;
use proto_schemas::{Seconds, Time};
pub use queue::Score;
use queue::{Queue, Reading};
use services::Services;
use threshold::Threshold;
pub use trace::Trace;

use crate::apache::Rules;

/// The records that one slot does in a second.
const SLOT_RATE: f64 = 1000.0;
const MOST_POLLS: f64 = 1e7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contender {
    Default,
    Reactive,
    Ds2,
    Threshold,
    ThresholdTuned,
    Static,
    Oracle,
}

impl Contender {
    pub const ALL: [Self; 7] = [
        Self::Default,
        Self::Reactive,
        Self::Ds2,
        Self::Threshold,
        Self::ThresholdTuned,
        Self::Static,
        Self::Oracle,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Reactive => "reactive",
            Self::Ds2 => "ds2",
            Self::Threshold => "threshold",
            Self::ThresholdTuned => "threshold-tuned",
            Self::Static => "static",
            Self::Oracle => "oracle",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    /// The trace is scaled so that its peak keeps this many slots fully busy.
    pub peak_slots: u32,
    pub restart: Seconds,
    pub objective: Seconds,
    /// The start of the trace, which is run and not scored.
    pub warm_up: Seconds,
}

pub struct Scenario {
    trace: Trace,
    settings: Settings,
}

type Decide = Box<dyn FnMut(&Reading) -> Option<u32>>;

impl Scenario {
    pub fn new(trace: &Trace, settings: Settings) -> Result<Self> {
        let scenario =
            Self { trace: trace.with_peak(f64::from(settings.peak_slots) * SLOT_RATE), settings };
        let (length, period) = (Seconds(trace.length()), scenario.period());
        ensure!(settings.objective >= Seconds(1.0), "--lag-objective must be at least 1s");
        ensure!(
            length.0 >= settings.warm_up.0 + 2.0 * period,
            "the trace spans {length}, which leaves nothing to score after a --warm-up of {}",
            settings.warm_up
        );
        ensure!(
            length.0 / period <= MOST_POLLS,
            "at this objective the trace is over the limit of 10 million polls; shorten it"
        );
        Ok(scenario)
    }

    /// As on a tuned Flink, which refreshes once a second.
    fn period(&self) -> f64 {
        engine::cadence::needed_period(self.settings.objective).0.max(1.0)
    }

    pub fn scored(&self) -> Seconds {
        Seconds(self.trace.length()) - self.settings.warm_up
    }

    /// `progress` is told each hundredth of the trace.
    pub fn run(&self, contender: Contender, progress: impl Fn()) -> Score {
        let (slots, mut decide) = self.policy(contender);
        let (mut queue, mut told) = (Queue::new(self, slots), 0.0);
        while let Some(reading) = queue.run() {
            decide(&reading).into_iter().for_each(|slots| queue.rescale(slots));
            while told < (100.0 * reading.now / self.trace.length()).floor() {
                told += 1.0;
                progress();
            }
        }
        queue.score()
    }

    /// The slots to start with, and the policy. Only the oracle is given the trace.
    fn policy(&self, contender: Contender) -> (u32, Decide) {
        let (settings, period) = (self.settings, self.period());
        let start = Time::from_millis((self.trace.start * 1000.0) as i64);
        let first = (self.trace.first_rate() / SLOT_RATE / 0.7).ceil().max(1.0) as u32;
        let services = |policy: Policy| -> Decide {
            let mut services = Services::new(policy, settings, start, period);
            Box::new(move |reading| services.decide(reading))
        };
        let threshold = |rules: Rules| -> Decide {
            let mut threshold = Threshold::new(rules, period);
            Box::new(move |reading| threshold.decide(reading))
        };
        match contender {
            Contender::Default => (first, services(Policy::default())),
            Contender::Reactive => {
                (first, services(Policy { forecast: false, ..Policy::default() }))
            }
            Contender::Ds2 => (
                first,
                services(Policy { scaler: ScalerKind::Ds2, forecast: false, ..Policy::default() }),
            ),
            Contender::Threshold => (first, threshold(Rules::DEFAULT)),
            Contender::ThresholdTuned => (first, threshold(threshold::tuned(&settings))),
            Contender::Static => (settings.peak_slots, Box::new(|_| None)),
            Contender::Oracle => {
                let oracle = Oracle::plan(self);
                (oracle.size_at(0.0), Box::new(move |reading| Some(oracle.size_at(reading.now))))
            }
        }
    }
}
