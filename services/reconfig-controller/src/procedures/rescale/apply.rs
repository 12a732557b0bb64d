//! Getting the engine to a size, or back to the old one.

use config::Mode;
use engine::WriteError;
use proto_schemas::{
    Attempt, Blocked, Change, Deployment, Gap, JobBlocker, Origin, Reason, Rescale, Seconds, Sizes,
    Stage, UnconfirmedWrite,
};

use super::verify;
use crate::procedure::Step;
use crate::{State, gates};

/// How long a write that got no clear answer is expected to turn up.
const MAY_ARRIVE_FOR: Seconds = Seconds(3600.0);

#[derive(Clone, Debug, PartialEq)]
pub enum RescaleWrite {
    Resize(Sizes),
    Checkpoint,
}

type Next = Step<RescaleWrite>;

/// Starts the rescale, or its rollback, if the job is as it was planned for.
pub fn begin(rescale: &Rescale, change: &Change, job: &Deployment, state: &mut State) -> Next {
    let restarting = (!job.steady && !is_undoing(change)).then(|| gates::not_running("restarting"));
    if let Some(blocked) = danger(job).or(restarting).or(gates::failed_write(state)) {
        return Step::Blocked(blocked);
    }
    let is_rollback = change.stage == Stage::RollingBack;
    if !is_rollback && job.steady && job.running != rescale.before() {
        return Step::Close(Reason::ConfigurationChanged);
    }
    state.record.restarts.extend(job.restarts.then_some(state.now));
    if is_rollback {
        return advance(rescale, change, job, new_attempt(rescale.before(), state), state);
    }
    let open = state.record.open.as_mut().map(|open| &mut open.origin);
    if let (Some(Origin::Scaler(rationale)), Some(fresh)) = (open, state.last_plan.rationale.take())
    {
        **rationale = fresh;
    }
    state.record.attempt = Some(new_attempt(rescale.after(), state));
    Step::Begin(None)
}

fn new_attempt(goal: Sizes, state: &State) -> Attempt {
    let (began, writer) = (state.now, state.writer.clone());
    Attempt {
        goal,
        began,
        writer,
        resizes: 0,
        checkpoints: 0,
        next_checkpoint: began,
        requested: None,
    }
}

pub fn advance(
    rescale: &Rescale,
    change: &Change,
    job: &Deployment,
    mut attempt: Attempt,
    state: &mut State,
) -> Next {
    state.record.attempt = None;
    if attempt.writer != state.writer {
        // The last writer may only be paused, with its request still to send.
        expect_late(attempt.goal.clone(), state);
        attempt.writer = state.writer.clone();
    }
    let (is_requested, is_applying) =
        (job.requested == attempt.goal, change.stage == Stage::Applying);
    let resizes = job.running != attempt.goal;
    if is_requested && job.steady && !resizes {
        state.note_seen(job, true);
        let undone =
            if job.running == rescale.before() { Stage::RolledBack } else { Stage::Failed };
        return Step::Enter(if is_applying { Stage::Verifying } else { undone }, None);
    }
    // A job that fails as soon as it starts at its new size never gets to be verified.
    if is_requested
        && is_applying
        && let Some((stage, reason)) =
            verify::crashing(rescale, change, state, attempt.requested.unwrap_or(change.since))
    {
        state.note_seen(job, true);
        return Step::Enter(stage, reason);
    }
    if state.now > gates::deadline(state, attempt.began) {
        let reason = match state.record.write_failures.clone() {
            Some(failures) => Reason::EngineRefused { error: failures.error },
            None => Reason::NotDelivered { waited: state.now - attempt.began },
        };
        return give_up(rescale, change, job, &attempt, reason, state);
    }
    // Flink 2 goes ahead with a request that it holds once two checkpoints have failed.
    if resizes && job.checkpoints_failing && is_applying {
        return give_up(rescale, change, job, &attempt, Reason::CheckpointFailed, state);
    }
    let blocked = danger(job)
        .filter(|_| resizes)
        .or(gates::advise_mode(state))
        .or(gates::failed_write(state));
    let step = blocked
        .map_or_else(|| Step::Write(writes_due(change, job, &mut attempt, state)), Step::Blocked);
    state.record.attempt = Some(attempt);
    step
}

