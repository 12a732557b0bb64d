//! Whether a job can give slots back.

use dataflow::pressure::{fewest_readers, is_behind};
use proto_schemas::{Cause, Motive, NoChange, RecordsPerSec, Seconds, ServiceTime};

use crate::choice::Choice;
use crate::foresight;
use crate::grow::drains_in;
use crate::model::{Group, Model};

/// The load must have been low for at least this long, however much a restart would save.
const SHORTEST_CALM: Seconds = Seconds(20.0);

/// Sizes for the peak of the shortest stretch of the past in which the saving would have paid for
/// a restart. The time for which the load has been low is the guess at how long it will stay so.
pub fn consider(model: &Model) -> Result<Choice, NoChange> {
    let (job, objective, restarts) =
        (model.job, model.policy.lag_objective, &model.learned.restarts);
    if is_behind(model.load, objective) {
        return Err(NoChange::CatchingUp { drains_in: drains_in(model) });
    }
    // What waits behind a watermark or a partition comes all at once when that moves again.
    if let Some(cause) = model.diagnosis.causes().find(|cause| cause.is_fault()) {
        return Err(NoChange::Fault { cause: cause.clone() });
    }
    let shortest_calm = SHORTEST_CALM.max(objective / 2.0).max(model.diagnosis.period * 3.0);
    if foresight::has_season(model) {
        return by_schedule(model, shortest_calm);
    }
    let ahead = foresight::by_trend(model).map(|it| it.rates).unwrap_or_default();
    let sized_for_peak = |lookback| sized_for(model, lookback, &ahead);
    let saved_over =
        |lookback: Seconds| job.slots().saturating_sub(job.slots_for(&sized_for_peak(lookback)));
    let calm_needed = |saved: u32| {
        restarts.payback(job, job.slots(), saved, objective).max(shortest_calm)
            * restarts.patience()
    };
    let slots_saved = saved_over(Seconds::ZERO);
    if slots_saved == 0 {
        return Err(NoChange::RightSize);
    }
    if model.learned.samples.steady_rise().is_some() {
        return Err(NoChange::LoadIsRising);
    }
    let not_yet = NoChange::RestartCostsMoreThanItSaves {
        slots_saved,
        needs_calm_for: calm_needed(slots_saved),
    };
    let mut saved = slots_saved;
    let lookback = loop {
        let lookback = calm_needed(saved);
        match saved_over(lookback) {
            _ if lookback > model.lasted(model.learned.calm_since) => return Err(not_yet),
            0 => return Err(not_yet),
            fewer if fewer < saved => saved = fewer,
            _ => break lookback,
        }
    };
    // If a peak is about to drop out of the lookback, one restart a little later does the work of two.
    let soon = lookback * 0.8 - model.diagnosis.period;
    if f64::from(saved_over(soon.max(Seconds::ZERO))) >= 1.25 * f64::from(saved) {
        return Err(not_yet);
    }
    Ok(Choice::new(sized_for_peak(lookback), Motive::Saving))
}

/// A season tells how long the load will stay low, so there is no need to wait and see.
fn by_schedule(model: &Model, shortest_calm: Seconds) -> Result<Choice, NoChange> {
    let has_spare = model.utilisation_now() < model.policy.target_utilisation;
    let provision =
        has_spare.then(|| foresight::by_season(model)).flatten().ok_or(NoChange::RightSize)?;
    let (job, expected) = (model.job, provision.expected);
    let hold = match model.diagnosis.cause {
        Cause::SpareCapacity { .. } => NoChange::LoadWillReturn { expected },
        _ => NoChange::RightSize,
    };
    if !provision.pays || model.lasted(model.learned.calm_since) < shortest_calm {
        return Err(hold);
    }
    let parallelism = sized_for(model, shortest_calm, &provision.rates);
    if job.slots_for(&parallelism) >= job.slots() {
        return Err(hold);
    }
    Ok(Choice { expected: Some(expected), ..Choice::new(parallelism, Motive::Saving) })
}

/// For the peak of the last `lookback`, and for the sources to be readable at the rates `ahead`.
fn sized_for(model: &Model, lookback: Seconds, ahead: &[RecordsPerSec]) -> Vec<u32> {
    let since = model.now() - lookback;
    let (known, loads) = (&model.learned.operators, &model.load.operators);
    let peak = |(known, level): (&crate::learned::OfOperator, &RecordsPerSec)| {
        RecordsPerSec(known.demand.since(since)).max(*level)
    };
    let ahead =
        model.demand_at(ahead).into_iter().map(|rate| rate * model.policy.target_utilisation);
    let demand = known.iter().zip(&model.demand).map(peak).zip(ahead);
    let demand: Vec<_> = demand.map(|(past, ahead)| past.max(ahead)).collect();

    // An operator that gets nothing while records arrive may sit behind a window that has yet to fire.
    let is_silent = |operator: usize| loads[operator].input.0 == 0.0 && model.arrival().0 > 0.0;
    let sharing_group = |operator: usize| model.job.operators[operator].sharing_group;
    let tells_nothing = |operator: usize| {
        let mut sharers =
            (0..loads.len()).filter(|other| sharing_group(*other) == sharing_group(operator));
        loads[operator].busy.is_none() || sharers.all(is_silent)
    };
    let least = model.sizes(|group| {
        if group.members.iter().copied().any(tells_nothing) {
            return group.base;
        }
        // Time spent on timers or on a burst counts, whatever the rate of records says.
        let busy =
            group.members.iter().map(|member| known[*member].busy.since(since)).fold(0.0, f64::max);
        let for_demand =
            model.fit(group, &demand, model.policy.target_utilisation, ServiceTime::cautious).0;
        let readers = group.members.iter().map(|it| fewest_readers(&loads[*it], demand[*it]));
        readers.fold(for_demand.max((busy - 0.05).ceil() as u32), u32::max).min(group.base)
    });
    let wish = |group: &Group| {
        if group.members.iter().copied().any(is_silent) {
            group.base
        } else {
            model.roomy(group, &demand).min(group.base)
        }
    };
    model.widen_for_free(&least, wish)
}
