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

#[cfg(test)]
mod tests {
    use proto_schemas::{Purpose, Ratio, Skew, StateKept, WriteFailures};

    use super::*;
    use crate::examples::{at, by_scaler, change, diagnosis, rescale, state};

    #[test]
    fn a_failed_write_blocks_until_its_retry() {
        let blocks = |retry_in| {
            let (mut state, retry_at) = (state(2), at(retry_in));
            state.record.write_failures =
                Some(WriteFailures { error: "503".into(), failures: 1, retry_at });
            failed_write(&state).is_some()
        };
        assert_eq!([1.0, 0.0, -1.0].map(blocks), [true, false, false]);
    }

    #[test]
    fn advise_mode_and_a_freeze_window_block_a_restart() {
        let mut state = state(2);
        state.policy.mode = Mode::Advise;
        assert_eq!(restart(&state, None, false), Some(Blocked::AdviseMode));
        state.policy = serde_json::from_str(
            r#"{"mode": "auto", "freeze": [{"from": "00:00", "to": "00:00"}]}"#,
        )
        .unwrap();
        assert_eq!(restart(&state, None, false), Some(Blocked::Frozen));
    }

    #[test]
    fn a_pause_blocks_all_but_a_change_that_undoes_another() {
        let blocks = |origin| pause(Some(Pause { until: None }), &change(origin)).is_some();
        assert_eq!([by_scaler(), Origin::Repair].map(blocks), [true, false]);
    }

    #[test]
    fn only_a_bolts_state_is_left_to_a_restart_at_the_same_size() {
        let blocks = |blocker| {
            let mut state = state(2);
            diagnosis(&mut state).job.blockers = vec![blocker];
            [Some(&rescale(2, 4)), None].map(|it| restart(&state, it, false).is_some())
        };
        assert_eq!(blocks(JobBlocker::Unacked), [true, true]);
        let bolt = JobBlocker::BoltState { bolt: "work".into(), kept: StateKept::InMemory };
        assert_eq!(blocks(bolt), [true, false]);
    }

    #[test]
    fn a_rescale_must_keep_to_the_bounds_of_the_vertex_that_it_changes() {
        let mut state = state(2);
        diagnosis(&mut state).job.operators[0].max_parallelism = 1;
        state.policy.max_parallelism = Some(4);
        let outside = Some(Blocked::OutOfBounds { operator: "work".into() });
        let blocked = |to| restart(&state, Some(&rescale(2, to)), false);
        assert_eq!([4, 5].map(blocked), [None, outside]);
    }

    #[test]
    fn a_saving_has_half_of_the_restart_budget() {
        let mut state = state(2);
        state.policy.restarts_per_hour = 4;
        state.record.restarts = vec![at(-600.0), at(-300.0)];
        let used_up = Some(Blocked::RestartBudget { until: at(3000.0) });
        assert_eq!([false, true].map(|saving| restart(&state, None, saving)), [None, used_up]);
    }

    #[test]
    fn a_backoff_blocks_until_it_ends_or_the_change_is_approved() {
        let blocks = |(stage, left)| {
            let change = Change { stage, ..change(by_scaler()) };
            approval(&state(2), &change, Some(at(left))).is_some()
        };
        let cases = [(Stage::Proposed, 1.0), (Stage::Proposed, 0.0), (Stage::Approved, 1.0)];
        assert_eq!(cases.map(blocks), [true, false, false]);
    }

    #[test]
    fn without_rates_only_a_size_that_is_already_decided_goes_ahead() {
        let blocks = |gap: &Gap| {
            let mut state = state(2);
            (state.last_plan.at, state.last_plan.still_wanted) = (at(0.0), true);
            diagnosis(&mut state).cause = Cause::NotEnoughData { gap: gap.clone() };
            let origins = [by_scaler(), Origin::Redeploy, Origin::Revert("id".into())];
            origins.map(|origin| unsettled(&state, &change(origin)).is_some())
        };
        assert_eq!(blocks(&Gap::FirstReading), [true, false, false]);
        assert_eq!(blocks(&Gap::Savepoint), [true, true, true]);
        assert_eq!(blocks(&Gap::CrashLoop { failures: 3, exception: None }), [true, true, false]);
    }

    #[test]
    fn a_proposal_waits_unless_its_planner_has_lately_repeated_it() {
        let blocks = |(planned, still_wanted)| {
            let mut state = state(2);
            (state.last_plan.at, state.last_plan.still_wanted) = (at(planned), still_wanted);
            unsettled(&state, &change(by_scaler())).is_some()
        };
        assert_eq!([(0.0, true), (0.0, false), (-600.0, true)].map(blocks), [false, true, true]);

        let blocks = |planned| {
            let mut state = state(2);
            state.skew_planned = at(planned);
            let skew = Box::new(Skew {
                operator: "work".into(),
                parallelism: 2,
                instance: 0,
                imbalance: Ratio(2.0),
                even_capacity: None,
                keys: Vec::new(),
            });
            unsettled(&state, &change(Origin::Partitioner { purpose: Purpose::Spread, skew }))
                .is_some()
        };
        assert_eq!([0.0, -600.0].map(blocks), [false, true]);

        let blocks = |(planned, origin)| {
            let mut state = state(2);
            (state.last_placement.at, state.last_placement.period) = (at(planned), Seconds(10.0));
            silent_placer(&state, &change(origin)).is_some()
        };
        let cases = [(0.0, Origin::Placer), (-600.0, Origin::Placer), (-600.0, Origin::Repair)];
        assert_eq!(cases.map(blocks), [false, true, false]);
    }

    #[test]
    fn the_engines_cooldown_counts_from_the_restart_and_lengthens_the_deadline() {
        let mut state = state(2);
        let job = &mut diagnosis(&mut state).job;
        (job.run.up_for, job.cooldown) = (Seconds(25.0), Seconds(30.0));
        let blocks = |later| {
            state.now = at(later);
            cooldown(&state, &change(by_scaler())).is_some()
        };
        assert_eq!([0.0, 4.0, 5.0, 6.0].map(blocks), [true, true, false, false]);
        state.policy.apply_timeout = Seconds(100.0);
        assert_eq!(deadline(&state, at(0.0)), at(130.0));
    }
}
