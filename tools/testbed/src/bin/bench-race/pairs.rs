//! The loads and the jobs of the race, with their objectives.

use std::f64::consts::TAU;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// Each load begins with this many seconds at its first rate, which fill the peer's windows and are
/// not scored.
pub const LEAD_IN: u32 = 45;
const LOW: f64 = 50.0;
const HIGH: f64 = 250.0;
/// The service times of `enrich` and `count`, in milliseconds. The high rate keeps 8 slots busy.
const USUAL_WORK: (f64, f64) = (32.0, 16.0);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Linear,
    Join,
    Sql,
}

pub struct Pair {
    pub name: &'static str,
    pub kind: Kind,
    /// In seconds.
    pub objective: f64,
    /// Each has a rate at its start, one at its end, and its seconds.
    phases: Vec<(f64, f64, u32)>,
    work: (f64, f64),
    more: &'static [(&'static str, &'static str)],
}

/// `day` has a rate for each half hour. Without it, its two pairs are left out.
pub fn all(day: Option<&[f64]>) -> Vec<Pair> {
    let pair = |name, kind, objective, phases| Pair {
        name,
        kind,
        objective,
        phases,
        work: USUAL_WORK,
        more: &[],
    };
    let step = |from| vec![(HIGH, HIGH, 165), (from, from, 165)];
    let after = |first: f64, rest: Vec<_>| [vec![(first, first, LEAD_IN)], rest].concat();
    let ramp = vec![(LOW, HIGH, 135), (HIGH, HIGH, 60), (HIGH, LOW, 135)];
    let bursts = [(225.0, 225.0, 5), (75.0, 75.0, 50)].repeat(6);
    let heavy = &[("state-mb", "11")];
    let mut pairs = vec![
        pair("step", Kind::Linear, 5.0, after(LOW, step(LOW))),
        pair("bursts", Kind::Linear, 10.0, after(75.0, bursts)),
        Pair {
            work: (8.0, 16.0),
            more: &[("hot-share", "0.15")],
            ..pair("hot-key", Kind::Linear, 10.0, after(LOW, step(LOW)))
        },
        Pair { more: &[("join-ms", "8")], ..pair("join-ramp", Kind::Join, 10.0, after(LOW, ramp)) },
        pair("sql-sine", Kind::Sql, 10.0, after(LOW, noisy_sine())),
        Pair { more: heavy, ..pair("state-step", Kind::Linear, 30.0, after(LOW, step(LOW))) },
    ];
    if let Some(day) = day {
        let scale = HIGH / day.iter().copied().fold(0.0, f64::max);
        let phases = day.windows(2).map(|it| (it[0] * scale, it[1] * scale, 7));
        let phases = after(day[0] * scale, phases.collect());
        pairs.push(pair("taxi", Kind::Linear, 10.0, phases.clone()));
        pairs.push(Pair { more: heavy, ..pair("state-taxi", Kind::Linear, 30.0, phases) });
    }
    pairs
}

/// Three periods between the low and the high rate, with up to 15% of noise every 2 s.
fn noisy_sine() -> Vec<(f64, f64, u32)> {
    let mut random = StdRng::seed_from_u64(1);
    let phase = |step: u32| {
        let rise = (1.0 - (TAU * f64::from(step) / 55.0).cos()) / 2.0;
        let rate = (LOW + (HIGH - LOW) * rise) * random.random_range(0.85..1.15);
        (rate, rate, 2)
    };
    (0..165).map(phase).collect()
}

impl Pair {
    pub fn schedule(&self) -> String {
        let phases =
            self.phases.iter().map(|(from, to, seconds)| format!("{from:.0}-{to:.0}:{seconds}"));
        Vec::from_iter(phases).join(",")
    }

    pub fn seconds(&self) -> u32 {
        self.phases.iter().map(|(.., seconds)| seconds).sum()
    }

    /// The job starts at most 70% busy, and with one sink, or the peer would trim that as the scoring begins.
    pub fn options(&self) -> Vec<(&'static str, String)> {
        let (enrich_ms, count_ms) = self.work;
        let [enrich, count] =
            [enrich_ms, count_ms].map(|ms| (self.phases[0].0 * ms / 700.0).ceil());
        let source = if self.kind == Kind::Sql { enrich } else { 1.0 };
        let options = [
            ("parallelism", format!("{source},{enrich},{count},1")),
            ("enrich-ms", enrich_ms.to_string()),
            ("count-ms", count_ms.to_string()),
        ];
        options
            .into_iter()
            .chain(self.more.iter().map(|(name, it)| (*name, it.to_string())))
            .collect()
    }
}
