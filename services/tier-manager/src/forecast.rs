//! The traffic to expect of each replica. It is averaged over several spans, and each span is
//! trusted as far as filling the SSD by it would lately have served the traffic.

use proto_schemas::{BytesPerSec, Seconds, Time};
use serde::{Deserialize, Serialize};

use crate::usage::{Usage, Window, realign};

/// In seconds.
const SPANS: [f64; 6] = [90.0, 480.0, 1920.0, 7680.0, 86_400.0, 604_800.0];
/// How long a span's record counts, in seconds.
const RECORD_SPAN: f64 = 7200.0;
/// A span that served 1/30 less than the best has 1/e of its weight.
const STRICTNESS: f64 = 30.0;
/// Heat is expected to last this many times as long as it has been watched.
const STAYING_POWER: f64 = 10.0;

type PerSpan<T> = [T; SPANS.len()];

#[derive(Default, Serialize, Deserialize)]
pub struct Forecast {
    at: Time,
    /// These sums all fade. The seconds that were watched.
    watched: PerSpan<f64>,
    /// The bytes that an SSD filled by each span would have served.
    served: PerSpan<f64>,
    /// Each replica's bytes.
    traffic: Vec<(u64, PerSpan<f32>)>,
}

pub struct Outlook {
    pub heat: Vec<BytesPerSec>,
    /// For how long a move can count on that heat.
    pub horizon: Seconds,
}

impl Forecast {
    pub fn observe(&mut self, window: &Window, usages: &[Usage]) {
        realign(&mut self.traffic, usages.iter().map(|usage| usage.id));
        if window.length <= Seconds::ZERO {
            return;
        }
        let passed = (window.end - self.at).max(window.length).0;
        self.at = window.end;
        for (span, length) in SPANS.into_iter().enumerate() {
            self.served[span] *= (-passed / RECORD_SPAN).exp();
            self.served[span] += self.would_have_served(span, window, usages);
            let (kept, watched) = ((-passed / length).exp(), self.watched[span]);
            // A replica that could not be measured is taken to have gone on as it was.
            let as_it_was = if watched > 0.0 { window.length.0 / watched } else { 0.0 };
            for ((_, sums), usage) in self.traffic.iter_mut().zip(usages) {
                let sum = f64::from(sums[span]);
                let sum = sum * kept + usage.traffic.unwrap_or(sum * as_it_was).clamp(0.0, 1e30);
                sums[span] = if sum < 1e-3 { 0.0 } else { sum as f32 };
            }
            self.watched[span] = watched * kept + window.length.0;
        }
    }

    fn would_have_served(&self, span: usize, window: &Window, usages: &[Usage]) -> f64 {
        let used = self.traffic.iter().zip(usages).filter(|((_, sums), _)| sums[span] > 0.0);
        let mut densest: Vec<_> = used
            .map(|((_, sums), usage)| (sums[span] / usage.size.0.max(1) as f32, usage))
            .collect();
        // The bits of a positive float are in the order of its value.
        densest.sort_unstable_by_key(|(density, _)| std::cmp::Reverse(density.to_bits()));
        let (mut room, mut served) = (window.ssd.0, 0.0);
        for (_, usage) in densest {
            if let Some(left) = room.checked_sub(usage.size.0) {
                (room, served) = (left, served + usage.traffic.unwrap_or(0.0));
            }
        }
        served
    }

    pub fn outlook(&self) -> Option<Outlook> {
        if self.watched[0] <= 0.0 {
            return None;
        }
        let best = self.served.into_iter().fold(f64::MIN_POSITIVE, f64::max);
        let weights = self.served.map(|served| (STRICTNESS * (served / best - 1.0)).exp());
        let total: f64 = weights.iter().sum();
        let weighted = |of: &dyn Fn(usize) -> f64| {
            weights.iter().enumerate().map(|(span, weight)| weight * of(span)).sum::<f64>() / total
        };
        let heat = |(_, sums): &(u64, PerSpan<f32>)| {
            BytesPerSec(weighted(&|span| f64::from(sums[span]) / self.watched[span]))
        };
        Some(Outlook {
            heat: self.traffic.iter().map(heat).collect(),
            horizon: Seconds(STAYING_POWER * weighted(&|span| self.watched[span])),
        })
    }
}

#[cfg(test)]
mod tests {
    use proto_schemas::Bytes;

    use super::*;

    /// The heat of two replicas, of which the SSD holds one, after these minutes of traffic.
    fn heat_after(minutes: impl IntoIterator<Item = [Option<f64>; 2]>) -> Vec<f64> {
        let (mut forecast, mut end) = (Forecast::default(), Time::default());
        for traffic in minutes {
            end = end + Seconds(60.0);
            let usages = [0, 1].map(|at| Usage {
                id: at as u64,
                size: Bytes(1),
                traffic: traffic[at].map(|rate| rate * 60.0),
                accesses: 0.0,
                last_access: end,
            });
            forecast.observe(&Window { end, length: Seconds(60.0), ssd: Bytes(1) }, &usages);
        }
        forecast.outlook().unwrap().heat.iter().map(|heat| heat.0.round()).collect()
    }

    #[test]
    fn steady_traffic_is_its_own_forecast_even_through_windows_that_were_not_measured() {
        let minutes = [[Some(1000.0), Some(50.0)], [None, Some(50.0)]];
        assert_eq!(heat_after(minutes.repeat(5)), [1000.0, 50.0]);
    }

    #[test]
    fn where_heat_keeps_shifting_the_recent_past_is_trusted() {
        let spells = [[[Some(1000.0), Some(0.0)]; 30], [[Some(0.0), Some(1000.0)]; 30]].concat();
        let heat = heat_after(spells.into_iter().cycle().take(245));
        assert!(heat[0] > 900.0 && heat[1] < 100.0, "{heat:?}");
    }

    #[test]
    fn where_bursts_do_not_last_the_long_past_is_trusted() {
        let minute = |at: u32| [Some(1000.0), Some(if at % 10 == 9 { 4000.0 } else { 0.0 })];
        let heat = heat_after((0..240).map(minute));
        assert!(heat[0] > heat[1], "{heat:?}");
    }
}
