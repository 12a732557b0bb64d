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
