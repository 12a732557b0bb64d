//! Whether a change may go to the engine now.

use proto_schemas::{
    Cause, Change, Gap, Obstacle, Origin, Reason, Rescale, Seconds, Stage, Time, Wait, is_stale,
};
use service_kit::config::Mode;

use crate::Desk;
use crate::slots::Claim;

/// A change that only the cluster can still hold up.
pub struct Ready {
    pub id: String,
    pub claim: Claim,
}

/// A pause asks for the job to stay as the user wants it, which is what these two restore.
pub(crate) fn heeds_pause(change: &Change) -> bool {
    !matches!(change.origin, Origin::Revert(_) | Origin::Repair)
}

impl Desk {
    /// The open change, if it is due to go to the engine. Otherwise notes what it waits for.
    pub(crate) fn ready(&mut self) -> Option<Ready> {
        let change = self
            .record
            .open
            .clone()
            .filter(|it| self.record.attempt.is_none() && it.reroute.is_none())?;
        let rescale = match change.stage {
            Stage::Proposed | Stage::Approved => {
                self.record.waiting = self.hindrance(&change);
                self.record.waiting.is_none().then(|| change.rescale.clone())?
            }
            Stage::RollingBack => self.undoing(&change)?,
            _ => return None,
        };
        let job = &self.diagnosis.as_ref()?.job;
        let saving = change.is_saving() && change.stage.is_pending();
        let claim = Claim {
            slots: rescale
                .slots_to
                .saturating_sub(rescale.slots_from.saturating_add(job.idle_slots)),
            saving,
            until: self.deadline(self.now) + Seconds(60.0),
        };
        Some(Ready { id: change.id, claim })
    }

    /// Whether a pause of all targets stops the open change.
    pub(crate) fn is_pausable(&self) -> bool {
        self.record
            .open
            .as_ref()
            .is_some_and(|change| change.stage.is_pending() && heeds_pause(change))
    }

    /// The rescale that undoes a change, unless the user's limits or the cluster rule that out.
    fn undoing(&mut self, change: &Change) -> Option<Rescale> {
        let reversed = change.rescale.reversed();
        let timed_out =
            self.record.waiting.clone().filter(|_| self.now > self.deadline(change.since));
        let Some(blocked) = self.forbids(&reversed, false).or(timed_out) else {
            return Some(reversed);
        };
        let harm = Box::new(change.reason.clone().unwrap_or(Reason::Unverified));
        self.close(Reason::CannotUndo { harm, blocked });
        None
    }

    /// What rules out a restart for any purpose: danger to the job's data, the mode, and the user's limits.
    pub(crate) fn forbids(&self, rescale: &Rescale, saving: bool) -> Option<Wait> {
        let job = self.diagnosis.as_ref().map(|diagnosis| &diagnosis.job);
        // A rearrangement is judged by the workers that it restarts, when its topology is read.
        let applies =
            |it: &&Obstacle| !rescale.is_empty() || !matches!(it, Obstacle::BoltState { .. });
        if let Some(obstacle) = job.and_then(|job| job.obstacles.iter().find(applies)) {
            return Some(Wait::Obstacle { obstacle: obstacle.clone() });
        }
        if self.policy.mode == Mode::Advise {
            return Some(Wait::AdviseMode);
        }
        let operators = job.map_or(&[][..], |job| &job.operators);
        let out_of_bounds = rescale.changed().find(|resize| {
            operators
                .iter()
                .any(|it| it.id == resize.id && !self.policy.bounds(it).contains(&resize.to))
        });
        if let Some(resize) = out_of_bounds {
            return Some(Wait::OutOfBounds { operator: resize.name.clone() });
        }
        if self.is_frozen() {
            return Some(Wait::Frozen);
        }
        // Savings leave half of the budget for restoring the objective.
        let budget = self.policy.restarts_per_hour.div_ceil(if saving { 2 } else { 1 });
        let oldest_that_counts =
            self.record.restarts.iter().rev().nth(budget.saturating_sub(1) as usize)?;
        Some(Wait::RestartBudget { until: *oldest_that_counts + Seconds(3600.0) })
    }

