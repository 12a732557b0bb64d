//! One operator's records and useful time, summed over windows. One short window says little: at
//! 5% busy, three seconds of counters put capacity anywhere from 0.65 to 1.75 times the truth.

use std::collections::VecDeque;

use proto_schemas::{Ratio, Seconds, ServiceTime};

/// Older windows fade with this time constant.
pub const MEMORY: Seconds = Seconds(60.0);
const RECENT_WINDOWS: usize = 3;
/// How far off one instance's busy time is while records flow, in seconds. Flink books idle and
/// backpressured time only when the wait ends, and counts it as busy until then.
const JITTER: f64 = 0.07;
/// The longest that a wait stays unbooked, in seconds.
const LONGEST_UNBOOKED: f64 = 5.0;
/// With fewer records than this in a window, an instance's waits are long enough to mislead.
pub const FLOWING: f64 = 5.0;
/// With fewer than this, they mislead even over three windows.
const TRICKLE: f64 = 2.0;
/// The busy share from which an instance works flat out.
const FLAT_OUT: f64 = 0.9;

/// Each column has a value for each instance. Times are in seconds.
#[derive(Clone, Default)]
pub struct Sums {
    pub span: f64,
    pub records: Vec<f64>,
    /// The records meant for the instance: at a source, those that arrived.
    pub offered: Vec<f64>,
    pub useful: Vec<f64>,
    pub backpressured: f64,
    /// The operator waited for something downstream.
    pub held_back: bool,
}

impl Sums {
    fn add(&mut self, other: &Self, keep: f64) {
        let columns = [
            (&mut self.records, &other.records),
            (&mut self.offered, &other.offered),
            (&mut self.useful, &other.useful),
        ];
        for (sums, values) in columns {
            sums.resize(values.len(), 0.0);
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum = *sum * keep + value);
        }
        self.span = self.span * keep + other.span;
        self.backpressured = self.backpressured * keep + other.backpressured;
        self.held_back |= other.held_back;
    }

    /// The instances that were busy nearly all the time.
    pub fn flat_out(&self) -> impl Iterator<Item = usize> {
        (0..self.useful.len()).filter(|instance| self.useful[*instance] >= FLAT_OUT * self.span)
    }

    fn instances(&self) -> f64 {
        self.records.len() as f64
    }

    fn total_records(&self) -> f64 {
        self.records.iter().sum()
    }

    fn total_useful(&self) -> f64 {
        self.useful.iter().sum()
    }

    fn is_flowing(&self) -> bool {
        self.total_records() >= FLOWING * self.instances()
    }

    /// The mean busy share, less `doubt` seconds for each instance.
    fn busy(&self, doubt: f64) -> f64 {
        ((self.total_useful() / self.instances() - doubt) / self.span).clamp(0.0, 1.0)
    }

    fn service_time(&self, stall: f64) -> Option<ServiceTime> {
        let records = Some(self.total_records()).filter(|records| *records >= 0.5)?;
        let between_records = (self.span * self.instances() / records).min(LONGEST_UNBOOKED);
        // An instance that was busy throughout had no wait to book.
        let unbooked = if self.busy(LONGEST_UNBOOKED) > 0.8 {
            0.0
        } else {
            between_records * self.instances()
        };
        let error = (JITTER * self.instances().sqrt()).max(unbooked).max(stall);
        Some(ServiceTime {
            likely: Seconds(self.total_useful().max(0.0) / records),
            error: Seconds(error / records),
        })
    }

    /// The most that an instance was offered, and that count's standard deviation, as shares.
    fn top_share(&self) -> (f64, f64) {
        let top = self.offered.iter().copied().fold(0.0, f64::max);
        let total = self.offered.iter().sum::<f64>().max(1.0);
        (top / total, top.sqrt() / total)
    }
}

/// It lasts for one incarnation of a job.
#[derive(Default)]
pub struct Tally {
    pub long: Sums,
    recent: VecDeque<Sums>,
    /// The sum of those.
    lately: Sums,
    /// The largest swing in busy time that records did not explain, in seconds.
    stall: f64,
}

