//! Verdicts on a topology's executors, and on a cluster's nodes.

use proto_schemas::{Action, Origin, PlaceAdvice, PlaceVerdict, Reason, is_stale};

use crate::state::LastPlacement;
use crate::{State, stages};

pub fn receive(state: &mut State, PlaceVerdict { at, period, advice, .. }: PlaceVerdict) {
    let predates_a_change = state.record.last.as_ref().is_some_and(|last| last.since >= at);
    if predates_a_change || at <= state.last_placement.at || is_stale(at, period, state.now) {
        return;
    }
    (state.heard, state.last_placement) = (state.now, LastPlacement { at, period });
    let open = state.record.open.as_ref();
    if open.is_some_and(|it| !it.stage.is_pending() || it.origin != Origin::Placer) {
        return;
    }
    match (advice, open.map(|it| &it.action)) {
        (PlaceAdvice::NoChange(_), _) => stages::close(state, Reason::Withdrawn),
        (PlaceAdvice::PlaceExecutors(new), Some(Action::PlaceExecutors(open)))
            if (&open.from, &open.to) == (&new.from, &new.to) => {}
        (PlaceAdvice::ScaleNodes(new), Some(Action::ScaleNodes(open)))
            if (open.release, &open.nodes) == (new.release, &new.nodes) => {}
        (PlaceAdvice::PlaceExecutors(new), _) => stages::propose(state, Origin::Placer, new.into()),
        (PlaceAdvice::ScaleNodes(new), _) => stages::propose(state, Origin::Placer, new.into()),
    }
}
