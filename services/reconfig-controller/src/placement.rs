//! The placer's verdicts, and the undoing of its changes.

use proto_schemas::{
    Change, Gap, Origin, PlaceAdvice, PlaceVerdict, Reason, Stage, Wait, is_stale,
};

use crate::Desk;
use crate::desk::Action;

impl Desk {
    pub fn advised_on_placement(&mut self, verdict: PlaceVerdict) {
        let predates = self.record.last.as_ref().is_some_and(|last| last.since >= verdict.at);
        if predates || verdict.at <= self.placed.0 || is_stale(verdict.at, verdict.period, self.now)
        {
            return;
        }
        (self.heard, self.placed) = (self.now, (verdict.at, verdict.period));
        let open = self.record.open.as_ref();
        if open.is_some_and(|it| !it.stage.is_pending() || it.origin != Origin::Placer) {
            return;
        }
        let (rearrangement, shift) =
            (open.and_then(|it| it.rearrangement.as_ref()), open.and_then(|it| it.shift.as_ref()));
        match verdict.advice {
            PlaceAdvice::Hold(_) => self.close(Reason::Withdrawn),
            PlaceAdvice::Rearrange(new)
                if rearrangement.is_some_and(|it| (&it.from, &it.to) == (&new.from, &new.to)) => {}
            PlaceAdvice::Rearrange(new) => self.propose(Origin::Placer, Action::Rearrange(new)),
            PlaceAdvice::Shift(new)
                if shift.is_some_and(|it| (it.release, &it.nodes) == (new.release, &new.nodes)) => {
            }
            PlaceAdvice::Shift(new) => self.propose(Origin::Placer, Action::Shift(new)),
        }
    }

    pub(crate) fn placer_is_silent(&self, change: &Change) -> Option<Wait> {
        let silent =
            change.origin == Origin::Placer && is_stale(self.placed.0, self.placed.1, self.now);
        silent.then_some(Wait::Unsettled { gap: Gap::Stale })
    }

    /// Undoes a rearrangement or a shift of nodes.
    pub(crate) fn revert_placement(&mut self, change: &Change) -> Result<String, String> {
        let id = &change.id;
        if !matches!(change.stage, Stage::Verifying | Stage::Done) {
            return Err(format!("{id} is {}, so there is nothing to revert now.", change.stage));
        }
        if let Some(wait) = self.forbids(&change.rescale, false) {
            return Err(format!("{id} cannot be reverted. {wait}"));
        }
        let action = match (&change.rearrangement, &change.shift) {
            (Some(it), _) => Action::Rearrange(Box::new(it.reversed())),
            (_, Some(it)) => Action::Shift(it.reversed()),
            _ => return Err(format!("{id} placed nothing.")),
        };
        if change.stage == Stage::Verifying {
            self.close(Reason::Reverted);
        }
        let pause = self.pause(None);
        self.propose(Origin::Revert(id.clone()), action);
        self.enter(Stage::Approved, None);
        Ok(format!("Reverting {id}. {pause}"))
    }
}
