//! One broker's SSD, filled round by round from a record of accesses. It starts empty, and a move
//! takes effect in the next round.

mod accesses;

use accesses::Access;
pub use accesses::Accesses;
use anyhow::{Result, ensure};
use config::RankingKind;
use proto_schemas::{Bytes, Seconds, Tier, Time};
use serde::Serialize;
use tier_manager::{Claim, Item, Pricing, Ranking, Room, Usage, Window, place};

/// Of partitions times rounds.
const MOST_WORK: f64 = 1e8;
const SSD: usize = 0;
const HDD: usize = 1;

/// `None` is the oracle.
pub const POLICIES: [(&str, Option<RankingKind>); 6] = [
    ("default", Some(RankingKind::Default)),
    ("lfu-lru", Some(RankingKind::LfuLru)),
    ("lru", Some(RankingKind::Lru)),
    ("lfu", Some(RankingKind::Lfu)),
    ("static", Some(RankingKind::Static)),
    ("oracle", None),
];

pub struct Disks<'a> {
    accesses: &'a Accesses,
    round: Seconds,
    size: Bytes,
    /// How many partitions the SSD holds.
    places: usize,
    pub rounds: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub ssd_traffic_share: f64,
    /// In either direction.
    pub moves: u64,
}

impl<'a> Disks<'a> {
    pub fn new(
        accesses: &'a Accesses,
        ssd_share: f64,
        round: Seconds,
        size: Bytes,
    ) -> Result<Self> {
        let partitions = accesses.partitions;
        ensure!((0.0..=1.0).contains(&ssd_share), "--ssd-share must be from 0 to 1");
        ensure!(round >= Seconds(1.0), "--round must be at least 1s");
        ensure!(size.float() * partitions as f64 <= 1e15, "the partitions add up to over 1 PB");
        let rounds = (accesses.rows.last().map_or(0.0, |row| row.time) / round.0).floor() + 1.0;
        ensure!(
            rounds * partitions.max(10) as f64 <= MOST_WORK,
            "{rounds} rounds of {partitions} partitions are over the limit of 100 million; use a longer --round"
        );
        let places = (ssd_share * partitions as f64 + 1e-9) as usize;
        Ok(Self { accesses, round, size, places, rounds: rounds as usize })
    }

    /// `tick` is called after each round.
    pub fn run(&self, policy: Option<RankingKind>, tick: impl Fn()) -> Score {
        let item = Item {
            dir: HDD,
            size: self.size,
            arrives: Ok(self.size),
            claim: Claim::None,
            merit: 0.0,
        };
        let mut items = vec![item; self.accesses.partitions];
        let (mut ranking, mut score) = (Ranking::default(), Score::default());
        let mut served_bytes = 0.0;
        let mut unread = &self.accesses.rows[..];
        for round in 1..=self.rounds {
            let end = self.round * round as f64;
            let rows;
            (rows, unread) = unread.split_at(unread.partition_point(|row| row.time < end.0));
            let usages = self.usages(rows);
            if policy.is_none() && round > 1 {
                // The oracle ranks by the traffic of the round that is about to be served.
                let coming = usages.iter().map(|usage| usage.traffic.unwrap_or(0.0));
                score.moves += self.refill(&mut items, coming, Pricing::Rank);
            }
            let served = rows.iter().filter(|row| items[row.partition].dir == SSD);
            served_bytes += served.map(|row| row.bytes).sum::<f64>();
            if let Some(kind) = policy.filter(|_| round < self.rounds) {
                let ssd = Bytes(self.size.0 * self.places as u64);
                let window = Window { end: Time::default() + end, length: self.round, ssd };
                let ranks = ranking.rank(kind, &window, &usages);
                score.moves += self.refill(&mut items, ranks.merits, ranks.pricing);
            }
            tick();
        }
        score.ssd_traffic_share =
            served_bytes / self.accesses.rows.iter().map(|row| row.bytes).sum::<f64>();
        score
    }

    fn usages(&self, rows: &[Access]) -> Vec<Usage> {
        let idle = |id| Usage {
            id,
            size: self.size,
            traffic: Some(0.0),
            accesses: 0.0,
            last_access: Time::default(),
        };
        let mut usages: Vec<_> = (0..self.accesses.partitions as u64).map(idle).collect();
        for row in rows {
            let usage = &mut usages[row.partition];
            usage.traffic = usage.traffic.map(|bytes| bytes + row.bytes);
            usage.accesses += 1.0;
            usage.last_access = Time::default() + Seconds(row.time);
        }
        usages
    }

    fn rooms(&self, items: &[Item]) -> [Room; 2] {
        let vacant = self.places - items.iter().filter(|item| item.dir == SSD).count();
        [(Tier::Ssd, vacant as f64 * self.size.float()), (Tier::Hdd, f64::INFINITY)]
            .map(|(tier, free)| Room { tier, free, excess: 0.0 })
    }

    /// Makes the moves that these merits call for, and returns how many.
    fn refill(
        &self,
        items: &mut [Item],
        merits: impl IntoIterator<Item = f64>,
        pricing: Pricing,
    ) -> u64 {
        items.iter_mut().zip(merits).for_each(|(item, merit)| item.merit = merit);
        let steps = place(items, &self.rooms(items), pricing).steps;
        steps.iter().for_each(|step| items[step.item].dir = step.to);
        steps.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_scores_as_worked_by_hand() {
        // The SSD holds one of two partitions. Each round has 100 MB in all.
        let rounds =
            [[("a", 60.0), ("a", 40.0)], [("a", 10.0), ("b", 90.0)], [("a", 20.0), ("b", 80.0)]];
        let rows = rounds.iter().enumerate().flat_map(|(round, rows)| {
            rows.iter()
                .zip([0.0, 1.0])
                .map(move |(row, at)| (60.0 * round as f64 + at, row.0, row.1 * 1e6))
        });
        let accesses = Accesses::new(rows.collect()).unwrap();
        let disks = Disks::new(&accesses, 0.5, Seconds(60.0), Bytes(1 << 20)).unwrap();
        let scores =
            [Some(RankingKind::Lru), Some(RankingKind::Lfu), Some(RankingKind::Static), None]
                .map(|policy| disks.run(policy, || ()))
                .map(|score| ((score.ssd_traffic_share * 300.0).round(), score.moves));
        assert_eq!(scores, [(90.0, 3), (30.0, 1), (30.0, 1), (170.0, 1)]);
    }
}
