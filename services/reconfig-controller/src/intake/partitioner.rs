//! Verdicts on a job's hot keys.

use proto_schemas::{
    Change, Diagnosis, Origin, Purpose, Reason, Reroute, RerouteJob, Rescale, Response,
    SkewVerdict, Stage, is_stale,
};

use crate::procedures::routed_on;
use crate::{State, stages};

pub fn receive(state: &mut State, verdict: SkewVerdict) {
    let is_news = |it: &&Diagnosis| {
        verdict.at > state.skew_planned && !is_stale(verdict.at, it.period, state.now)
    };
    let Some(diagnosis) = state.fresh_diagnosis().filter(is_news) else { return };
    let job = Rescale::new(&diagnosis.job, &diagnosis.job.parallelism());
    let proposals = verdict.operators.into_iter().filter_map(|advice| match advice.response {
        Response::Propose { reroute, purpose } => Some((*reroute, purpose, advice.skew)),
        _ => None,
    });
    let wanted = proposals
        .filter(|(reroute, ..)| is_next_routing(state, diagnosis, reroute))
        .min_by_key(|(_, purpose, _)| !purpose.is_urgent());
    state.skew_planned = verdict.at;
    let proposed = state.pending().filter(|it| it.origin.purpose().is_some());
    let Some((reroute, purpose, skew)) = wanted else {
        if proposed.is_some() {
            stages::close(state, Reason::Withdrawn);
        }
        return;
    };
    if proposed.is_some_and(|open| open.action.reroute() == Some(&reroute)) {
        return;
    }
    if purpose.is_urgent() {
        stages::cut_verification_short(state);
    }
    if state.record.open.as_ref().is_none_or(|open| gives_way(open, &reroute, purpose)) {
        let origin = Origin::Partitioner { purpose, skew: Box::new(skew) };
        stages::propose(state, origin, RerouteJob { job, reroute }.into());
    }
}

fn is_on_the_edge_of(change: &Change, reroute: &Reroute) -> bool {
    change.action.reroute().is_some_and(|it| it.edge == reroute.edge)
}

/// A verdict can be older than the change that has just reached the routers.
fn is_next_routing(state: &State, diagnosis: &Diagnosis, reroute: &Reroute) -> bool {
    let applied = state.record.open.iter().filter(|open| !open.stage.is_pending());
    let is_overtaken = applied
        .chain(&state.record.last)
        .any(|it| it.since > diagnosis.at && is_on_the_edge_of(it, reroute));
    let backs_off = state.record.reroute_backoff.is_some_and(|it| state.now < it.until);
    routed_on(diagnosis, &reroute.edge).is_some() && !is_overtaken && !backs_off
}

/// Spreading goes before a rescale that is only proposed: it is quicker, and may be enough.
fn gives_way(open: &Change, reroute: &Reroute, purpose: Purpose) -> bool {
    match (&open.origin, open.stage) {
        (Origin::Partitioner { .. }, Stage::Proposed | Stage::Approved) => true,
        (Origin::Partitioner { .. }, Stage::Verifying) => {
            purpose.is_urgent() && is_on_the_edge_of(open, reroute)
        }
        (Origin::Scaler(_), Stage::Proposed) => purpose.is_urgent(),
        _ => false,
    }
}
