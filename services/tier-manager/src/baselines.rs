//! The published `lfu-lru` ranking, and the plain `lru`, `lfu` and `static`.

use std::cmp::Reverse;

use config::RankingKind;
use proto_schemas::Time;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Serialize};

use crate::place::Merit;
use crate::usage::{Usage, Window, realign};

const INITIAL: u8 = 5;
const LOG_FACTOR: f64 = 10.0;
const DECAY_MILLIS: i64 = 60_000;

#[derive(Default, Serialize, Deserialize)]
pub struct Counters(Vec<(u64, Counter)>);

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Counter {
    /// Logarithmic, and fading.
    count: u8,
    accesses: f64,
    /// These three are milliseconds since 1970.
    first: i64,
    last: i64,
    decayed: i64,
}

impl Counter {
    fn decay(&mut self, now: Time) {
        let periods = (now.millis() - self.decayed).max(0) / DECAY_MILLIS;
        self.count = self.count.saturating_sub(periods.try_into().unwrap_or(u8::MAX));
        self.decayed += periods * DECAY_MILLIS;
    }

    /// `draw` is uniform from 0 to 1. One draw stands for all the accesses up to the next that counts.
    fn raise(&mut self, mut accesses: f64, mut draw: impl FnMut() -> f64) {
        while self.count < u8::MAX {
            let chance = 1.0 / (f64::from(self.count.saturating_sub(INITIAL)) * LOG_FACTOR + 1.0);
            accesses -= ((1.0 - draw()).ln() / (1.0 - chance).ln()).floor() + 1.0;
            if accesses < 0.0 {
                return;
            }
            self.count += 1;
        }
    }
}

impl Counters {
    pub fn observe(&mut self, window: &Window, usages: &[Usage]) {
        realign(&mut self.0, usages.iter().map(|usage| usage.id));
        let mut random = SmallRng::seed_from_u64(window.end.millis() as u64);
        for ((_, counter), usage) in self.0.iter_mut().zip(usages) {
            counter.decay(window.end);
            if usage.accesses > 0.0 {
                if counter.accesses == 0.0 {
                    (counter.count, counter.first) = (INITIAL, usage.last_access.millis());
                }
                counter.raise(usage.accesses, || random.random());
                counter.accesses += usage.accesses;
                counter.last = usage.last_access.millis();
            }
        }
    }

    /// Higher is better, equals tie, and a replica that was never used has 0.
    pub fn merits(&self, kind: RankingKind) -> Vec<Merit> {
        // Later than any time in milliseconds.
        const LATE: f64 = 1e15;
        let mut counts: Vec<_> = self.0.iter().map(|(_, counter)| Reverse(counter.count)).collect();
        counts.sort_unstable();
        // Counts that tie across the middle all go with the lower half.
        let middle = counts.get(counts.len() / 2).map_or(0, |count| count.0);
        let merit = |it: &Counter| match kind {
            _ if it.accesses == 0.0 => 0.0,
            RankingKind::Lfu => it.accesses,
            RankingKind::Static => LATE - it.first as f64,
            RankingKind::LfuLru if it.count > middle => LATE + f64::from(it.count),
            _ => 1.0 + it.last as f64,
        };
        self.0.iter().map(|(_, counter)| merit(counter)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_counter_climbs_ever_more_slowly_and_stops_at_255() {
        // At the median draw, the steps from 5, 6 and 7 take 1, 8 and 15 accesses.
        let after = [1.0, 8.0, 9.0, 23.0, 24.0, 1e9].map(|accesses| {
            let mut counter = Counter { count: INITIAL, ..Counter::default() };
            counter.raise(accesses, || 0.5);
            counter.count
        });
        assert_eq!(after, [6, 6, 7, 7, 8, 255]);
    }

    #[test]
    fn the_counter_loses_one_for_each_whole_minute() {
        let mut counter = Counter { count: 5, ..Counter::default() };
        let after = [150, 179, 180, 3600].map(|second| {
            counter.decay(Time::from_millis(second * 1000));
            counter.count
        });
        assert_eq!(after, [3, 3, 2, 0]);
    }

    #[test]
    fn each_baseline_orders_four_partitions_its_own_way() {
        // The count, the accesses, and the first and last use of a, b, c and d.
        let counters = [(9, 70.0, 4, 10), (8, 90.0, 3, 20), (2, 80.0, 1, 30), (1, 5.0, 2, 40)].map(
            |(count, accesses, first, last)| {
                (0, Counter { count, accesses, first, last, decayed: 0 })
            },
        );
        let order = |kind| {
            let mut named: Vec<_> =
                "abcd".chars().zip(Counters(counters.into()).merits(kind)).collect();
            named.sort_by(|a, b| b.1.total_cmp(&a.1));
            named.into_iter().map(|it| it.0).collect::<String>()
        };
        use RankingKind::{Lfu, LfuLru, Lru, Static};
        assert_eq!([LfuLru, Lru, Lfu, Static].map(order), ["abdc", "dcba", "bcad", "cdba"]);
    }
}
