//! From a diagnosis to a proposal, or to the reason for none.

use config::{AllocatorKind, Policy, ScalerKind};
use dataflow::ds2;
use dataflow::pressure::drain_time;
use proto_schemas::{
    Advice, Cause, ComparedPlan, Diagnosis, Evidence, Forecast, Gap, Motive, NoChange, Prediction,
    Proposal, Ratio, Rationale, Rescale, Seconds,
};

use crate::candidates::affordable;
use crate::choice::Choice;
use crate::compare::{Outcome, compare};
use crate::model::Model;
use crate::{Learned, onset};

/// A standing proposal is kept while its slots are within this share of what is wanted now.
const NEAR_ENOUGH: f64 = 0.2;

/// Caches are cold and counters young for this long after a restart, and for two windows and two restart times.
const SETTLES_IN: Seconds = Seconds(5.0);

/// A proposal or the reason to stay put, with the plans that were compared.
pub fn plan(
    policy: &Policy,
    diagnosis: &Diagnosis,
    forecast: Option<&Forecast>,
    learned: &Learned,
) -> (Advice, Vec<ComparedPlan>) {
    let Some(model) = Model::new(policy, diagnosis, learned) else {
        let gap = match &diagnosis.cause {
            Cause::NotEnoughData { gap } => gap.clone(),
            _ => Gap::Unreadable { error: "its diagnosis makes no sense".into() },
        };
        return (Advice::NoChange(NoChange::NoMetrics { gap }), Vec::new());
    };
    if let Some(name) = policy.unknown_operator(model.job) {
        return (Advice::NoChange(NoChange::UnknownOperator { name: name.to_owned() }), Vec::new());
    }
    let model = model.foreseeing(forecast);
    let (model, Outcome { choice, plans }) = match policy.scaler {
        ScalerKind::Ds2 => (model.clone(), Outcome { choice: by_ds2(&model), plans: Vec::new() }),
        ScalerKind::Default => {
            let stepped = onset::after_step(&model).filter(|_| !is_settling(&model));
            let (model, outcome) = stepped.unwrap_or_else(|| (model.clone(), by_cost(&model)));
            let choice = outcome.choice.or_else(|reason| required(&model).ok_or(reason));
            let choice = choice.map(|choice| prefer_standing(&model, choice));
            (model, Outcome { choice, ..outcome })
        }
    };
    let advice = match choice {
        Ok(choice) if choice.parallelism == model.job.parallelism() => {
            Advice::NoChange(NoChange::RightSize)
        }
        Ok(choice) => Advice::Propose(Box::new(propose(&model, choice))),
        Err(reason) => Advice::NoChange(reason),
    };
    (advice, plans)
}

fn by_ds2(model: &Model) -> Result<Choice, NoChange> {
    let best = ds2::parallelism(model.job, &model.load.operators);
    let parallelism = model.sizes(|group| {
        group
            .members
            .iter()
            .map(|member| best[*member])
            .fold(*group.range.start(), u32::max)
            .min(*group.range.end())
    });
    let grows = parallelism
        .iter()
        .zip(&model.job.operators)
        .any(|(to, operator)| *to > operator.parallelism);
    Ok(Choice::new(parallelism, if grows { Motive::Objective } else { Motive::Saving }))
}

fn is_settling(model: &Model) -> bool {
    model.load.warming_up
        || model.job.run.up_for
            < (model.diagnosis.period.max(model.restart_time()) * 2.0).max(SETTLES_IN)
}

/// Whether an overload has been seen for too short a time to know its level.
fn is_unconfirmed(model: &Model) -> bool {
    let (lasted, level) = (model.lasted(model.learned.overloaded_since), &model.level);
    // The window that holds a step has a mean of two levels. Without a backlog metric, any
    // backpressure looks like an overload.
    let shortest = (model.policy.lag_objective / 4.0).max(model.diagnosis.period * 3.0);
    model.learned.overloaded_since.is_some()
        && match model.load.lag {
            Some(_) => {
                level.just_moved && (level.before.is_some() || lasted < model.load.window * 1.5)
            }
            None => lasted < shortest,
        }
}

