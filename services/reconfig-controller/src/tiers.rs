//! Taking in the tier-manager's verdicts and the user's word on moves, and whether moves may begin.

use proto_schemas::{
    Change, Gap, Hazard, Origin, Pause, Reason, Relocation, Stage, TierVerdict, Wait, is_stale,
};
use service_kit::config::Mode;

use crate::Desk;
use crate::desk::Action;
use crate::gate::heeds_pause;

impl Desk {
    pub fn advised_on_tiers(&mut self, verdict: TierVerdict) {
        let superseded = self.tiers.as_ref().is_some_and(|known| known.at >= verdict.at);
        let predates_moves = self.record.last.as_ref().is_some_and(|last| last.since >= verdict.at);
        if superseded || predates_moves || is_stale(verdict.at, verdict.period, self.now) {
            return;
        }
        let proposal = verdict.proposal.clone();
        (self.heard, self.tiers) = (self.now, Some(verdict));
        let open = self.record.open.as_ref();
        if open.is_some_and(|it| !it.stage.is_pending() || it.origin != Origin::TierManager) {
            return;
        }
        match proposal {
            None => self.close(Reason::Withdrawn),
            Some(_) if self.wanted_moves().is_some() => {}
            Some(moves) => self.propose(Origin::TierManager, Action::Relocate(moves)),
        }
    }

    /// The open change's moves with their latest figures, if they are still proposed.
    pub(crate) fn wanted_moves(&self) -> Option<Relocation> {
        let proposal = self.tiers.as_ref()?.proposal.as_ref()?;
        self.relocation()?.has_the_moves_of(proposal).then(|| proposal.clone())
    }

    /// What rules out these moves for any purpose.
    pub(crate) fn forbids_moves(&self, relocation: &Relocation) -> Option<Wait> {
        let impediment = self.tiers.as_ref().and_then(|it| it.impediments.first().cloned());
        let impeded = impediment.zip(relocation.next()).map(|(impediment, first)| Wait::Unsafe {
            partition: first.partition.clone(),
            hazard: Hazard::Impeded { impediment },
        });
        let advised = (self.policy.mode == Mode::Advise).then_some(Wait::AdviseMode);
        advised.or(impeded).or(self.is_frozen().then_some(Wait::Frozen))
    }

    pub(crate) fn hindrance_to_moves(&self, change: &Change) -> Option<Wait> {
        let fresh = self.tiers.as_ref().is_some_and(|it| !is_stale(it.at, it.period, self.now));
        let stale = change.origin == Origin::TierManager && !fresh;
        let unsettled = stale.then_some(Wait::Unsettled { gap: Gap::Stale });
        self.held_by_user_or_setback(change).or_else(|| self.pause_or_freeze()).or(unsettled)
    }

    /// Either lets the step in flight finish, and no other begin.
    pub(crate) fn pause_or_freeze(&self) -> Option<Wait> {
        let heeded = self.record.open.as_ref().is_some_and(heeds_pause);
        let pause = self.record.pause.or(self.pause_of_all).filter(|_| heeded);
        let paused = pause.map(|Pause { until }| Wait::Paused { until });
        paused.or(self.is_frozen().then_some(Wait::Frozen))
    }

    /// Cancels moves that are in flight, or undoes those that have ended.
    pub(crate) fn revert_moves(
        &mut self,
        change: &Change,
        moves: &Relocation,
    ) -> Result<String, String> {
        let (id, undoing) = (&change.id, moves.reversed());
        if change.stage == Stage::Applying {
            self.enter(Stage::RollingBack, Some(Reason::Cancelled));
            let pause = self.pause(None);
            return Ok(format!(
                "Cancelling {id}. Moves that have finished stay, until it is reverted again. {pause}"
            ));
        }
        if !change.stage.is_final() {
            return Err(format!("{id} is still {}. Try again when it has finished.", change.stage));
        }
        if undoing.moves.is_empty() {
            return Err(format!("{id} moved nothing."));
        }
        if let Some(wait) = self.forbids_moves(&undoing) {
            return Err(format!("{id} cannot be reverted. {wait}"));
        }
        let message = format!("Reverting {id}: {undoing}. {}", self.pause(None));
        self.propose(Origin::Revert(id.clone()), Action::Relocate(undoing));
        self.enter(Stage::Approved, None);
        Ok(message)
    }
}
