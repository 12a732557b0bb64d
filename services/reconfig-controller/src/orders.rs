//! The user's commands.

use proto_schemas::{
    Change, Declined, Event, Known, Order, Origin, Pause, Reason, Recipe, Reply, Reroute, Seconds,
    Stage, Time, Wait,
};

use crate::Desk;
use crate::desk::Action;

/// Leaves room for clocks that disagree.
const FRESH_FOR: Seconds = Seconds(60.0);

impl Desk {
    pub fn obey(&mut self, order: Order, sent: Time) -> Reply {
        self.pass_time();
        if sent <= self.record.commanded || (self.now - sent).0.abs() > FRESH_FOR.0 {
            let message = format!(
                "The command came twice or late: it was sent at {sent}, and it is {} here.",
                self.now
            );
            return Reply { accepted: false, message };
        }
        let result = match order {
            Order::Approve { id } => self.approve(&id),
            Order::Reject { id } => self.reject(&id),
            Order::Revert { id } => self.revert(&id),
            Order::Pause { span } => Ok(self.pause(span)),
            Order::Resume => Ok(self.resume()),
        };
        if result.is_ok() {
            self.record.commanded = sent;
        }
        Reply { accepted: result.is_ok(), message: result.unwrap_or_else(|refusal| refusal) }
    }

    fn open_change(&self, id: &str) -> Result<Change, String> {
        let open = self.record.open.clone().filter(|change| change.id == id);
        open.ok_or(format!("{id} is no longer open."))
    }

    fn approve(&mut self, id: &str) -> Result<String, String> {
        let change = self.open_change(id)?;
        if change.stage != Stage::Proposed {
            return Ok(format!("{id} is already {}.", change.stage));
        }
        let blocked = self.forbids_change(&change);
        if let Some(
            wait @ (Wait::AdviseMode
            | Wait::Obstacle { .. }
            | Wait::OutOfBounds { .. }
            | Wait::Unsafe { .. }),
        ) = &blocked
        {
            return Err(format!("{id} cannot be approved. {wait}"));
        }
        self.enter(Stage::Approved, None);
        let waits = blocked.or(self.record.pause.map(|pause| Wait::Paused { until: pause.until }));
        Ok(format!(
            "Approved {id}: {}.{}",
            change.action(),
            waits.map(|wait| format!(" {wait}")).unwrap_or_default()
        ))
    }

    fn reject(&mut self, id: &str) -> Result<String, String> {
        let change = self.open_change(id)?;
        if !change.stage.is_pending() {
            return Err(format!("{id} is already {}. `tidegate revert` undoes it.", change.stage));
        }
        self.close(Reason::Declined);
        let until = self.now + self.policy.stand_back;
        let declined = change.aim().map(|aim| Declined { aim, until });
        self.record.declined.extend(declined);
        Ok(format!("Rejected {id}.{}", declined.map(|it| format!(" {it}")).unwrap_or_default()))
    }

    fn revert(&mut self, id: &str) -> Result<String, String> {
        let applied = self.record.open.as_ref().filter(|change| !change.stage.is_pending());
        let change =
            applied.or(self.record.last.as_ref()).cloned().filter(|change| change.id == id);
        let change =
            change.ok_or(format!("{id} is not the latest change applied to this target."))?;
        if let Some(moves) = &change.relocation {
            return self.revert_moves(&change, moves);
        }
        if change.rescale.is_empty() {
            return self.revert_placement(&change);
        }
        if matches!(change.stage, Stage::Applying | Stage::RollingBack) {
            return Err(format!("{id} is still {}. Try again when it has finished.", change.stage));
        }
        let in_effect = |known: &Known| {
            known.run_id == change.rescale.run_id && known.requested == change.rescale.after()
        };
        let in_effect = match &change.reroute {
            Some(reroute) => self.is_in_effect(reroute),
            None => self.record.known.as_ref().is_some_and(in_effect),
        };
        if !in_effect {
            return Err(format!("{id} is no longer in effect."));
        }
        let undoing = Change {
            origin: Origin::Revert(id.into()),
            rescale: change.rescale.reversed(),
            reroute: change.reroute.as_ref().map(Reroute::reversed),
            ..change
        };
        if let Some(wait) = self.forbids_change(&undoing) {
            let job =
                self.diagnosis.as_ref().map(|it| &it.job).filter(|_| undoing.reroute.is_none());
            let recipe = job.and_then(|job| Recipe::of(job, &undoing.rescale));
            let by_hand = recipe.map(|it| format!(" {it}")).unwrap_or_default();
            return Err(format!("{id} cannot be reverted. {wait}{by_hand}"));
        }
        if undoing.stage == Stage::Verifying {
            self.close(Reason::Reverted);
        }
        let message = format!("Reverting {id}: {}. {}", undoing.action(), self.pause(None));
        let action = match undoing.reroute {
            Some(reroute) => Action::Reroute(undoing.rescale, reroute),
            None => Action::Resize(undoing.rescale),
        };
        self.propose(undoing.origin, action);
        self.enter(Stage::Approved, None);
        Ok(message)
    }

    pub(crate) fn pause(&mut self, span: Option<Seconds>) -> String {
        let until = span.map(|span| self.now + span);
        self.record.pause = Some(Pause { until });
        self.log(Event::Paused { until });
        Event::Paused { until }.to_string()
    }

    /// Also ends standing back, for an autoscaler too, and the waits after a change that went wrong
    /// or was rejected.
    fn resume(&mut self) -> String {
        let record = &mut self.record;
        let held = [
            record.pause.take().is_some(),
            record.standing_back_until.take().is_some(),
            record.resized_by_other.take().and(record.other_autoscaler.take()).is_some(),
            !std::mem::take(&mut record.harmed_by_rescale).is_empty(),
            record.setback.take().is_some(),
            record.routing_setback.take().is_some(),
            !std::mem::take(&mut record.declined).is_empty(),
        ];
        if !held.contains(&true) {
            return "There was no such pause.".into();
        }
        self.log(Event::Resumed);
        Event::Resumed.to_string()
    }
}
