//! What a backtest runs: a trace, its settings, and the policies that can take part.

use anyhow::{Result, ensure};
use proto_schemas::Seconds;

use super::trace::Trace;

/// The records that one slot does in a second.
pub(super) const SLOT_RATE: f64 = 1000.0;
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
    pub(super) trace: Trace,
    pub(super) settings: Settings,
}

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
    pub(super) fn period(&self) -> f64 {
        engine::cadence::needed_period(self.settings.objective).0.max(1.0)
    }

    pub fn scored(&self) -> Seconds {
        Seconds(self.trace.length()) - self.settings.warm_up
    }
}
