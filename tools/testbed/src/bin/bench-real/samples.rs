//! A diagnosis beside the truth of its moment, and the shares that are within tolerance.

use std::collections::BTreeMap;
use std::fmt::Write;

use proto_schemas::{Diagnosis, Seconds, Time};
use testbed::real::{Moment, Truth};

const TARGET: f64 = 0.95;
/// The window of the true arrival rate for a diagnosis that has none.
const USUAL_WINDOW: Seconds = Seconds(10.0);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Kafka,
    Flink,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Backfilling,
    Steady,
    Overloaded,
    CatchingUp,
}

const PHASES: [(Phase, &str); 4] = [
    (Phase::Backfilling, "backfilling"),
    (Phase::Steady, "steady"),
    (Phase::Overloaded, "overloaded"),
    (Phase::CatchingUp, "catching up"),
];

impl Evidence {
    fn name(self) -> &'static str {
        match self {
            Self::Kafka => "with --kafka",
            Self::Flink => "without",
        }
    }

    /// How far the lag, the backlog and the arrival rate may be from these true ones.
    fn tolerances(self, [lag, backlog, arrival]: [f64; 3]) -> [f64; 3] {
        let (share, seconds, arrival_share) = match self {
            Self::Kafka => (0.10, 2.0, 0.05),
            Self::Flink => (0.25, 5.0, 0.20),
        };
        [
            (share * lag).max(seconds),
            (share * backlog).max(seconds * arrival),
            arrival_share * arrival,
        ]
    }
}

pub struct Sample {
    release: &'static str,
    evidence: Evidence,
    job: String,
    phase: Phase,
    at: Time,
    elapsed: Seconds,
    window: Seconds,
    cause: String,
    /// The lag, the backlog and the arrival rate.
    reported: [Option<f64>; 3],
    truth: [f64; 3],
}

impl Sample {
    /// `None` if the truth does not reach to the diagnosis.
    pub fn new(
        release: &'static str,
        evidence: Evidence,
        diagnosis: &Diagnosis,
        truth: &Truth,
        starts: Time,
        phase: impl Fn(&Moment) -> Phase,
    ) -> Option<Self> {
        let (at, load) = (diagnosis.at, diagnosis.load.as_ref());
        let window = load.map_or(USUAL_WINDOW, |it| it.window);
        let moment = truth.at(at)?;
        Some(Self {
            release,
            evidence,
            job: diagnosis.target.name.clone(),
            phase: phase(&moment),
            at,
            elapsed: at - starts,
            window,
            cause: wording::label(&diagnosis.cause).into(),
            reported: load.map_or([None; 3], |it| {
                [it.lag.map(|lag| lag.0), it.backlog.map(|count| count as f64), Some(it.arrival.0)]
            }),
            truth: [moment.lag.0, moment.backlog as f64, truth.arrival(at, window)?.0],
        })
    }

    fn hits(&self) -> [bool; 3] {
        hits(self.evidence, self.reported, self.truth)
    }
}

fn hits(evidence: Evidence, reported: [Option<f64>; 3], truth: [f64; 3]) -> [bool; 3] {
    let tolerances = evidence.tolerances(truth);
    std::array::from_fn(|at| {
        reported[at].is_some_and(|it| (it - truth[at]).abs() <= tolerances[at])
    })
}

fn shares(samples: &[&Sample]) -> [f64; 3] {
    let share =
        |at: usize| samples.iter().filter(|it| it.hits()[at]).count() as f64 / samples.len() as f64;
    std::array::from_fn(share)
}

fn cell(samples: &[&Sample]) -> String {
    let [lag, backlog, arrival] = shares(samples).map(|it| (100.0 * it).floor());
    if samples.is_empty() {
        "none".into()
    } else {
        format!("{lag}, {backlog}, {arrival} ({})", samples.len())
    }
}

/// A Markdown table of one release's samples.
pub fn report(samples: &[Sample]) -> String {
    let mut text = format!(
        "\nPercent of samples within tolerance for lag, backlog and arrival rate, and (their number). \
         The target is {:.0}.\n\n| Flink | Evidence | Job | {} | all | Met |\n|{}\n",
        100.0 * TARGET,
        PHASES.map(|(_, name)| name).join(" | "),
        "---|".repeat(PHASES.len() + 5)
    );
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for it in samples {
        rows.entry((it.release, it.evidence, false, it.job.as_str())).or_default().push(it);
        rows.entry((it.release, it.evidence, true, "all")).or_default().push(it);
        if it.reported.iter().any(Option::is_some) {
            rows.entry((it.release, it.evidence, true, "all with figures")).or_default().push(it);
        }
    }
    for ((release, evidence, _, job), row) in rows {
        let phases = PHASES.map(|(phase, _)| {
            cell(&Vec::from_iter(row.iter().copied().filter(|it| it.phase == phase)))
        });
        let met = if shares(&row).iter().all(|it| *it >= TARGET) { "yes" } else { "no" };
        let (evidence, phases, all) = (evidence.name(), phases.join(" | "), cell(&row));
        let _ = writeln!(text, "| {release} | {evidence} | {job} | {phases} | {all} | {met} |");
    }
    text
}

pub fn csv(samples: &[Sample]) -> String {
    let mut text = "flink,evidence,job,phase,at,elapsed,window,cause,lag,true_lag,lag_ok,\
                    backlog,true_backlog,backlog_ok,arrival,true_arrival,arrival_ok\n"
        .to_owned();
    for it in samples {
        let figures = [0, 1, 2].map(|at| {
            let reported = it.reported[at].map(|it| format!("{it:.1}")).unwrap_or_default();
            format!("{reported},{:.1},{}", it.truth[at], it.hits()[at])
        });
        let Sample { release, job, cause, .. } = it;
        let _ = writeln!(
            text,
            "{release},{},{job},{},{},{:.1},{:.1},{cause},{}",
            it.evidence.name(),
            PHASES[it.phase as usize].1,
            it.at.0,
            it.elapsed.0,
            it.window.0,
            figures.join(",")
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_within_a_share_or_some_seconds_of_the_truth_and_a_missing_one_is_not() {
        let small = [1.0, 100.0, 500.0];
        assert_eq!(hits(Evidence::Kafka, [2.9, 1_099.0, 524.0].map(Some), small), [true; 3]);
        assert_eq!(hits(Evidence::Kafka, [3.1, 1_101.0, 526.0].map(Some), small), [false; 3]);
        let large = [200.0, 40_000.0, 500.0];
        assert_eq!(hits(Evidence::Flink, [151.0, 30_001.0, 401.0].map(Some), large), [true; 3]);
        assert_eq!(hits(Evidence::Flink, [149.0, 29_999.0, 399.0].map(Some), large), [false; 3]);
        assert_eq!(hits(Evidence::Flink, [None; 3], [0.0; 3]), [false; 3]);
    }
}
