//! Verdicts on a job's size.

use proto_schemas::{
    Advice, Blocked, Change, Motive, Origin, Proposal, Reason, Rescale, Seconds, Stage, Verdict,
    is_stale,
};

use crate::{State, stages};

pub fn receive(state: &mut State, verdict: Verdict) {
    if verdict.at <= state.last_plan.at {
        return;
    }
    (state.last_plan.at, state.last_plan.still_wanted) = (verdict.at, false);
    let has_proposed = state.pending().is_some_and(|it| it.origin.rationale().is_some());
    match verdict.advice {
        Advice::Propose(proposal) => consider(state, *proposal),
        Advice::NoChange(why) if has_proposed && !why.is_undecided() => {
            stages::close(state, Reason::Withdrawn)
        }
        Advice::NoChange(_) => {}
    }
}

fn consider(state: &mut State, Proposal { rescale, rationale }: Proposal) {
    let Some(diagnosis) = state.fresh_diagnosis() else { return };
    let (job, period) = (&diagnosis.job, diagnosis.period);
    if job.run.id != rescale.run_id
        || job.sizes() != rescale.before()
        || is_stale(state.last_plan.at, period, state.now)
    {
        return;
    }
    if matches!(rationale.motive, Motive::Objective | Motive::Forecast) {
        stages::cut_verification_short(state);
    }
    if state.record.open.as_ref().is_none_or(|open| gives_way(open, &rescale, period, state)) {
        stages::propose(state, Origin::Scaler(Box::new(rationale.clone())), rescale.into());
    }
    if state.pending().is_some_and(|open| open.origin.rationale().is_some()) {
        (state.last_plan.still_wanted, state.last_plan.rationale) = (true, Some(rationale));
    }
}

/// Whether the open change is replaced by a proposal to `rescale`.
fn gives_way(open: &Change, rescale: &Rescale, period: Seconds, state: &State) -> bool {
    let is_only_proposed = open.stage == Stage::Proposed;
    match &open.origin {
        _ if !open.stage.is_pending() => false,
        Origin::Scaler(_) => open.action.rescale() != Some(rescale),
        // A rescale goes before a placement, which depends on the parallelism.
        Origin::Placer => is_only_proposed,
        Origin::Partitioner { purpose, .. } => {
            is_stale(state.skew_planned, period, state.now)
                || !purpose.is_urgent() && is_only_proposed
        }
        // The scaler may know a smaller step than the whole of an earlier size.
        Origin::Redeploy => {
            matches!(state.record.waiting, Some(Blocked::NoSlots { .. }))
                && open.action.rescale().is_some_and(|it| rescale.slots_to < it.slots_to)
        }
        _ => false,
    }
}
