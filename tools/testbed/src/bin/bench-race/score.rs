//! From the runs of each pair to the verdict of the race.

use std::fmt::Write;

use testbed::Audit;
use testbed::chart::{Chart, Panel};

use crate::pairs::Pair;

const NAMES: [&str; 3] = ["Tidegate", "Peer, tuned", "Peer, fastest"];
const MEASURES: [&str; 3] = ["Slot-seconds", "Rescales", "Seconds over"];
const GOALS: [f64; 3] = [0.75, 0.5, 0.5];
/// Added before dividing, since the last two can be nil.
const OFFSETS: [f64; 3] = [0.0, 1.0, 1.0];

pub struct Outcome {
    name: &'static str,
    objective: f64,
    /// For each contender, the measures of each run.
    runs: [Vec<[f64; 3]>; 3],
}

impl Outcome {
    pub fn new(pair: &Pair) -> Self {
        Self { name: pair.name, objective: pair.objective, runs: Default::default() }
    }

    /// One audit for each contender.
    pub fn add(&mut self, audits: &[Audit]) {
        for (runs, audit) in self.runs.iter_mut().zip(audits) {
            runs.push([audit.slot_seconds, audit.restarts.into(), audit.seconds_over]);
        }
    }

    /// As if that run had been the only one.
    fn only(&self, run: usize) -> Option<Self> {
        let [own, tuned, fastest] = self.runs.each_ref().map(|runs| runs.get(run).copied());
        Some(Self { runs: [own?, tuned?, fastest?].map(|it| vec![it]), ..*self })
    }

    fn means(&self, contender: usize) -> [f64; 3] {
        let runs = &self.runs[contender];
        std::array::from_fn(|measure| {
            runs.iter().map(|it| it[measure]).sum::<f64>() / runs.len() as f64
        })
    }

    /// The one with the least time over the objective, and then the fewest slot-seconds.
    fn best_peer(&self) -> usize {
        let rank = |contender| (self.means(contender)[2], self.means(contender)[0]);
        if rank(1) < rank(2) { 1 } else { 2 }
    }

    /// Of Tidegate's means to the best peer's.
    fn ratios(&self) -> [f64; 3] {
        let (own, peer) = (self.means(0), self.means(self.best_peer()));
        std::array::from_fn(|at| (own[at] + OFFSETS[at]) / (peer[at] + OFFSETS[at]))
    }
}

fn geometric_means(outcomes: &[Outcome]) -> [f64; 3] {
    let mean = |at: usize| {
        outcomes.iter().map(|it| it.ratios()[at].ln()).sum::<f64>() / outcomes.len() as f64
    };
    std::array::from_fn(|at| mean(at).exp())
}

/// A Markdown table with a figure for each run, and the verdict.
pub fn report(outcomes: &[Outcome]) -> String {
    let mut text =
        format!("\n| Pair | Contender | {} |\n|---|---|---|---|---|\n", MEASURES.join(" | "));
    for outcome in outcomes {
        for (contender, runs) in outcome.runs.iter().enumerate() {
            let pair = if contender == 0 {
                format!("`{}`, {} s", outcome.name, outcome.objective)
            } else {
                String::new()
            };
            let best = if contender == outcome.best_peer() { " (best)" } else { "" };
            let cells = [0, 1, 2].map(|at| {
                Vec::from_iter(runs.iter().map(|it| format!("{:.0}", it[at]))).join(", ")
            });
            let _ =
                writeln!(text, "| {pair} | {}{best} | {} |", NAMES[contender], cells.join(" | "));
        }
    }
    for ((measure, ratio), goal) in MEASURES.iter().zip(geometric_means(outcomes)).zip(GOALS) {
        let _ = write!(text, "\n{measure}: {ratio:.2} of the best peer's; the goal is {goal}.");
    }
    let alone = |run| Option::<Vec<_>>::from_iter(outcomes.iter().map(|it| it.only(run)));
    for (run, outcomes) in (0..outcomes[0].runs[0].len()).map_while(alone).enumerate() {
        let _ = write!(text, "\nRun {} alone: {:.2?}", run + 1, geometric_means(&outcomes));
    }
    let lost =
        outcomes.iter().filter(|it| it.ratios().iter().filter(|ratio| **ratio > 1.0).count() >= 2);
    text + &format!(
        "\nWorse on two of the three: {:?}; the goal is none.\n",
        Vec::from_iter(lost.map(|it| it.name))
    )
}

pub fn chart(outcomes: &[Outcome]) -> Chart {
    let rows = outcomes.iter().map(|it| (it.name.into(), it.ratios()));
    Chart {
        title: "Tidegate as a multiple of the peer's best configuration. Shorter is better. \
                Solid: the peer. Dashed: the goal for the mean.",
        panels: [0, 1, 2].map(|at| Panel {
            name: MEASURES[at],
            mark: 1.0,
            goal: Some(GOALS[at]),
            decimals: 2,
        }),
        rows: rows.chain([("geometric mean".into(), geometric_means(outcomes))]).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outcome(runs: [[f64; 3]; 3]) -> Outcome {
        Outcome { name: "pair", objective: 1.0, runs: runs.map(|it| vec![it]) }
    }

    #[test]
    fn the_peer_to_beat_is_the_least_late_and_then_the_cheapest() {
        let own = [100.0, 1.0, 0.0];
        let by_lateness = outcome([own, [400.0, 3.0, 1.0], [200.0, 1.0, 3.0]]);
        let by_slots = outcome([own, [400.0, 3.0, 0.0], [100.0, 0.0, 0.0]]);
        assert_eq!([by_lateness.ratios(), by_slots.ratios()], [[0.25, 0.5, 0.5], [1.0, 2.0, 1.0]]);
        assert!((geometric_means(&[by_lateness, by_slots])[0] - 0.5).abs() < 1e-12);
    }
}
