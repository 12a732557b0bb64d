//! Opening a change, moving it from stage to stage, and closing it. Each move is journalled.

use std::mem::discriminant;

use proto_schemas::{
    Action, Backoff, Basis, Change, Event, Origin, PowerDraw, PowerEffect, Reason, Seconds, Stage,
    Watts, is_stale,
};

use crate::State;
use crate::procedures::rules;

const FIRST_BACKOFF: Seconds = Seconds(60.0);
const LONGEST_BACKOFF: Seconds = Seconds(1800.0);
/// A change that nothing is heard about for this long is dropped.
pub const FORGOTTEN_AFTER: Seconds = Seconds(600.0);

/// Opens a change in place of any that is open, unless the user has declined its aim.
pub fn propose(state: &mut State, origin: Origin, action: Action) {
    let Some(target) = &state.record.target else { return };
    let mut change = Change {
        id: target.change_id(state.now, state.record.entries),
        origin,
        action,
        stage: Stage::Proposed,
        since: state.now,
        reason: None,
        effect: None,
        power: None,
        trace: state.trace.clone(),
    };
    if state.record.declined.iter().any(|it| Some(it.aim) == change.aim()) {
        // Its planner no longer wants what it had proposed before.
        if state
            .pending()
            .is_some_and(|it| discriminant(&it.origin) == discriminant(&change.origin))
        {
            close(state, Reason::Withdrawn);
        }
        return;
    }
    close(state, Reason::Superseded { by: change.id.clone() });
    predict_power(state, &mut change);
    state.log(Event::Change(Box::new(change.clone())));
    state.record.open = Some(change);
}

pub fn enter(state: &mut State, stage: Stage, reason: Option<Reason>) {
    let Some(mut change) = state.record.open.take() else { return };
    assert!(change.stage.leads_to(stage), "{} does not lead to {stage}", change.stage);
    match stage {
        Stage::Applying => predict_power(state, &mut change),
        _ => observe_power(state, &mut change),
    }
    (change.stage, change.since, change.reason) = (stage, state.now, reason.or(change.reason));
    state.log(Event::Change(Box::new(change.clone())));
    let record = &mut state.record;
    (record.waiting, record.request, record.verification) = (None, None, None);
    if !stage.is_final() {
        record.open = Some(change);
        return;
    }
    (record.attempt, record.transfer) = (None, None);
    if stage != Stage::Rejected {
        update_backoff(state, &change);
        state.record.last = Some(change);
    }
}

pub fn start_applying(state: &mut State) {
    if state.stage() == Some(Stage::Proposed) {
        enter(state, Stage::Approved, None);
    }
    enter(state, Stage::Applying, None);
}

/// Ends the open change, if there is one, wherever it has got to.
pub fn close(state: &mut State, reason: Reason) {
    let stage = match (state.stage(), &reason) {
        (Some(stage), _) if stage.is_pending() => Stage::Rejected,
        // A change does not fail because the load has changed since it was applied.
        (Some(Stage::Verifying), Reason::Superseded { .. }) => Stage::Done,
        _ => Stage::Failed,
    };
    enter(state, stage, Some(reason));
}

/// A change that has looked good so far does not keep an urgent one waiting.
pub fn cut_verification_short(state: &mut State) {
    if state.record.verification.is_some_and(|it| !it.bad && it.windows >= 2) {
        enter(state, Stage::Done, None);
    }
}

/// Drops whatever has run out, the open change included.
pub fn pass_time(state: &mut State) {
    state.expire();
    let Some(open) = &state.record.open else { return };
    let last_wanted = if open.origin.is_planner() { state.heard } else { open.since };
    let is_unverified = open.stage == Stage::Verifying
        && rules(&open.action).is_verified_by_metrics()
        && state.now - open.since > FORGOTTEN_AFTER + state.policy.verify_for;
    if open.stage.is_pending() && state.now - last_wanted > FORGOTTEN_AFTER {
        close(state, Reason::Withdrawn);
    } else if is_unverified {
        close(state, Reason::Unverified);
    }
}

fn update_backoff(state: &mut State, ended: &Change) {
    use Reason::*;
    let (saving, backoff) = (ended.is_saving(), rules(&ended.action).backoff(&mut state.record));
    let earlier = backoff.filter(|it| it.saving == saving);
    match ended.reason {
        None if earlier.is_some() => *backoff = None,
        None | Some(ChangedByHand | ConfigurationChanged | JobEnded | Reverted | Unverified) => {}
        Some(CutShort { .. } | CalledOff { .. } | Superseded { .. }) => {}
        Some(_) => {
            let count = earlier.map_or(0, |it| it.count).min(16);
            let until = state.now + (FIRST_BACKOFF * f64::from(1u32 << count)).min(LONGEST_BACKOFF);
            *backoff = Some(Backoff { saving, count: count + 1, until });
        }
    }
}

/// Takes the energy-accountant's latest reading. A proposal can be made before the first.
pub fn note_power(state: &mut State, draw: Option<PowerDraw>) {
    state.power = draw.filter(|it| !is_stale(it.to, it.to - it.from, state.now));
    if let Some(mut change) =
        state.record.open.take_if(|it| it.stage.is_pending() && it.power.is_none())
    {
        predict_power(state, &mut change);
        state.record.open = Some(change);
    }
}

/// A change to one job is judged by that job's share, so that its neighbours' load does not show as its effect.
fn power_drawn(state: &State, change: &Change) -> Option<(Watts, Basis)> {
    let draw = state.power.as_ref()?;
    Some(match rules(&change.action).run_id() {
        Some(_) => (*draw.jobs.get(&state.record.target.as_ref()?.name)?, Basis::Modelled),
        None => (draw.watts, draw.basis),
    })
}

fn predict_power(state: &State, change: &mut Change) {
    let Some((before, basis)) = power_drawn(state, change) else { return };
    let predicted = rules(&change.action).predicted_power(change, state, before);
    change.power = Some(PowerEffect { predicted, before, observed: None, basis });
}

/// `change` is still in the stage that it is leaving.
fn observe_power(state: &State, change: &mut Change) {
    let is_after = state.power.as_ref().is_some_and(|draw| draw.from >= change.since);
    let drawn = power_drawn(state, change).filter(|_| is_after && change.stage == Stage::Verifying);
    if let (Some(power), Some((watts, basis))) = (&mut change.power, drawn) {
        (power.observed, power.basis) = (Some(watts - power.before), power.basis.max(basis));
    }
}
