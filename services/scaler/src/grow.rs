//! Whether a job must grow, and to what.

use dataflow::pressure::{drain_time, is_behind};
use proto_schemas::{
    Expected, Job, Limit, Motive, NoChange, RecordsPerSec, Routing, Seconds, ServiceTime,
};

use crate::choice::Choice;
use crate::foresight;
use crate::model::{Group, Model};

/// The share of the objective that waiting and restarting may use. The rest is for surprises.
const USABLE: f64 = 0.9;
/// Catching up never asks for more than this multiple of the arrival rate.
const MOST_CATCH_UP: f64 = 4.0;
/// The gain in capacity that is worth a restart when it does not end the overload.
const WORTHWHILE: f64 = 1.1;
const WORTHWHILE_PAST_A_HOT_KEY: f64 = 1.25;

/// `None` if the job has no need to grow.
pub fn consider(model: &Model) -> Option<Result<Choice, NoChange>> {
    let foreseen = foresight::is_about_to_overload(model);
    let motive = if model.utilisation_now() > 1.0 {
        if foreseen { Ok(()) } else { urgency(model) }.map(|()| Motive::Objective)
    } else if foreseen {
        Ok(Motive::Forecast)
    } else if catches_up_too_slowly(model) {
        Ok(Motive::Objective)
    } else if model.lasted(model.learned.tight_since)
        >= model.policy.lag_objective.max(Seconds(60.0))
    {
        Ok(Motive::Headroom)
    } else {
        return None;
    };
    // Caches are cold and counters young just after a restart.
    let settling = model.job.run.up_for
        < (model.diagnosis.period * 2.0).max(model.restart_time() * 2.0).max(Seconds(5.0));
    Some(if settling {
        Err(NoChange::Settling { left: None })
    } else {
        motive.and_then(|motive| size(model, motive))
    })
}

pub fn affordable(job: &Job) -> u32 {
    job.slots().saturating_add(job.idle_slots).saturating_add(job.cluster_offers)
}

/// `Ok` when waiting for one more window would put the objective at risk, or the overload has lasted.
fn urgency(model: &Model) -> Result<(), NoChange> {
    let (objective, period) = (model.policy.lag_objective, model.diagnosis.period);
    let (excess, lasted) =
        (model.utilisation_now() - 1.0, model.lasted(model.learned.overloaded_since));
    let Some(lag) = model.load.lag else {
        return if lasted >= (objective / 4.0).max(period * 3.0) {
            Ok(())
        } else {
            Err(NoChange::AwaitingEvidence)
        };
    };
    let reserve = model.learned.restarts.reserve(model.job, objective);
    let acts_at = (objective * USABLE - reserve).max(objective / 4.0);
    // The newest record will wait for the whole backlog, even if nothing more arrives.
    let capacity = model.capacity(&model.job.parallelism()).unwrap_or_default();
    let committed =
        capacity.time_for(model.load.backlog.unwrap_or(0) as f64).unwrap_or_default().max(lag);
    let unconfirmed = model.level.just_moved
        && (model.level.before.is_some() || lasted < model.load.window * 1.5);
    if unconfirmed || excess < 2.0 * model.level.error && committed < acts_at {
        Err(NoChange::AwaitingEvidence)
    } else if committed + (period + model.time_to_restart()) * excess < acts_at
        && lasted < objective
    {
        Err(NoChange::MayBeABurst { lag, acts_at })
    } else {
        Ok(())
    }
}

/// How long working off a backlog should take. A long one is given longer, or catching up would
/// take every slot in the cluster.
fn catch_up_time(model: &Model) -> Seconds {
    let for_backlog =
        (model.load.lag.unwrap_or_default() / (MOST_CATCH_UP - 1.0)).min(Seconds(1800.0));
    for_backlog
        .max(Seconds(30.0))
        .max(model.policy.lag_objective * 2.0)
        .max(model.restart_time() * 10.0)
}

