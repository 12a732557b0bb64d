//! Counting a job's windows towards a verdict on the change that is being verified.

use proto_schemas::{Change, Diagnosis, Effect, Load, Reason, Seconds, Stage, Time, Verification};

use crate::State;

/// How many failures of the job show that a change did harm. One may be chance.
const HARMFUL_FAILURES: usize = 2;
const FEWEST_WINDOWS: u32 = 3;

/// Whether the diagnosis covers a window that verification has not counted yet.
pub fn is_news(state: &State, change: &Change, diagnosis: &Diagnosis) -> bool {
    diagnosis.at > state.record.verification.map_or(change.since, |it| it.counted_to)
}

/// Counts good or bad windows in a row. One of the other sort starts the count again.
pub fn count(earlier: Option<Verification>, at: Time, bad: bool, load: &Load) -> Verification {
    let alike = earlier.filter(|it| it.bad == bad).unwrap_or_default();
    Verification {
        counted_to: at,
        bad,
        windows: alike.windows + 1,
        spell: alike.spell + load.window,
    }
}

fn is_settled(verification: Verification, state: &State) -> bool {
    verification.windows >= FEWEST_WINDOWS && verification.spell >= state.policy.verify_for
}

/// The next stage, once enough windows in a row have had the `fault`, or have had none.
pub fn verdict(
    verification: Verification,
    state: &State,
    fault: Option<Reason>,
) -> Option<(Stage, Option<Reason>)> {
    let stage = if fault.is_some() { Stage::RollingBack } else { Stage::Done };
    is_settled(verification, state).then_some((stage, fault))
}

pub fn effect(load: &Load, restart: Option<Seconds>) -> Effect {
    Effect { restart, arrival: load.arrival, throughput: load.throughput, lag: load.lag }
}

pub fn note_effect(state: &mut State, effect: Option<Effect>) {
    state.record.open.iter_mut().for_each(|open| open.effect = effect);
}

/// The next stage, if the job has kept failing `since` then.
pub fn crashing(state: &State, change: &Change, since: Time) -> Option<(Stage, Option<Reason>)> {
    let diagnosis = state.diagnosis.as_ref()?;
    let failures =
        diagnosis.job.run.failures_ago.iter().filter(|ago| **ago < diagnosis.at - since).count();
    let stage = if change.origin.undoes_a_change() { Stage::Failed } else { Stage::RollingBack };
    (failures >= HARMFUL_FAILURES)
        .then_some((stage, Some(Reason::Crashing { failures: failures as u32 })))
}

#[cfg(test)]
mod tests {
    use proto_schemas::Origin;

    use super::*;
    use crate::examples::{at, by_scaler, change, diagnosis, load, state};

    #[test]
    fn only_a_window_that_ends_after_the_change_began_is_counted() {
        let counts = |ended| {
            let mut state = state(4);
            diagnosis(&mut state).at = at(ended);
            is_news(&state, &change(by_scaler()), state.diagnosis.as_ref().unwrap())
        };
        assert_eq!([-61.0, -60.0, -59.0].map(counts), [false, false, true]);
    }

    #[test]
    fn a_verdict_needs_three_like_windows_in_a_row_that_last_for_verify_for() {
        let is_done = |(verify_for, bad): (f64, &[bool])| {
            let mut state = state(4);
            state.policy.verify_for = Seconds(verify_for);
            let add = |earlier, bad: &bool| Some(count(earlier, at(0.0), *bad, load(&mut state)));
            let counted = bad.iter().fold(None, add).unwrap();
            verdict(counted, &state, None) == Some((Stage::Done, None))
        };
        assert!(is_done((30.0, &[true, false, false, false])));
        assert!(!is_done((31.0, &[false; 3])));
        assert!(!is_done((1.0, &[false, false, true, false, false])));
    }

    #[test]
    fn two_failures_since_the_change_roll_it_back_unless_it_undoes_another() {
        let stage = |(origin, failures_ago): (Origin, [f64; 2])| {
            let mut state = state(4);
            diagnosis(&mut state).job.run.failures_ago = failures_ago.map(Seconds).into();
            crashing(&state, &change(origin), at(-60.0)).map(|it| it.0)
        };
        assert_eq!(stage((by_scaler(), [5.0, 59.0])), Some(Stage::RollingBack));
        assert_eq!(stage((Origin::Repair, [5.0, 59.0])), Some(Stage::Failed));
        assert_eq!(stage((by_scaler(), [5.0, 60.0])), None);
    }

    #[test]
    fn the_effect_is_noted_on_the_open_change() {
        let mut state = state(4);
        state.record.open = Some(change(by_scaler()));
        let measured = Some(effect(load(&mut state), Some(Seconds(3.0))));
        note_effect(&mut state, measured);
        assert_eq!(state.record.open.unwrap().effect, measured);
    }
}
