//! What the scaler knows of a job beyond its latest diagnosis.

use dataflow::Graph;
use proto_schemas::{Advice, Diagnosis, Job, Load, NoChange, Planner, Rescale, Time};
use serde::{Deserialize, Serialize};

use crate::curve::Curve;
use crate::level::Samples;
use crate::peaks::Peaks;
use crate::restart::Restarts;

/// In polling periods.
const REVIEW_EVERY: f64 = 3.0;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Learned {
    pub(crate) shape: u64,
    pub(crate) seen_to: Time,
    pub(crate) measured_to: Time,
    /// The run id, incarnation and parallelism last measured.
    pub(crate) identity: Option<(String, u32, Vec<u32>)>,
    pub(crate) operators: Vec<OfOperator>,
    pub(crate) samples: Samples,
    pub(crate) restarts: Restarts,
    /// Each is the start of an unbroken spell of measurements at the present size.
    pub(crate) calm_since: Option<Time>,
    pub(crate) tight_since: Option<Time>,
    pub(crate) overloaded_since: Option<Time>,
    /// The proposal that is out.
    pub(crate) standing: Option<Rescale>,
    /// When the job was last found to have the right size, if that was the last verdict.
    pub(crate) content_at: Option<Time>,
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

    pub(crate) fn reviewed(&mut self, diagnosis: &Diagnosis, advice: &Advice) {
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