impl Tally {
    pub fn add(&mut self, window: Sums) {
        let keep = (-window.span / MEMORY.0).exp();
        self.stall *= keep;
        if let Some(known) =
            self.long.service_time(0.0).filter(|_| window.held_back || !window.is_flowing())
        {
            let unexplained =
                (window.total_useful() - window.total_records() * known.likely.0).abs();
            self.stall = self.stall.max(unexplained.min(LONGEST_UNBOOKED * window.instances()));
        }
        self.long.add(&window, keep);
        self.recent.push_back(window);
        if self.recent.len() > RECENT_WINDOWS {
            self.recent.pop_front();
        }
        self.lately.held_back = false;
        for (index, window) in self.recent.iter().enumerate() {
            self.lately.add(window, if index == 0 { 0.0 } else { 1.0 });
        }
        if self.recent.iter().all(Sums::is_flowing)
            && !self.lately.held_back
            && self.has_shifted(&self.lately)
        {
            (self.long, self.stall) = (self.lately.clone(), 0.0);
        }
    }

    /// Keeps the service time, and forgets how the records were divided among the instances.
    pub fn forget_spread(&mut self) {
        for sums in self.recent.iter_mut().chain([&mut self.long]) {
            for column in [&mut sums.records, &mut sums.offered, &mut sums.useful] {
                let mean = column.iter().sum::<f64>() / column.len() as f64;
                column.fill(mean);
            }
        }
    }

    /// Whether the work itself has changed, so that older windows would only mislead.
    fn has_shifted(&self, recent: &Sums) -> bool {
        let cost_moved =
            recent.service_time(0.0).zip(self.long.service_time(0.0)).is_some_and(|(new, old)| {
                new.is_within(0.1)
                    && (new.likely - old.likely).0.abs() > 0.1 * old.likely.0 + 2.0 * new.error.0
            });
        let ((new_top, noise), (old_top, _)) = (recent.top_share(), self.long.top_share());
        cost_moved || new_top > 0.0 && (new_top - old_top).abs() > 0.2 * old_top + 4.0 * noise
    }

    pub fn service_time(&self) -> Option<ServiceTime> {
        let stall = match self.recent.front().filter(|_| self.recent.len() == 1) {
            Some(only) if only.held_back => {
                only.span.min(LONGEST_UNBOOKED) * only.instances().sqrt()
            }
            _ => self.stall,
        };
        self.long.service_time(stall)
    }

    pub fn busy(&self) -> Ratio {
        let recent = &self.lately;
        Ratio(if self.recent.iter().any(|it| it.total_records() < TRICKLE * it.instances()) {
            recent.busy(LONGEST_UNBOOKED).max(self.long.busy(LONGEST_UNBOOKED))
        } else if let Some(service) = self.service_time().filter(|_| recent.held_back) {
            // Its own busy time swings with its stalls, so this goes by what its records take.
            (recent.total_records() * service.likely.0 / recent.span / recent.instances()).min(1.0)
        } else {
            recent.busy(0.0)
        })
    }

    pub fn backpressured(&self) -> Ratio {
        let recent = &self.lately;
        Ratio((recent.backpressured / recent.span).clamp(0.0, 1.0))
    }

    /// Whether an instance worked flat out in the latest window, beyond doubt.
    pub fn is_flat_out(&self) -> bool {
        let Some(latest) = self.recent.back() else { return false };
        latest.flat_out().any(|instance| {
            let for_long = self.long.useful[instance] - LONGEST_UNBOOKED > 0.7 * self.long.span;
            latest.records[instance] >= FLOWING || for_long
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn second(records: f64, useful: f64) -> Sums {
        Sums {
            span: 1.0,
            records: vec![records],
            offered: vec![records],
            useful: vec![useful],
            ..Sums::default()
        }
    }

    #[test]
    fn an_idle_operator_whose_waits_are_booked_late_is_never_taken_for_busy() {
        let mut tally = Tally::default();
        for useful in [1.0, 1.0, 1.0, 1.0, -4.0].repeat(20) {
            tally.add(second(0.0, useful));
            assert!(!tally.is_flat_out() && tally.busy().0 < 0.01);
        }
    }

    #[test]
    fn the_estimate_tightens_with_time_and_follows_a_change_of_cost_within_three_windows() {
        let mut tally = Tally::default();
        tally.add(second(100.0, 0.2));
        assert!(!tally.service_time().unwrap().is_within(0.25));
        (0..60).for_each(|_| tally.add(second(100.0, 0.2)));
        assert!(tally.service_time().unwrap().is_within(0.02));
        (0..3).for_each(|_| tally.add(second(100.0, 0.8)));
        assert!((tally.service_time().unwrap().likely.0 - 0.008).abs() < 0.0005);
    }
}
