//! What blocks a change. Each gate is `None` when it lets the change pass.

use config::Mode;
use proto_schemas::{
    Blocked, Cause, Change, Gap, JobBlocker, Origin, Pause, Rescale, Seconds, Stage, Time, is_stale,
};

use crate::State;

const BUDGET_PERIOD: Seconds = Seconds(3600.0);

pub const STALE: Blocked = Blocked::Unsettled { gap: Gap::Stale };

pub fn not_running(state: &str) -> Blocked {
    Blocked::Unsettled { gap: Gap::NotRunning { state: state.into() } }
}

pub fn advise_mode(state: &State) -> Option<Blocked> {
    (state.policy.mode == Mode::Advise).then_some(Blocked::AdviseMode)
}

pub fn freeze(state: &State) -> Option<Blocked> {
    state.policy.freeze.iter().any(|freeze| freeze.covers(state.now)).then_some(Blocked::Frozen)
}

/// A pause asks for the target to stay as the user wants it, so it does not hold a change that restores that.
pub fn pause(pause: Option<Pause>, change: &Change) -> Option<Blocked> {
    pause
        .filter(|_| !change.origin.undoes_a_change())
        .map(|Pause { until }| Blocked::Paused { until })
}

pub fn failed_write(state: &State) -> Option<Blocked> {
    let failures = state.record.write_failures.clone().filter(|it| state.now < it.retry_at)?;
    Some(Blocked::WriteFailed { error: failures.error, retry_at: failures.retry_at })
}

/// What rules out a restart for any purpose: danger to the job's data, the mode, and the user's
/// limits. `rescale` is absent for a restart at the same size.
pub fn restart(state: &State, rescale: Option<&Rescale>, saving: bool) -> Option<Blocked> {
    // At the same size only some workers restart, and their bolts are judged when the topology is read.
    let applies =
        |it: &&JobBlocker| rescale.is_some() || !matches!(it, JobBlocker::BoltState { .. });
    job_blocker(state, applies)
        .or_else(|| advise_mode(state))
        .or_else(|| bounds(state, rescale?))
        .or_else(|| freeze(state))
        .or_else(|| restart_budget(state, saving))
}

pub fn job_blocker(state: &State, applies: impl Fn(&&JobBlocker) -> bool) -> Option<Blocked> {
    let blocker = state.diagnosis.as_ref()?.job.blockers.iter().find(applies)?;
    Some(Blocked::Job { blocker: blocker.clone() })
}

fn bounds(state: &State, rescale: &Rescale) -> Option<Blocked> {
    let operators = &state.diagnosis.as_ref()?.job.operators;
    let outside = rescale.changed().find(|resize| {
        operators
            .iter()
            .any(|it| it.id == resize.id && !state.policy.bounds(it).contains(&resize.to))
    })?;
    Some(Blocked::OutOfBounds { operator: outside.name.clone() })
}

/// Scale-downs may use only half of the restart budget, so that the job can still scale up.
fn restart_budget(state: &State, saving: bool) -> Option<Blocked> {
    let budget = state.policy.restarts_per_hour.div_ceil(if saving { 2 } else { 1 });
    let oldest_that_counts =
        state.record.restarts.iter().rev().nth(budget.saturating_sub(1) as usize)?;
    Some(Blocked::RestartBudget { until: *oldest_that_counts + BUDGET_PERIOD })
}

/// What an approval overrides: standing back, approve mode, and a backoff that ends `until` then.
pub fn approval(state: &State, change: &Change, backoff_until: Option<Time>) -> Option<Blocked> {
    let backoff =
        backoff_until.filter(|until| state.now < *until).map(|until| Blocked::Backoff { until });
    let standing_back =
        state.record.standing_back_until.map(|until| Blocked::StandingBack { until });
    standing_back
        .or((state.policy.mode == Mode::Approve).then_some(Blocked::Approval))
        .or(backoff)
        .filter(|_| change.stage == Stage::Proposed)
}

/// A job's metrics, and the verdict of the change's planner, must be fresh.
pub fn unsettled(state: &State, change: &Change) -> Option<Blocked> {
    let Some(diagnosis) = state.fresh_diagnosis() else { return Some(STALE) };
    let is_old = |at| is_stale(at, diagnosis.period, state.now);
    match (&diagnosis.cause, &change.origin) {
        // A size that is already decided needs a running job, and no rates.
        (Cause::NotEnoughData { gap: Gap::FirstReading | Gap::Incomplete { .. } }, origin)
            if origin.rationale().is_none() =>
        {
            None
        }
        _ if ends_a_crash_loop(state, change) => None,
        (Cause::NotEnoughData { gap }, _) => Some(Blocked::Unsettled { gap: gap.clone() }),
        (_, Origin::Partitioner { .. }) => is_old(state.skew_planned).then_some(STALE),
        (_, Origin::Scaler(_)) => {
            (!state.last_plan.still_wanted || is_old(state.last_plan.at)).then_some(STALE)
        }
        _ => None,
    }
}

/// Flink would hold the request anyway. Held here, it can still be superseded.
pub fn cooldown(state: &State, change: &Change) -> Option<Blocked> {
    let diagnosis = state.fresh_diagnosis().filter(|_| !ends_a_crash_loop(state, change))?;
    let up_for = diagnosis.job.run.up_for + (state.now - diagnosis.at);
    (up_for < diagnosis.job.cooldown).then_some(Blocked::Cooldown)
}

/// A revert may end a crash loop, so it does not wait for the job to settle.
fn ends_a_crash_loop(state: &State, change: &Change) -> bool {
    let cause = state.diagnosis.as_ref().map(|it| &it.cause);
    matches!(change.origin, Origin::Revert(_))
        && matches!(cause, Some(Cause::NotEnoughData { gap: Gap::CrashLoop { .. } }))
}

pub fn silent_placer(state: &State, change: &Change) -> Option<Blocked> {
    let last = &state.last_placement;
    (change.origin == Origin::Placer && is_stale(last.at, last.period, state.now)).then_some(STALE)
}

/// By when the engine must have done what it was asked at `began`.
pub fn deadline(state: &State, began: Time) -> Time {
    let cooldown = state.diagnosis.as_ref().map(|diagnosis| diagnosis.job.cooldown);
    began + state.policy.apply_timeout + cooldown.unwrap_or_default()
}
