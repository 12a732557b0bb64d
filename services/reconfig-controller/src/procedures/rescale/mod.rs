//! Changing a job's parallelism.

mod apply;
mod output;
mod verify;

use anyhow::Result;
pub use apply::RescaleWrite;
use engine::WriteError;
use proto_schemas::{Blocked, Change, Deployment, Reason, Rescale, Seconds, Stage, Watts};
use wording::Recipe;

use crate::live::Live;
use crate::procedure::{Driver, Preparation, Procedure, Rules, Step, Undo, World};
use crate::slots::Claim;
use crate::{State, gates};

/// A claim outlasts its change's deadline by this, so that the change can still be taken back.
const CLAIM_MARGIN: Seconds = Seconds(60.0);

impl Rules for Rescale {
    fn run_id(&self) -> Option<&str> {
        Some(&self.run_id)
    }

    fn forbidden(&self, state: &State, saving: bool) -> Option<Blocked> {
        gates::restart(state, Some(self), saving)
    }

    fn known_harm(&self, state: &State) -> Option<Blocked> {
        let harmed = self.changed().find(|it| state.record.harmed_by_rescale.contains(&it.name))?;
        Some(Blocked::HarmedByRescale { operator: harmed.name.clone() })
    }

    fn unready(&self, change: &Change, state: &State) -> Option<Blocked> {
        gates::unsettled(state, change).or_else(|| gates::cooldown(state, change))
    }

    fn verify(&self, change: &Change, state: &mut State) -> Option<(Stage, Option<Reason>)> {
        verify::crashing(self, change, state, change.since)
            .or_else(|| verify::by_load(self, change, state))
    }

    fn undo(&self, change: &Change, state: &State) -> Result<Undo, String> {
        let seen = state.record.last_seen.as_ref();
        let is_in_effect =
            seen.is_some_and(|it| it.run_id == self.run_id && it.requested == self.after());
        Undo::if_in_effect(change, is_in_effect, self.reversed().into())
    }

    fn by_hand(&self, state: &State) -> Option<String> {
        Recipe::of(&state.diagnosis.as_ref()?.job, self).map(|recipe| recipe.to_string())
    }

    fn predicted_power(&self, change: &Change, state: &State, before: Watts) -> Option<Watts> {
        let capacity = change.origin.rationale().and_then(|it| it.prediction.capacity);
        state.power_to_keep_up(before, capacity)
    }

    fn look_again_in(&self, _: &Change, state: &State) -> Option<Seconds> {
        let began = state.record.attempt.as_ref()?.began;
        match state.record.waiting {
            None => Some(((state.now - began) / 10.0).max(Seconds(0.2)).min(Seconds(2.0))),
            Some(Blocked::WriteFailed { .. }) => None,
            Some(_) => Some(Seconds(1.0)),
        }
    }

    fn keeps_claim(&self, _: &Change, state: &State) -> bool {
        state.record.attempt.is_some()
    }
}

impl Procedure for Rescale {
    /// `None` once the job has ended.
    type Observed = Option<Deployment>;
    type Write = RescaleWrite;

    fn prepare(&self, change: &Change, state: &State) -> Preparation {
        match change.stage {
            _ if state.record.attempt.is_some() => Preparation::Observe,
            Stage::Proposed | Stage::Approved => claim(self, change.is_saving(), state),
            Stage::RollingBack => prepare_rollback(&self.reversed(), change, state),
            // Without diagnoses, only the engine can tell that the job has ended.
            _ if state.fresh_diagnosis().is_none() => Preparation::Observe,
            _ => Preparation::Skip,
        }
    }

    fn deployment(observed: &Self::Observed) -> Option<&Deployment> {
        observed.as_ref()
    }

    fn next(
        &mut self,
        change: &Change,
        observed: &Self::Observed,
        state: &mut State,
    ) -> Step<RescaleWrite> {
        let Some(job) = observed else { return Step::Close(Reason::JobEnded) };
        match state.record.attempt.clone() {
            Some(attempt) => apply::advance(self, change, job, attempt, state),
            None if change.stage == Stage::Verifying => Step::Wait,
            None => apply::begin(self, change, job, state),
        }
    }

    fn write_failed(
        &self,
        _: &Change,
        write: RescaleWrite,
        error: WriteError,
        state: &mut State,
    ) -> Step<RescaleWrite> {
        apply::write_failed(write, error, state)
    }
}

fn claim(rescale: &Rescale, saving: bool, state: &State) -> Preparation {
    let Some(diagnosis) = &state.diagnosis else { return Preparation::Skip };
    let held = rescale.slots_from.saturating_add(diagnosis.job.idle_slots);
    let until = gates::deadline(state, state.now) + CLAIM_MARGIN;
    Preparation::Claim(Claim { slots: rescale.slots_to.saturating_sub(held), saving, until })
}

/// The user's limits and the cluster can rule out a rollback too.
fn prepare_rollback(reversed: &Rescale, change: &Change, state: &State) -> Preparation {
    let timed_out =
        state.record.waiting.clone().filter(|_| state.now > gates::deadline(state, change.since));
    match reversed.forbidden(state, false).or(timed_out) {
        Some(blocked) => Preparation::Close(change.cannot_undo(blocked)),
        None => claim(reversed, false, state),
    }
}

impl Driver<Rescale> for Live {
    async fn observe(&mut self, rescale: &Rescale, _: Stage) -> Result<Option<Deployment>> {
        self.deployment(&rescale.run_id).await
    }

    async fn write(&mut self, rescale: &Rescale, write: &RescaleWrite) -> Result<(), WriteError> {
        let cluster = self.cluster().map_err(WriteError::failed)?;
        match write {
            RescaleWrite::Resize(sizes) => cluster.resize(self.bus(), &rescale.run_id, sizes).await,
            RescaleWrite::Checkpoint => cluster.checkpoint(&rescale.run_id).await,
        }
    }
}