pub fn drains_in(model: &Model) -> Option<Seconds> {
    drain_time(
        model.load.backlog? as f64,
        model.capacity(&model.job.parallelism())?,
        model.arrival(),
    )
}

fn catches_up_too_slowly(model: &Model) -> bool {
    model.load.saturated()
        && model.load.lag.is_some_and(|lag| lag > model.policy.lag_objective)
        && model.utilisation_now() > 1.0 / MOST_CATCH_UP
        && drains_in(model).is_none_or(|time| time > catch_up_time(model) * 2.0)
}

/// The rate at which each source must be readable: with headroom, and with enough to spare for
/// its backlog and the one that the restart will add.
fn rates_wanted(model: &Model) -> Vec<RecordsPerSec> {
    let downtime = model.checkpoint_time() + model.restart_time();
    let wanted = |(&rate, &source): (&RecordsPerSec, &usize)| {
        let rate = rate * (1.0 + model.level.error.min(0.1));
        let backlog = model.load.operators[source].backlog.unwrap_or(0) as f64 + rate * downtime;
        let catching_up =
            (rate + RecordsPerSec(backlog / catch_up_time(model).0)).min(rate * MOST_CATCH_UP);
        catching_up.max(rate / model.policy.target_utilisation)
    };
    model.level.rates.iter().zip(&model.sources).map(wanted).collect()
}

/// The rates wanted, raised to whatever the forecasts ask for, with the forecast that asks most.
fn with_forecasts(
    model: &Model,
    mut rates: Vec<RecordsPerSec>,
) -> (Vec<RecordsPerSec>, Option<Expected>) {
    let mut expected = None;
    let forecasts = [foresight::by_trend, foresight::by_season, foresight::by_slope];
    for provision in forecasts.into_iter().filter_map(|forecast| forecast(model)) {
        for (rate, ahead) in
            rates.iter_mut().zip(provision.rates).filter(|(rate, ahead)| *ahead > **rate)
        {
            (*rate, expected) = (ahead, Some(provision.expected));
        }
    }
    (rates, expected)
}

fn size(model: &Model, motive: Motive) -> Result<Choice, NoChange> {
    let job = model.job;
    let (rates, expected) = with_forecasts(model, rates_wanted(model));
    let wanted = model.demand_at(&rates);
    let scaled = |share: f64| wanted.iter().map(|rate| *rate * share).collect::<Vec<_>>();
    let fitted = |share: f64| {
        let demand = scaled(share);
        let least = model
            .sizes(|group| model.fit(group, &demand, 1.0, ServiceTime::proven).0.max(group.base));
        model.widen_for_free(&least, |group| {
            model.roomy(group, &scaled(share * model.policy.target_utilisation))
        })
    };
    let gain = |parallelism: &[u32]| {
        model.utilisation(&job.parallelism(), &wanted)
            / model.utilisation(parallelism, &wanted).max(1e-9)
    };

    // No operator is sized for much more than the most limited one can pass on.
    let (attainable, limit) = tightest_limit(model, &wanted);
    let share = (attainable * 1.15).min(1.0);
    let parallelism = fitted(share);
    let worthwhile = if matches!(limit, Some(Limit::HotKey { .. })) {
        WORTHWHILE_PAST_A_HOT_KEY
    } else {
        WORTHWHILE
    };
    let cures = limit.is_none()
        || model.utilisation_now() > 1.0 && model.utilisation(&parallelism, &model.demand) <= 1.0;
    if gain(&parallelism) < if cures { 1.01 } else { worthwhile } {
        return match limit {
            Some(limit) => trim(model, &scaled(share), limit),
            None if is_behind(model.load, model.policy.lag_objective) => {
                Err(NoChange::CatchingUp { drains_in: drains_in(model) })
            }
            None => Err(NoChange::RightSize),
        };
    }

    let (slots, offered) = (job.slots_for(&parallelism), affordable(job));
    if slots > offered {
        let (mut fits, mut too_much) = (0.0, share);
        for _ in 0..16 {
            let middle = (fits + too_much) / 2.0;
            *(if job.slots_for(&fitted(middle)) <= offered { &mut fits } else { &mut too_much }) =
                middle;
        }
        let partial = fitted(fits);
        if gain(&partial) >= WORTHWHILE {
            return Ok(Choice {
                parallelism: partial,
                motive,
                limit: Some(Limit::Slots { wanted: slots, offered }),
                expected,
            });
        }
    }
    Ok(Choice { parallelism, motive, limit, expected })
}

