//! Apache's rules on the queue. They are given the true processing rate, and rates without noise,
//! which their long window would average out.

use std::collections::VecDeque;

use super::queue::Reading;
use super::scenario::{SLOT_RATE, Settings};
use crate::apache::{Measured, Rules, Vertex};

/// They know the restart time, and see and catch up within the objective.
pub fn tuned(settings: &Settings) -> Rules {
    let (restart, objective) = (settings.restart.0, settings.objective.0);
    Rules {
        window: objective,
        stabilisation: restart,
        catch_up: objective,
        restart,
        backlog_lag: objective,
        ..Rules::DEFAULT
    }
}

pub struct Threshold {
    rules: Rules,
    period: f64,
    /// The window's periods, and the sums of their arrived and processed records.
    window: VecDeque<(f64, f64)>,
    sums: (f64, f64),
    vertex: Vertex,
}

impl Threshold {
    pub fn new(rules: Rules, period: f64) -> Self {
        Self { rules, period, window: VecDeque::new(), sums: (0.0, 0.0), vertex: Vertex::default() }
    }

    pub fn decide(&mut self, job: &Reading) -> Option<u32> {
        let (arrival, input) = self.means(job)?;
        let measured = Measured {
            now: job.now,
            slots: job.slots,
            rate: SLOT_RATE,
            arrival,
            backlog: job.backlog,
            behind: job.backlog > self.rules.backlog_lag * input,
            units: None,
        };
        let chosen = self.vertex.recommend(&self.rules, &measured).filter(|it| it.out_of_band)?;
        *self = Self::new(self.rules, self.period);
        Some(chosen.slots)
    }

    /// `None` until the pause after a restart is over, and a whole window has followed it.
    fn means(&mut self, job: &Reading) -> Option<(f64, f64)> {
        if job.up_for - self.period < self.rules.stabilisation {
            return None;
        }
        self.window.push_back((job.arrived, job.processed));
        self.sums = (self.sums.0 + job.arrived, self.sums.1 + job.processed);
        let span = self.window.len() as f64 * self.period;
        let means =
            (span >= self.rules.window).then_some((self.sums.0 / span, self.sums.1 / span))?;
        let oldest = self.window.pop_front()?;
        self.sums = (self.sums.0 - oldest.0, self.sums.1 - oldest.1);
        Some(means)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The minute of the first rescale of 10 slots that were just started, and its size.
    fn first_rescale(rate: f64) -> Option<(f64, u32)> {
        let mut threshold = Threshold::new(Rules::DEFAULT, 10.0);
        (1..1000).map(|poll| f64::from(poll) * 10.0).find_map(|now| {
            let (arrived, processed) = (rate * 10.0, rate.min(10_000.0) * 10.0);
            let backlog = (arrived - processed) * now / 10.0;
            let job =
                Reading { now, slots: 10, up_for: now, restarts: 0, arrived, processed, backlog };
            Some((now / 60.0, threshold.decide(&job)?))
        })
    }

    #[test]
    fn it_matches_cases_worked_by_hand() {
        // 2.4 million / 1,800 + 12,000 × 300 / 1,800 + 12,000 / 0.7 = 20,476.
        assert_eq!(first_rescale(12_000.0), Some((20.0, 21)));
        assert_eq!([9000.0, 4000.0].map(first_rescale), [None, None], "within the band");
        // 3,000 / 6 + 3,000 / 0.7 = 4,786, an hour later.
        assert_eq!(first_rescale(3000.0), Some((80.0, 5)));
        assert_eq!(first_rescale(500.0), Some((80.0, 4)), "by at most 60%");
    }
}
