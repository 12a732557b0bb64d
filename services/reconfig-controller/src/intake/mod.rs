//! Taking in diagnoses and the planners' verdicts. Each may come twice, late or not at all.

mod partitioner;
mod placer;
mod scaler;
mod tier_manager;

use planning::Incoming;
use proto_schemas::wire::{Envelope, Message};
use proto_schemas::{
    Advice, Diagnosis, Origin, PlaceAdvice, PlaceVerdict, Reason, SkewVerdict, Stage, Target,
    TierVerdict, Verdict,
};

use crate::procedures::rules;
use crate::{State, stages};

/// Every message that the controller listens to, besides commands.
#[derive(derive_more::From)]
pub enum News {
    #[from(Diagnosis)]
    Diagnosis(Box<Diagnosis>),
    #[from]
    Size(Verdict),
    #[from]
    Skew(SkewVerdict),
    #[from]
    Tiers(TierVerdict),
    #[from]
    Place(PlaceVerdict),
}

impl News {
    /// The input that a message holds, and its `traceparent`.
    pub fn of(message: &impl Incoming) -> Option<(Self, Option<String>)> {
        fn open<M: Message + Into<News>>(
            message: &impl Incoming,
        ) -> Option<(News, Option<String>)> {
            message.open::<M>().map(|Envelope { body, trace, .. }| (body.into(), trace))
        }
        open::<Diagnosis>(message)
            .or_else(|| open::<Verdict>(message))
            .or_else(|| open::<SkewVerdict>(message))
            .or_else(|| open::<TierVerdict>(message))
            .or_else(|| open::<PlaceVerdict>(message))
    }

    pub(crate) fn target(&self) -> &Target {
        match self {
            Self::Diagnosis(it) => &it.target,
            Self::Size(it) => &it.target,
            Self::Skew(it) => &it.target,
            Self::Tiers(it) => &it.target,
            Self::Place(it) => &it.target,
        }
    }

    pub(crate) fn may_propose(&self) -> bool {
        match self {
            Self::Diagnosis(_) => false,
            Self::Size(it) => matches!(it.advice, Advice::Propose(_)),
            Self::Skew(_) => true,
            Self::Tiers(it) => it.proposal.is_some(),
            Self::Place(it) => !matches!(it.advice, PlaceAdvice::NoChange(_)),
        }
    }
}

pub fn receive(state: &mut State, news: News) {
    match news {
        News::Diagnosis(diagnosis) => receive_diagnosis(state, *diagnosis),
        News::Size(verdict) => scaler::receive(state, verdict),
        News::Skew(verdict) => partitioner::receive(state, verdict),
        News::Tiers(verdict) => tier_manager::receive(state, verdict),
        News::Place(verdict) => placer::receive(state, verdict),
    }
}

fn receive_diagnosis(state: &mut State, diagnosis: Diagnosis) {
    if state.diagnosis.as_ref().is_some_and(|known| known.at >= diagnosis.at) {
        return;
    }
    let is_for_another_run = state.record.open.as_ref().is_some_and(|change| {
        // A redeployed job's size is carried over when the engine is read.
        rules(&change.action).run_id().is_some_and(|run_id| run_id != diagnosis.job.run.id)
            && diagnosis.at > change.since
            && change.origin != Origin::Redeploy
    });
    if is_for_another_run && state.record.attempt.is_none() {
        stages::close(state, Reason::JobEnded);
    }
    (state.heard, state.diagnosis) = (state.now, Some(diagnosis));
    if let Some(change) = state.record.open.clone().filter(|it| it.stage == Stage::Verifying)
        && let Some((stage, reason)) = rules(&change.action).verify(&change, state)
    {
        stages::enter(state, stage, reason);
    }
}
