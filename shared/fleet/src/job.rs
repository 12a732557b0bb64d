//! What is known of one job now.

use std::fmt::{Display, Formatter};

use proto_schemas::{
    Advice, Blocked, Cause, Change, ComparedPlan, Diagnosis, Forecast, Gap, Load, NoChange, Pause,
    PlaceAdvice, Rationale, Record, Rescale, SkewAdvice, Target, Time,
};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Recipe;
use wording::Wording;

pub struct JobView {
    pub target: Target,
    /// The state that the job ended in.
    pub ended: Option<String>,
    /// The diagnosis is too old to describe the job now.
    pub stale: bool,
    /// Present while its cluster cannot be read.
    pub unreachable: Option<Unreachable>,
    pub diagnosis: Option<Diagnosis>,
    pub advice: Option<Advice>,
    /// Those that the scaler compared to reach it.
    pub plans: Vec<ComparedPlan>,
    pub forecast: Option<Forecast>,
    pub skew: Vec<SkewAdvice>,
    /// Present on Storm.
    pub placement: Option<PlaceAdvice>,
    pub record: Record,
}

#[derive(Serialize)]
pub struct Unreachable {
    pub since: Time,
    pub error: String,
}

impl Display for Unreachable {
    fn fmt(&self, f: &mut Formatter) -> std::fmt::Result {
        write!(
            f,
            "Its cluster has not been read since {}: {}. Check the JobManager, and the network and \
             login between it and Tidegate. Nothing is known of the job, and nothing is changed.",
            self.since, self.error
        )
    }
}

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Late,
    AtRisk,
    Unknown,
    Fine,
    Ended,
}

impl JobView {
    pub fn fresh(&self) -> Option<&Diagnosis> {
        self.diagnosis.as_ref().filter(|_| !self.stale)
    }

    pub fn load(&self) -> Option<&Load> {
        self.fresh()?.load.as_ref()
    }

    pub fn slots(&self) -> Option<u32> {
        self.fresh().map(|it| it.job.slots()).filter(|slots| *slots > 0)
    }

    pub fn state(&self) -> &str {
        let otherwise = match (&self.unreachable, self.stale) {
            (Some(_), _) => "unreachable",
            (None, true) => "stale",
            (None, false) => "not enough data",
        };
        self.ended
            .as_deref()
            .or(self.fresh().map(|it| wording::label(&it.cause)))
            .unwrap_or(otherwise)
    }

    pub fn health(&self) -> Health {
        let Some(diagnosis) = self.fresh() else {
            return if self.ended.is_some() { Health::Ended } else { Health::Unknown };
        };
        let lag = self.load().and_then(|load| load.lag);
        match diagnosis.cause {
            _ if lag.is_some_and(|lag| lag > diagnosis.objective) => Health::Late,
            Cause::Healthy | Cause::SpareCapacity { .. } => Health::Fine,
            Cause::NotEnoughData { gap: Gap::CrashLoop { .. } } => Health::AtRisk,
            Cause::NotEnoughData { .. } | Cause::LagUnknown { .. } => Health::Unknown,
            _ => Health::AtRisk,
        }
    }

    /// The pace at which the job is measured, if its engine is slow.
    pub fn slow_pace(&self) -> Option<String> {
        let diagnosis = self.fresh()?;
        Some(format!(
            "Its JobManager takes {} to reply, so it is measured every {}.",
            diagnosis.job.slow_replies?, diagnosis.period
        ))
    }

    /// How to make the planned rescale by hand. There is none for one that could harm the job.
    pub fn recipe(&self) -> Option<Recipe> {
        let (job, (rescale, ..)) = (&self.diagnosis.as_ref()?.job, self.plan()?);
        let was_harmed =
            rescale.changed().any(|it| self.record.harmed_by_rescale.contains(&it.name));
        Recipe::of(job, rescale).filter(|_| !was_harmed)
    }

    /// The rescale that is under way or advised, with its freshest rationale and its change.
    pub fn plan(&self) -> Option<(&Rescale, Option<&Rationale>, Option<&Change>)> {
        let open = self.record.open.as_ref().and_then(|open| Some((open, open.action.rescale()?)));
        match (open, &self.advice) {
            (Some((open, rescale)), Some(Advice::Propose(proposal)))
                if proposal.rescale == *rescale && open.stage.is_pending() =>
            {
                Some((rescale, Some(&proposal.rationale), Some(open)))
            }
            (Some((open, rescale)), _) => Some((rescale, open.origin.rationale(), Some(open))),
            (None, Some(Advice::Propose(proposal))) => {
                Some((&proposal.rescale, Some(&proposal.rationale), None))
            }
            (None, _) => None,
        }
    }

    /// Why the job keeps its size, unless a rescale is planned.
    pub fn hold(&self) -> Option<String> {
        match self.advice.as_ref().filter(|_| self.plan().is_none())? {
            Advice::NoChange(NoChange::NoMetrics { gap: Gap::Batch }) | Advice::Propose(_) => None,
            Advice::NoChange(NoChange::NoMetrics { gap: Gap::CrashLoop { .. } }) => {
                Some("Another size would not end a crash loop.".into())
            }
            // The scaler has its own view of the load, and must not deny the diagnosis above it.
            Advice::NoChange(NoChange::RightSize)
                if self.diagnosis.as_ref().is_some_and(|it| it.cause != Cause::Healthy) =>
            {
                Some("No other size is worth a restart now.".into())
            }
            Advice::NoChange(NoChange::NoMetrics { .. }) => {
                Some("Tidegate holds until it has steady metrics.".into())
            }
            Advice::NoChange(hold) => Some(hold.text()),
        }
    }

    /// What would stop a change, whether or not one is wanted now.
    pub fn restraints(&self, pause_of_all: Option<Pause>, now: Time) -> Vec<String> {
        let is_stream = |it: &&Diagnosis| it.cause != Cause::NotEnoughData { gap: Gap::Batch };
        let Some(Diagnosis { job, .. }) = self.diagnosis.as_ref().filter(is_stream) else {
            return Vec::new();
        };
        let blockers = job.blockers.iter().cloned().map(|blocker| Blocked::Job { blocker });
        let pause =
            self.record.pause.or(pause_of_all).map(|Pause { until }| Blocked::Paused { until });
        let standing_back = self.record.standing_back_until.filter(|until| now < *until);
        let other_autoscaler =
            self.record.other_autoscaler.map(|since| Blocked::OtherAutoscaler { since });
        let altered = self
            .record
            .harmed_by_rescale
            .iter()
            .map(|it| Blocked::HarmedByRescale { operator: it.clone() });
        let declined = self.record.declined.iter().rfind(|it| now < it.until);
        let has_routers = job.operators.iter().any(|operator| operator.split.is_some());
        let sentence = |wait: Blocked| match &wait {
            Blocked::Job { blocker } if has_routers && blocker.is_about_restarts() => {
                format!("{} That is about its size: its keys can still be rerouted.", wait.text())
            }
            _ => wait.text(),
        };
        blockers
            .chain(pause)
            .chain(other_autoscaler.or(standing_back.map(|until| Blocked::StandingBack { until })))
            .chain(altered)
            .map(sentence)
            .chain(declined.map(Wording::text))
            .collect()
    }
}