fn writes_due(
    change: &Change,
    job: &Deployment,
    attempt: &mut Attempt,
    state: &State,
) -> Vec<RescaleWrite> {
    let (is_requested, resizes) = (job.requested == attempt.goal, job.running != attempt.goal);
    let checkpoint_first =
        resizes && !is_requested && awaits_checkpoint(change, job, attempt, state);
    let mut writes = Vec::new();
    if !is_requested && !checkpoint_first {
        writes.push(RescaleWrite::Resize(attempt.goal.clone()));
        attempt.resizes += 1;
        attempt.requested.get_or_insert(state.now);
        (attempt.checkpoints, attempt.next_checkpoint) = (0, state.now);
    }
    // A checkpoint can finish before the scheduler has its slots, so the trigger is repeated.
    let wants_checkpoint =
        job.steady && (checkpoint_first || resizes && job.rescales_on_checkpoint);
    if wants_checkpoint && !job.checkpointing && state.now >= attempt.next_checkpoint {
        writes.push(RescaleWrite::Checkpoint);
        attempt.next_checkpoint =
            state.now + Seconds(f64::from(1u32 << attempt.checkpoints.min(5)));
        attempt.checkpoints += 1;
    }
    writes
}

/// Flink 1.20 restarts as soon as it is asked to, and Flink 2 after three checkpoint intervals at
/// the latest. So neither is asked before a checkpoint has completed for this change. Only a
/// rollback does without, for a job that is failing and restarts anyway.
fn awaits_checkpoint(change: &Change, job: &Deployment, attempt: &Attempt, state: &State) -> bool {
    let has_one = job.checkpoint.is_some_and(|it| it.age - it.took <= state.now - attempt.began);
    let is_rescue = !job.steady && is_undoing(change);
    job.restarts && !job.replays && !has_one && !is_rescue
}

/// A request that is left standing would restart the job at some later, unwatched moment, so it is
/// taken back. The job keeps whatever part of it was delivered.
fn give_up(
    rescale: &Rescale,
    change: &Change,
    job: &Deployment,
    attempt: &Attempt,
    reason: Reason,
    state: &mut State,
) -> Next {
    let can_take_back = change.stage == Stage::Applying && state.policy.mode != Mode::Advise;
    if can_take_back && job.requested == attempt.goal {
        let goal = if job.steady { job.running.clone() } else { rescale.before() };
        state.record.attempt = Some(new_attempt(goal, state));
        return Step::EnterAndContinue(Stage::RollingBack, Some(reason));
    }
    // If nothing was sent, Tidegate has not chosen this size, and does not record that it did.
    let ours = attempt.resizes > 0 || state.record.last_seen.as_ref().is_some_and(|it| it.ours);
    state.note_seen(job, ours);
    Step::Close(reason)
}

pub fn write_failed(write: RescaleWrite, error: WriteError, state: &mut State) -> Next {
    match (write, error) {
        (RescaleWrite::Resize(_), WriteError::Refused(error)) => {
            Step::Close(Reason::EngineRefused { error })
        }
        // A failed trigger only delays the rescale until the job's next periodic checkpoint.
        (RescaleWrite::Checkpoint, WriteError::Refused(_)) => Step::Wait,
        (write, WriteError::Failed { error, retry_after }) => {
            if let RescaleWrite::Resize(sizes) = write {
                expect_late(sizes, state);
            }
            Step::Blocked(state.note_failed_write(error, retry_after))
        }
    }
}

fn expect_late(sizes: Sizes, state: &mut State) {
    let writes = &mut state.record.unconfirmed_writes;
    writes.retain(|write| write.sizes != sizes);
    writes.push(UnconfirmedWrite { sizes, until: state.now + MAY_ARRIVE_FOR });
}

fn is_undoing(change: &Change) -> bool {
    change.stage == Stage::RollingBack || matches!(change.origin, Origin::Revert(_))
}

/// Checked against the engine itself before every write, whatever the snapshot said.
fn danger(job: &Deployment) -> Option<Blocked> {
    if job.checkpoints_failing {
        return Some(Blocked::Job { blocker: JobBlocker::CheckpointsFailing });
    }
    if job.restarts && !job.replays && job.checkpoint.is_none() {
        return Some(Blocked::Job { blocker: JobBlocker::NoCheckpointYet });
    }
    job.savepointing.then_some(Blocked::Unsettled { gap: Gap::Savepoint })
}