/// The share of `wanted` that the job can reach at any allowed size, and what stops it there.
fn tightest_limit(model: &Model, wanted: &[RecordsPerSec]) -> (f64, Option<Limit>) {
    let best = model.sizes(|group| model.fit(group, wanted, 1.0, ServiceTime::proven).0);
    let strain =
        |operator: usize| model.strain(operator, best[operator], wanted, ServiceTime::proven);
    let Some(index) = (0..best.len())
        .max_by(|a, b| strain(*a).total_cmp(&strain(*b)))
        .filter(|it| strain(*it) > 1.0 + 1e-6)
    else {
        return (1.0, None);
    };
    let operator = model.job.operators[index].name.clone();
    let tied = model.graph.forward_groups().into_iter().find(|group| group.contains(&index));
    let tied = || tied.iter().flatten().copied();
    let pinned = tied().map(|member| &model.job.operators[member]).find_map(|it| {
        Some(Limit::Pinned {
            operator: operator.clone(),
            pinned: it.name.clone(),
            pin: model.policy.pin(it)?,
        })
    });
    let is_global =
        tied().any(|it| model.graph.inputs(it).any(|(_, edge)| edge.routing == Routing::Global));
    let limit = match (model.ceiling(index), model.spread(index).hot_share) {
        (Some((ceiling, retry_at)), _) if wanted[index] > ceiling.rate => {
            Limit::OutsideBottleneck { operator, ceiling: ceiling.rate, retry_at }
        }
        (_, Some(share)) => Limit::HotKey { operator, share },
        _ if is_global => Limit::GlobalEdge { operator },
        _ => Limit::Bound { operator, most: best[index] },
    };
    (1.0 / strain(index), pinned.or(Some(limit)))
}

/// Instances that only wait for an outside bottleneck are given back, even while the job is behind.
fn trim(model: &Model, demand: &[RecordsPerSec], limit: Limit) -> Result<Choice, NoChange> {
    let is_capped =
        |group: &Group| group.members.iter().any(|member| model.ceiling(*member).is_some());
    let needed =
        |group: &Group| model.fit(group, demand, 1.0, ServiceTime::cautious).0.min(group.base);
    let capped = model.sizes(|group| if is_capped(group) { needed(group) } else { group.base });
    let least =
        model.sizes(|group| if measurable(model, group) { needed(group) } else { group.base });
    let parallelism = model.widen_for_free(&least, |group| group.base);
    let (slots, after) = (model.job.slots(), model.job.slots_for(&parallelism));
    let pays = model.lasted(model.learned.tight_since)
        >= model.learned.restarts.payback(
            model.job,
            slots,
            slots.saturating_sub(after),
            model.policy.lag_objective,
        );
    let outside =
        matches!(limit, Limit::OutsideBottleneck { .. }) && capped != model.job.parallelism();
    if outside && pays && f64::from(after) <= 0.8 * f64::from(slots) {
        return Ok(Choice { limit: Some(limit), ..Choice::new(parallelism, Motive::Saving) });
    }
    Err(NoChange::Limited { limit })
}

fn measurable(model: &Model, group: &Group) -> bool {
    group.members.iter().all(|member| model.load.operators[*member].service_time.is_some())
}
