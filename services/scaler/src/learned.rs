//! What the scaler knows of a job beyond its latest diagnosis.

use config::Policy;
use dataflow::Graph;
use proto_schemas::{
    Advice, ComparedPlan, Diagnosis, Job, Load, NoChange, Planner, Ratio, RecordsPerSec, Rescale,
    Seconds, Time,
};
use serde::{Deserialize, Serialize};

use crate::curve::Curve;
use crate::history::{BUCKET, History};
use crate::level::Samples;
use crate::peaks::Peaks;
use crate::restart::Restarts;

/// In polling periods.
const REVIEW_EVERY: f64 = 3.0;
/// A comparison holds for this share of the time that the load had been unchanged, up to half a
/// bucket of the history. The futures move no faster than that.
const COMPARISON_HOLDS: f64 = 0.1;
/// In objectives. A burst that is shorter than this is partly absorbed by the backlog.
const SUSTAINED_OVER: f64 = 2.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Learned {
    pub(crate) shape: u64,
    pub(crate) seen_to: Time,
    pub(crate) measured_to: Time,
    /// The run id, incarnation and parallelism last measured.
    pub(crate) identity: Option<(String, u32, Vec<u32>)>,
    pub(crate) operators: Vec<OfOperator>,
    pub(crate) samples: Samples,
    /// Of the records that each edge carries for one into its sender. A window makes them swing.
    #[serde(default)]
    pub(crate) selectivity: Samples,
    /// Present while a source without a backlog metric is held back.
    #[serde(default)]
    pub(crate) held_back: Option<HeldBack>,
    /// Of the whole job's sustained arrival rate.
    #[serde(default)]
    pub(crate) peaks: Peaks,
    /// Of its rate in single windows.
    #[serde(default)]
    pub(crate) bursts: Peaks,
    #[serde(default)]
    pub(crate) history: History,
    pub(crate) restarts: Restarts,
    /// Each is the start of an unbroken spell of measurements at the present size.
    pub(crate) calm_since: Option<Time>,
    pub(crate) tight_since: Option<Time>,
    pub(crate) overloaded_since: Option<Time>,
    /// The proposal that is out.
    pub(crate) standing: Option<Rescale>,
    /// When the job was last found to have the right size, if that was the last verdict.
    pub(crate) content_at: Option<Time>,
    /// Since when the load has neither fallen clearly nor overloaded the job, and its level then.
    #[serde(skip)]
    pub(crate) unchanged: Option<(Time, RecordsPerSec)>,
    #[serde(skip)]
    pub(crate) compared: Option<Compared>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct HeldBack {
    pub since: Time,
    /// Until then the job may only be reading what piled up before its last restart.
    pub explained_until: Time,
}

/// The latest comparison of plans, if it found that the job should stay as it is.
#[derive(Clone)]
pub(crate) struct Compared {
    at: Time,
    pub reason: NoChange,
    pub plans: Vec<ComparedPlan>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct OfOperator {
    pub curve: Curve,
    /// In records per second.
    pub demand: Peaks,
    /// In instances.
    pub busy: Peaks,
}

impl Learned {
    pub(crate) fn is_news(&self, diagnosis: &Diagnosis) -> bool {
        diagnosis.at > self.seen_to
    }

    pub(crate) fn describes(&self, job: &Job) -> bool {
        self.shape == job.shape() && self.operators.len() == job.operators.len()
    }

    /// Only a job that had the right size is left unexamined between triggers.
    pub(crate) fn is_review_due(&self, diagnosis: &Diagnosis) -> bool {
        diagnosis.triggers.contains(&Planner::Scaler)
            || diagnosis.load.is_none()
            || self.content_at.is_none_or(|at| diagnosis.at - at >= diagnosis.period * REVIEW_EVERY)
    }

    pub(crate) fn sustained(&self, policy: &Policy, window: Seconds) -> RecordsPerSec {
        self.samples.mean_over(policy.lag_objective * SUSTAINED_OVER, window).into_iter().sum()
    }

    /// The level of each edge's selectivity, which is a mean over whole cycles if it swings.
    pub(crate) fn selectivity_of(&self, load: &Load) -> Vec<Option<Ratio>> {
        let level = self.selectivity.level().rates;
        let steady = |(at, now): (usize, &Option<Ratio>)| {
            now.map(|now| level.get(at).map_or(now, |it| Ratio(it.0)))
        };
        load.selectivity.iter().enumerate().map(steady).collect()
    }

    /// Whether its last restart still explains why a source without a backlog metric is held back.
    pub(crate) fn is_draining(&self, now: Time) -> bool {
        self.held_back.is_some_and(|it| now < it.explained_until)
    }

    pub(crate) fn comparison_that_holds(&self, now: Time) -> Option<&Compared> {
        let (last, (since, _)) = (self.compared.as_ref()?, self.unchanged?);
        // With analogs, most of each future moves only from one bucket to the next.
        let least = if self.history.has_analogs() { BUCKET / 5.0 } else { Seconds::ZERO };
        let holds_for = ((last.at - since) * COMPARISON_HOLDS).max(least).min(BUCKET / 2.0);
        (self.calm_since.is_some_and(|calm| calm <= last.at) && now - last.at < holds_for)
            .then_some(last)
    }

    pub(crate) fn reviewed(
        &mut self,
        diagnosis: &Diagnosis,
        advice: &Advice,
        plans: &[ComparedPlan],
    ) {
        if self.comparison_that_holds(diagnosis.at).is_none() {
            self.compared = match advice {
                Advice::NoChange(reason) if !reason.is_undecided() && !plans.is_empty() => {
                    Some(Compared { at: diagnosis.at, reason: reason.clone(), plans: plans.into() })
                }
                _ => None,
            };
        }
        self.content_at =
            (*advice == Advice::NoChange(NoChange::RightSize)).then_some(diagnosis.at);
        match advice {
            Advice::Propose(proposal) => self.standing = Some(proposal.rescale.clone()),
            Advice::NoChange(hold) if hold.is_undecided() => {}
            Advice::NoChange(_) => self.standing = None,
        }
    }
}

/// The diagnosis's graph and load, if it has them and they agree.
pub(crate) fn measured(diagnosis: &Diagnosis) -> Option<(Graph<'_>, &Load)> {
    let load = diagnosis
        .load
        .as_ref()
        .filter(|load| load.operators.len() == diagnosis.job.operators.len())?;
    Some((Graph::new(&diagnosis.job)?, load))
}
