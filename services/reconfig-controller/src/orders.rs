//! The user's commands.

use proto_schemas::{
    Blocked, Change, Declined, Event, Order, Origin, Pause, Reason, Reply, Seconds, Stage, Time,
};
use wording::Wording;

use crate::procedure::Undo;
use crate::procedures::rules;
use crate::{State, stages};

/// Leaves room for clocks that disagree.
const FRESH_FOR: Seconds = Seconds(60.0);

pub fn obey(state: &mut State, order: Order, sent: Time) -> Reply {
    stages::pass_time(state);
    if sent <= state.record.commanded || (state.now - sent).0.abs() > FRESH_FOR.0 {
        let message = format!(
            "The command came twice or late: it was sent at {sent}, and it is {} here.",
            state.now
        );
        return Reply { accepted: false, message };
    }
    let result = match order {
        Order::Approve { id } => approve(state, &id),
        Order::Reject { id } => reject(state, &id),
        Order::Revert { id } => revert(state, &id),
        Order::Pause { span } => Ok(pause(state, span)),
        Order::Resume => Ok(resume(state)),
    };
    if result.is_ok() {
        state.record.commanded = sent;
    }
    Reply { accepted: result.is_ok(), message: result.unwrap_or_else(|refusal| refusal) }
}

fn open_change(state: &State, id: &str) -> Result<Change, String> {
    let open = state.record.open.clone().filter(|change| change.id == id);
    open.ok_or(format!("{id} is no longer open."))
}

fn approve(state: &mut State, id: &str) -> Result<String, String> {
    let change = open_change(state, id)?;
    if change.stage != Stage::Proposed {
        return Ok(format!("{id} is already {}.", change.stage));
    }
    let blocked = rules(&change.action).forbidden(state, change.is_saving());
    if let Some(
        blocked @ (Blocked::AdviseMode
        | Blocked::Job { .. }
        | Blocked::OutOfBounds { .. }
        | Blocked::Move { .. }),
    ) = &blocked
    {
        return Err(format!("{id} cannot be approved. {}", blocked.text()));
    }
    stages::enter(state, Stage::Approved, None);
    let held_by =
        blocked.or(state.record.pause.map(|pause| Blocked::Paused { until: pause.until }));
    Ok(format!(
        "Approved {id}: {}.{}",
        change.action.text(),
        held_by.map(|blocked| format!(" {}", blocked.text())).unwrap_or_default()
    ))
}

fn reject(state: &mut State, id: &str) -> Result<String, String> {
    let change = open_change(state, id)?;
    if !change.stage.is_pending() {
        return Err(format!("{id} is already {}. `tidegate revert` undoes it.", change.stage));
    }
    stages::close(state, Reason::Declined);
    let until = state.now + state.policy.stand_back;
    let declined = change.aim().map(|aim| Declined { aim, until });
    state.record.declined.extend(declined);
    Ok(format!(
        "Rejected {id}.{}",
        declined.map(|it| format!(" {}", it.text())).unwrap_or_default()
    ))
}

fn revert(state: &mut State, id: &str) -> Result<String, String> {
    let applied = state.record.open.as_ref().filter(|change| !change.stage.is_pending());
    let change = applied.or(state.record.last.as_ref()).cloned().filter(|change| change.id == id);
    let change = change.ok_or(format!("{id} is not the latest change applied to this target."))?;
    let Undo::By(action) = rules(&change.action).undo(&change, state)? else {
        stages::enter(state, Stage::RollingBack, Some(Reason::Cancelled));
        let paused = pause(state, None);
        return Ok(format!(
            "Cancelling {id}. Moves that have finished stay, until it is reverted again. {paused}"
        ));
    };
    if let Some(blocked) = rules(&action).forbidden(state, false) {
        let by_hand = rules(&action).by_hand(state).map(|it| format!(" {it}")).unwrap_or_default();
        return Err(format!("{id} cannot be reverted. {}{by_hand}", blocked.text()));
    }
    if change.stage == Stage::Verifying {
        stages::close(state, Reason::Reverted);
    }
    let message = format!("Reverting {id}: {}. {}", action.text(), pause(state, None));
    stages::propose(state, Origin::Revert(id.into()), action);
    stages::enter(state, Stage::Approved, None);
    Ok(message)
}

fn pause(state: &mut State, span: Option<Seconds>) -> String {
    let until = span.map(|span| state.now + span);
    state.record.pause = Some(Pause { until });
    state.log(Event::Paused { until });
    Event::Paused { until }.text()
}

/// Also ends standing back, for an autoscaler too, and the waits after a change that went wrong
/// or was rejected.
fn resume(state: &mut State) -> String {
    let record = &mut state.record;
    let held = [
        record.pause.take().is_some(),
        record.standing_back_until.take().is_some(),
        record.resized_by_other.take().and(record.other_autoscaler.take()).is_some(),
        !std::mem::take(&mut record.harmed_by_rescale).is_empty(),
        record.backoff.take().is_some(),
        record.reroute_backoff.take().is_some(),
        !std::mem::take(&mut record.declined).is_empty(),
    ];
    if !held.contains(&true) {
        return "There was no such pause.".into();
    }
    state.log(Event::Resumed);
    Event::Resumed.text()
}
