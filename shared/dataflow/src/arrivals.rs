//! The age of the oldest unread record, from what has arrived and what is still unread.

use std::collections::VecDeque;

use proto_schemas::{RecordsPerSec, Seconds};
use serde::{Deserialize, Serialize};

const MOST_ENTRIES: usize = 64;
/// A year.
const MOST_LAG: Seconds = Seconds(31_536_000.0);

/// Arrivals as (seconds, records), newest first, and coarser with age.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Arrivals(VecDeque<(f64, f64)>);

impl Arrivals {
    pub fn add(&mut self, rate: RecordsPerSec, span: Seconds) {
        self.add_records(rate * span, span);
    }

    pub fn add_records(&mut self, records: f64, span: Seconds) {
        self.0.push_front((span.0, records));
        if self.0.len() > MOST_ENTRIES {
            self.merge_finest_pair();
        }
    }

    /// The time that they cover, and the records that came in it.
    pub fn total(&self) -> (Seconds, f64) {
        self.0.iter().fold((Seconds::ZERO, 0.0), |sum, it| (sum.0 + Seconds(it.0), sum.1 + it.1))
    }

    /// Merges the two neighbours that are shortest for their age.
    fn merge_finest_pair(&mut self) {
        let mut age = 0.0;
        let coarseness = (0..self.0.len() - 1).map(|at| {
            age += self.0[at].0;
            (at, (self.0[at].0 + self.0[at + 1].0) / age)
        });
        let Some((at, _)) = coarseness.min_by(|a, b| a.1.total_cmp(&b.1)) else { return };
        if let Some((span, records)) = self.0.remove(at + 1) {
            self.0[at] = (self.0[at].0 + span, self.0[at].1 + records);
        }
    }

    /// What arrived before the first observation is taken to have come at the mean rate since.
    pub fn lag(&self, backlog: u64) -> Seconds {
        let (mut age, mut left) = (0.0, backlog as f64);
        for &(span, records) in &self.0 {
            if left <= records {
                return Seconds(age + if left > 0.0 { span * left / records } else { 0.0 });
            }
            (age, left) = (age + span, left - records);
        }
        let seen = backlog as f64 - left;
        Seconds(if seen >= 1.0 { age + left * age / seen } else { age }).min(MOST_LAG)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lag_follows_the_rate_at_which_the_backlog_arrived() {
        let mut arrivals = Arrivals::default();
        arrivals.add(RecordsPerSec(100.0), Seconds(10.0));
        arrivals.add(RecordsPerSec(1000.0), Seconds(10.0));
        let lags = [0, 5_000, 10_500, 22_000].map(|backlog| arrivals.lag(backlog));
        assert_eq!(lags, [0.0, 5.0, 15.0, 40.0].map(Seconds));
    }

    #[test]
    fn a_long_history_stays_small_and_true() {
        let mut arrivals = Arrivals::default();
        for second in 0..7200 {
            arrivals.add(RecordsPerSec(if second < 6000 { 10.0 } else { 100.0 }), Seconds(1.0));
        }
        assert_eq!(arrivals.0.len(), MOST_ENTRIES);
        assert!((arrivals.lag(126_000).0 - 1800.0).abs() < 90.0);
    }
}
