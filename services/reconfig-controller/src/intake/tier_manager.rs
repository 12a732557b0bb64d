//! Verdicts on a broker's tiers.

use proto_schemas::{Action, Origin, Reason, TierVerdict, is_stale};

use crate::{State, stages};

pub fn receive(state: &mut State, verdict: TierVerdict) {
    let is_superseded = state.tiers.as_ref().is_some_and(|known| known.at >= verdict.at);
    let predates_moves = state.record.last.as_ref().is_some_and(|last| last.since >= verdict.at);
    if is_superseded || predates_moves || is_stale(verdict.at, verdict.period, state.now) {
        return;
    }
    let proposal = verdict.proposal.clone();
    (state.heard, state.tiers) = (state.now, Some(verdict));
    let open = state.record.open.as_ref();
    if open.is_some_and(|it| !it.stage.is_pending() || it.origin != Origin::TierManager) {
        return;
    }
    match (proposal, open.map(|it| &it.action)) {
        (None, _) => stages::close(state, Reason::Withdrawn),
        (Some(new), Some(Action::MoveReplicas(open))) if open.has_the_moves_of(&new) => {}
        (Some(new), _) => stages::propose(state, Origin::TierManager, new.into()),
    }
}
