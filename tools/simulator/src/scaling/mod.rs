//! A backtest: scaling policies on a recorded arrival rate, against a queue with restarts.

mod chart;
mod meter;
mod oracle;
mod queue;
mod scenario;
mod services;
mod threshold;
mod trace;

pub use chart::chart;
use config::{Policy, ScalerKind};
use oracle::Oracle;
use proto_schemas::Time;
pub use queue::Score;
use queue::{Queue, Reading};
use scenario::SLOT_RATE;
pub use scenario::{Contender, Scenario, Settings};
use services::Services;
use threshold::Threshold;
pub use trace::Trace;

use crate::apache::Rules;

type Decide = Box<dyn FnMut(&Reading) -> Option<u32>>;

impl Scenario {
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