fn by_cost(model: &Model) -> Outcome {
    if model.learned.is_draining(model.now()) {
        return Outcome {
            choice: Err(NoChange::CatchingUp { drains_in: None }),
            plans: Vec::new(),
        };
    }
    if let Some(last) = model.learned.comparison_that_holds(model.now()) {
        return Outcome { choice: Err(last.reason.clone()), plans: last.plans.clone() };
    }
    let outcome = compare(model);
    let choice = match outcome.choice {
        Ok(_) if is_settling(model) => Err(NoChange::Settling { left: None }),
        Ok(_) if is_unconfirmed(model) => Err(NoChange::AwaitingEvidence),
        choice => choice,
    };
    Outcome { choice, ..outcome }
}

/// A size that the settings demand, whatever it costs.
fn required(model: &Model) -> Option<Choice> {
    let members = model.groups.iter().flat_map(|group| &group.members);
    let mut operators = members.map(|member| &model.job.operators[*member]);
    let motive = if operators.any(|it| !model.policy.bounds(it).contains(&it.parallelism)) {
        Motive::Bounds
    } else {
        (model.policy.allocator == AllocatorKind::Markov).then_some(Motive::Channels)?
    };
    Some(Choice::new(model.sizes(|group| group.base), motive))
        .filter(|it| it.parallelism != model.job.parallelism())
}

/// Someone may be about to approve the proposal that is out, so noise must not keep replacing it.
fn prefer_standing(model: &Model, choice: Choice) -> Choice {
    let job = model.job;
    let Some(standing) = model
        .learned
        .standing
        .as_ref()
        .filter(|it| it.run_id == job.run.id && it.before() == job.sizes())
    else {
        return choice;
    };
    let parallelism: Vec<_> = standing.operators.iter().map(|resize| resize.to).collect();
    let slots = job.slots_for(&choice.parallelism);
    let suits = f64::from(standing.slots_to.abs_diff(slots)) <= NEAR_ENOUGH * f64::from(slots)
        && standing.slots_to.cmp(&job.slots()) == slots.cmp(&job.slots())
        && (standing.slots_to <= affordable(job)) == (slots <= affordable(job))
        && parallelism
            == model.sizes(|group| {
                parallelism[group.members[0]].clamp(*group.range.start(), *group.range.end())
            })
        && model.utilisation(&parallelism, &model.demand)
            <= model.tight().max(model.utilisation(&choice.parallelism, &model.demand));
    if suits { Choice { parallelism, ..choice } } else { choice }
}

fn propose(model: &Model, choice: Choice) -> Proposal {
    let (load, arrival, restart) = (model.load, model.arrival(), model.restart_time());
    let capacity = model.capacity(&choice.parallelism);
    let pause = model.downtime();
    let backlog_after =
        load.backlog.unwrap_or(0).saturating_sub(load.queued) as f64 + arrival * pause;
    let rescale = Rescale::new(model.job, &choice.parallelism);
    let resized = || {
        let all = model.job.operators.iter().zip(&load.operators).zip(&choice.parallelism);
        all.filter(|((operator, _), to)| operator.parallelism != **to).map(|(both, _)| both)
    };
    let undivided = resized().filter(|(operator, own)| {
        own.lag_evidence.is_some() && own.backlog.is_some() && operator.partitions.is_none()
    });
    let evidence = Evidence {
        yields: resized()
            .filter_map(|(it, own)| Some((it.id.clone(), own.steady_yield?)))
            .collect(),
        undivided_arrivals: undivided.map(|(it, own)| (it.id.clone(), own.demand)).collect(),
        cause: model.diagnosis.cause.clone(),
        arrival: if load.backlog.is_some() { arrival } else { load.arrival },
        capacity: model.capacity(&model.job.parallelism()),
        backlog: load.backlog,
        lag: load.lag,
        expected: choice.expected,
    };
    let prediction = Prediction {
        capacity,
        utilisation: Ratio(model.utilisation(&choice.parallelism, &model.demand)),
        restart,
        peak_lag: load.lag.unwrap_or_default().max(model.checkpoint_time()) + restart,
        drains_in: capacity
            .map_or(Some(restart), |capacity| drain_time(backlog_after, capacity, arrival)),
    };
    Proposal {
        rescale,
        rationale: Rationale { motive: choice.motive, evidence, prediction, limit: choice.limit },
    }
}
