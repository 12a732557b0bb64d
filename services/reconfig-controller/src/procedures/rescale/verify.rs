//! Comparing a rescale with its prediction, to undo one that did harm or bought nothing.

use proto_schemas::{
    Cause, Change, Diagnosis, Load, Motive, Reason, RecordsPerSec, Rescale, Stage, Time,
};

use super::output;
use crate::{State, verification};

type Verdict = Option<(Stage, Option<Reason>)>;

/// If the job keeps failing because keys were parted from their state, its vertices are not rescaled again.
pub fn crashing(rescale: &Rescale, change: &Change, state: &mut State, since: Time) -> Verdict {
    let verdict = verification::crashing(state, change, since)?;
    if state.diagnosis.as_ref()?.job.run.misplaced_keys {
        state.record.harmed_by_rescale.extend(rescale.changed().map(|it| it.name.clone()));
    }
    Some(verdict)
}

/// Counts the latest diagnosis, if it is of the new size.
pub fn by_load(rescale: &Rescale, change: &Change, state: &mut State) -> Verdict {
    let diagnosis =
        state.diagnosis.as_ref().filter(|it| verification::is_news(state, change, it))?;
    let load = diagnosis.load.as_ref().filter(|_| diagnosis.job.sizes() == rescale.after())?;
    let restart = change.effect.map_or(diagnosis.job.run.downtime, |effect| effect.restart);
    let effect = verification::effect(load, restart);
    let fault = output::fault(rescale, change, diagnosis, load)
        .or_else(|| fault(rescale, change, diagnosis, load));
    let counted =
        verification::count(state.record.verification, diagnosis.at, fault.is_some(), load);
    let is_hurting =
        counted.windows >= 2 && load.lag.unwrap_or_default() > state.policy.lag_objective / 2.0;
    state.record.verification = Some(counted);
    verification::note_effect(state, Some(effect));
    let harmed = match &fault {
        // A yield is steady only after three windows, and each one more writes wrong results.
        Some(Reason::OutputChanged { operator, .. }) => operator,
        Some(Reason::SourceCloned { operator, .. }) if counted.windows >= 3 => operator,
        Some(Reason::FellBehind { .. }) if is_hurting => return Some((Stage::RollingBack, fault)),
        _ => return verification::verdict(counted, state, fault),
    };
    state.record.harmed_by_rescale.push(harmed.clone());
    Some((Stage::RollingBack, fault))
}

/// Throughput shows capacity only while an operator is saturated.
fn fault(rescale: &Rescale, change: &Change, diagnosis: &Diagnosis, load: &Load) -> Option<Reason> {
    let rationale = change.origin.rationale()?;
    let (before, predicted, observed) =
        (rationale.evidence.capacity?, rationale.prediction.capacity?, load.throughput);
    let saturated = |grew: bool| {
        // Behind routers an uneven load is no fault of the size: it is a hot key that has yet to be
        // spread, or the queue that an unaligned checkpoint has given back to a few instances.
        let operators =
            diagnosis.job.operators.iter().zip(&load.operators).filter(|(operator, own)| {
                let has_routers = operator.split.as_ref().is_some_and(|it| it.routed.is_some());
                own.saturated && !(grew && has_routers && own.spread.hot_share.is_some())
            });
        let mut resized =
            operators.filter_map(|(operator, _)| rescale.changed().find(|it| it.id == operator.id));
        resized.any(|resize| (resize.to > resize.from) == grew)
    };
    match rationale.motive {
        Motive::Objective | Motive::Headroom | Motive::Forecast => {
            let restated = capacity_before(&rationale.evidence.cause, diagnosis, load);
            let correction = restated.and_then(|it| it.over(before)).unwrap_or(1.0);
            let (before, predicted) = (before * correction, predicted * correction);
            let least_gain = (before * 0.1).min((predicted - before) / 4.0);
            let arrival = rationale.evidence.arrival;
            let ended_the_overload = before < arrival && observed >= arrival;
            (saturated(true) && !ended_the_overload && observed < before + least_gain)
                .then_some(Reason::BoughtNothing { before, after: observed })
        }
        Motive::Saving => {
            let keeps_up = load.backlog.is_some() && observed >= load.arrival * 0.98;
            // A load that has risen past the prediction calls for a size of its own, not the old one.
            let outgrown = rationale.evidence.arrival <= predicted && load.arrival > predicted;
            (saturated(false) && !outgrown && !keeps_up && observed < predicted * 0.9)
                .then_some(Reason::FellBehind { predicted, observed })
        }
        Motive::Bounds | Motive::Channels => None,
    }
}

/// What the short operator could do, in source records at the present selectivity. One that has
/// fallen since the change was proposed would otherwise pass for a gain.
fn capacity_before(cause: &Cause, diagnosis: &Diagnosis, load: &Load) -> Option<RecordsPerSec> {
    let Cause::ShortOfCapacity { operator, capacity, .. } = cause else { return None };
    let operators = diagnosis.job.operators.iter().zip(&load.operators);
    let mut named = operators.filter(|(it, _)| it.name == *operator);
    let (_, own) = named.next().filter(|_| named.next().is_none())?;
    Some(*capacity * load.arrival.over(own.demand)?)
}
