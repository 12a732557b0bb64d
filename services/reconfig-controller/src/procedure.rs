//! What a kind of change must supply to the reconcile loop: rules without I/O, and I/O without rules.

use anyhow::Result;
use engine::WriteError;
use proto_schemas::{
    Action, Backoff, Blocked, Change, Deployment, Pause, Reason, Record, Seconds, Stage, Time,
    Watts,
};

use crate::State;
use crate::slots::Claim;

/// The rules of one kind of change that need no look at the engine. It is implemented by the action.
pub trait Rules {
    /// The job's run id, if a new run ends the change. `None` otherwise, as when the change is not
    /// about a job's size, or itself redeploys the job.
    fn run_id(&self) -> Option<&str> {
        None
    }

    /// Why the change is forbidden, even if the user approves it.
    fn forbidden(&self, state: &State, saving: bool) -> Option<Blocked>;

    /// The harm that an earlier change did, if this one would repeat it.
    fn known_harm(&self, _state: &State) -> Option<Blocked> {
        None
    }

    /// Why the target is not ready for it now.
    fn unready(&self, change: &Change, state: &State) -> Option<Blocked>;

    /// The backoff that it waits for, and that it sets when it goes wrong.
    fn backoff<'a>(&self, record: &'a mut Record) -> &'a mut Option<Backoff> {
        &mut record.backoff
    }

    /// Judges it by a new diagnosis while it is verified, and gives the next stage once that is settled.
    fn verify(&self, _change: &Change, _state: &mut State) -> Option<(Stage, Option<Reason>)> {
        None
    }

    /// Whether metrics verify it. If so it fails when none come; otherwise it waits for the engine.
    fn is_verified_by_metrics(&self) -> bool {
        true
    }

    /// How `tidegate revert` undoes it, or a sentence on why it cannot.
    fn undo(&self, change: &Change, state: &State) -> Result<Undo, String>;

    /// How the user can make it without Tidegate.
    fn by_hand(&self, _state: &State) -> Option<String> {
        None
    }

    /// The predicted rise in the target's power draw, from `before`.
    fn predicted_power(&self, change: &Change, state: &State, before: Watts) -> Option<Watts>;

    /// How often to poll the engine while the change is in flight.
    fn look_again_in(&self, change: &Change, state: &State) -> Option<Seconds>;

    /// Whether it still needs its reservation.
    fn keeps_claim(&self, _change: &Change, _state: &State) -> bool {
        false
    }
}

/// How one kind of change is carried out. Each step is chosen from what the engine shows, so any
/// replica can take over at any point.
pub trait Procedure: Rules + Into<Action> + Clone + Send + Sync {
    type Observed: Send;
    type Write: Send + Sync;

    /// What to do before the engine is read. A pending change has passed the gates by now.
    fn prepare(&self, _change: &Change, _state: &State) -> Preparation {
        Preparation::Observe
    }

    /// If the observation shows the job's size, it is first checked for someone else's change.
    fn deployment(_observed: &Self::Observed) -> Option<&Deployment> {
        None
    }

    /// It may note its progress in itself and in the record. Both are stored before any write is sent.
    fn next(
        &mut self,
        change: &Change,
        observed: &Self::Observed,
        state: &mut State,
    ) -> Step<Self::Write>;

    fn write_failed(
        &self,
        change: &Change,
        write: Self::Write,
        error: WriteError,
        state: &mut State,
    ) -> Step<Self::Write>;

    /// Called when the engine cannot be read.
    fn note_outage(&self, _state: &mut State) {}
}

pub enum Preparation {
    Observe,
    /// The engine is read only once the claim is granted.
    Claim(Claim),
    Skip,
    Blocked(Blocked),
    Close(Reason),
}

pub enum Step<W> {
    /// Wait for the engine to finish.
    Wait,
    Blocked(Blocked),
    /// They are sent in order, until one fails.
    Write(Vec<W>),
    /// A pending change starts, once any claim is granted. `next` is then asked again.
    Begin(Option<Claim>),
    Enter(Stage, Option<Reason>),
    /// `next` is then asked again, with the same observation.
    EnterAndContinue(Stage, Option<Reason>),
    /// The change ends where it is.
    Close(Reason),
}

impl<W> Step<W> {
    pub fn write(write: W) -> Self {
        Self::Write(vec![write])
    }
}

pub enum Undo {
    /// It is in flight, and is rolled back.
    Cancel,
    By(Action),
}

impl Undo {
    /// For a change to a job, which the job may since have left behind.
    pub fn if_in_effect(
        change: &Change,
        is_in_effect: bool,
        action: Action,
    ) -> Result<Self, String> {
        let Change { id, stage, .. } = change;
        match stage {
            Stage::Applying | Stage::RollingBack => Err(Self::too_early(change)),
            _ if is_in_effect => Ok(Self::By(action)),
            _ => Err(format!("{id} is no longer in effect.")),
        }
    }

    /// For a change that can be undone only if all of it was applied.
    pub fn if_applied(change: &Change, action: Action) -> Result<Self, String> {
        let Change { id, stage, .. } = change;
        match stage {
            Stage::Verifying | Stage::Done => Ok(Self::By(action)),
            _ => Err(format!("{id} is {stage}, so there is nothing to revert now.")),
        }
    }

    pub fn too_early(Change { id, stage, .. }: &Change) -> String {
        format!("{id} is still {stage}. Try again when it has finished.")
    }
}

/// The I/O of one kind of change. A simulation leaves out the kinds that its engine lacks.
pub trait Driver<P: Procedure>: Send {
    fn observe(
        &mut self,
        _action: &P,
        _stage: Stage,
    ) -> impl Future<Output = Result<P::Observed>> + Send {
        async { anyhow::bail!("its engine has no such change") }
    }

    fn write(
        &mut self,
        _action: &P,
        _write: &P::Write,
    ) -> impl Future<Output = Result<(), WriteError>> + Send {
        async { Err(WriteError::Refused("its engine has no such change".into())) }
    }
}

/// The clock and the bus, as one target sees them. After an error from the bus, the target's record
/// must be loaded again, since another replica may have it.
pub trait World: Send {
    fn now(&self) -> Time;

    /// Stores the record if no one else has, and moves its outbox to the journal.
    fn commit(&mut self, record: &mut Record) -> impl Future<Output = Result<()>> + Send;

    /// Engines take no fencing token, so this is the last chance to stop a stale replica.
    fn ensure_owner(&self) -> Result<()> {
        Ok(())
    }

    fn pause_of_all(&mut self) -> impl Future<Output = Result<Option<Pause>>> + Send {
        async { Ok(None) }
    }

    /// `None` if the claim is granted.
    fn claim(&mut self, _claim: Claim) -> impl Future<Output = Result<Option<Blocked>>> + Send {
        async { Ok(None) }
    }

    /// Releases the target's reservation, if it has one.
    fn release(&mut self) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// `None` for a job that has ended. An error here is the engine's.
    fn deployment(
        &mut self,
        run_id: &str,
    ) -> impl Future<Output = Result<Option<Deployment>>> + Send;
}