    /// A new routing restarts nothing, so far less rules it out.
    pub(crate) fn forbids_reroute(&self) -> Option<Wait> {
        let mut obstacles = self.diagnosis.iter().flat_map(|diagnosis| &diagnosis.job.obstacles);
        obstacles
            .find(|it| !it.is_about_restarts())
            .map(|it| Wait::Obstacle { obstacle: it.clone() })
            .or((self.policy.mode == Mode::Advise).then_some(Wait::AdviseMode))
            .or(self.is_frozen().then_some(Wait::Frozen))
    }

    pub(crate) fn forbids_change(&self, change: &Change) -> Option<Wait> {
        match (&change.reroute, &change.relocation) {
            (Some(_), _) => self.forbids_reroute(),
            (_, Some(moves)) => self.forbids_moves(moves),
            _ => self.forbids(&change.rescale, change.is_saving()),
        }
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.policy.freeze.iter().any(|freeze| freeze.covers(self.now))
    }

    pub(crate) fn hindrance(&self, change: &Change) -> Option<Wait> {
        self.held_by_user_or_setback(change).or_else(|| self.unsettled(change))
    }

    pub(crate) fn held_by_user_or_setback(&self, change: &Change) -> Option<Wait> {
        let (record, now) = (&self.record, self.now);
        let unapproved = change.stage == Stage::Proposed;
        let setback = record
            .setback
            .filter(|_| change.reroute.is_none())
            .filter(|it| unapproved && it.saving == change.is_saving() && now < it.until);
        self.forbids_change(change)
            .or_else(|| self.learned_hazard(change).filter(|_| heeds_pause(change)))
            .or(record
                .pause
                .filter(|_| heeds_pause(change))
                .map(|pause| Wait::Paused { until: pause.until }))
            .or(record
                .standing_back_until
                .filter(|_| unapproved)
                .map(|until| Wait::StandingBack { until }))
            .or((unapproved && self.policy.mode == Mode::Approve).then_some(Wait::Approval))
            .or(setback.map(|setback| Wait::Setback { until: setback.until }))
    }

    /// What earlier changes have shown, the job's own or someone else's.
    fn learned_hazard(&self, change: &Change) -> Option<Wait> {
        let was_harmed =
            change.rescale.changed().find(|it| self.record.harmed_by_rescale.contains(&it.name));
        let was_harmed = was_harmed.map(|it| Wait::HarmedByRescale { operator: it.name.clone() });
        self.record.other_autoscaler.map(|since| Wait::OtherAutoscaler { since }).or(was_harmed)
    }

    fn unsettled(&self, change: &Change) -> Option<Wait> {
        let stale = Some(Wait::Unsettled { gap: Gap::Stale });
        let Some(diagnosis) = self.fresh_diagnosis() else { return stale };
        let planned = change.rationale().is_some();
        match &diagnosis.cause {
            // A size that is already decided needs a running job, and no rates.
            Cause::NotEnoughData { gap: Gap::FirstReading | Gap::Incomplete { .. } }
                if !planned => {}
            // Reverting may be what ends a crash loop.
            Cause::NotEnoughData { gap: Gap::CrashLoop { .. } }
                if matches!(change.origin, Origin::Revert(_)) =>
            {
                return None;
            }
            Cause::NotEnoughData { gap } => return Some(Wait::Unsettled { gap: gap.clone() }),
            _ if change.purpose().is_some()
                && is_stale(self.skew_verdict, diagnosis.period, self.now) =>
            {
                return stale;
            }
            _ if planned
                && (!self.verdict.1 || is_stale(self.verdict.0, diagnosis.period, self.now)) =>
            {
                return stale;
            }
            _ => {}
        }
        // Flink would hold the request anyway. Held here, it can still be superseded.
        let up_for = diagnosis.job.run.up_for + (self.now - diagnosis.at);
        (up_for < diagnosis.job.cooldown && change.reroute.is_none()).then_some(Wait::Cooldown)
    }

    pub(crate) fn deadline(&self, began: Time) -> Time {
        let cooldown = self.diagnosis.as_ref().map(|diagnosis| diagnosis.job.cooldown);
        began + self.policy.apply_timeout + cooldown.unwrap_or_default()
    }
}
