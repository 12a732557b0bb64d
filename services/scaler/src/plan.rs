//! From a diagnosis to a proposal, or to the reason for none.

use crate::choice::Choice;
use config::{AllocatorKind, Policy, ScalerKind};
use dataflow::ds2;
use dataflow::pressure::drain_time;
use proto_schemas::{
    Advice, Cause, Diagnosis, Evidence, Forecast, Gap, Motive, NoChange, Prediction, Proposal,
    Ratio, Rationale, Rescale,
};

use crate::model::Model;
use crate::{Learned, grow, onset, shrink};

/// A standing proposal is kept while its slots are within this share of what is wanted now.
const NEAR_ENOUGH: f64 = 0.2;

/// The cheapest parallelism that meets the lag objective, or the reason to stay put.
pub fn plan(
    policy: &Policy,
    diagnosis: &Diagnosis,
    forecast: Option<&Forecast>,
    learned: &Learned,
) -> Advice {
    let Some(model) = Model::new(policy, diagnosis, learned) else {
        let gap = match &diagnosis.cause {
            Cause::NotEnoughData { gap } => gap.clone(),
            _ => Gap::Unreadable { error: "its diagnosis makes no sense".into() },
        };
        return Advice::NoChange(NoChange::NoMetrics { gap });
    };
    if let Some(name) = policy.unknown_operator(model.job) {
        return Advice::NoChange(NoChange::UnknownOperator { name: name.to_owned() });
    }
    let model = model.foreseeing(forecast);
    let stepped = (policy.scaler == ScalerKind::Default).then(|| onset::after_step(&model));
    let model = stepped.flatten().unwrap_or(model);
    let choice = match policy.scaler {
        ScalerKind::Ds2 => by_ds2(&model),
        ScalerKind::Default => by_default(&model).map(|choice| prefer_standing(&model, choice)),
    };
    match choice {
        Ok(choice) if choice.parallelism == model.job.parallelism() => {
            Advice::NoChange(NoChange::RightSize)
        }
        Ok(choice) => Advice::Propose(Box::new(propose(&model, choice))),
        Err(hold) => Advice::NoChange(hold),
    }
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

fn by_default(model: &Model) -> Result<Choice, NoChange> {
    // A job grows for the spreading to come, and shrinks only for what has been measured.
    let choice = grow::consider(model)
        .unwrap_or_else(|| shrink::consider(&Model { expects_spreading: false, ..model.clone() }));
    let mut members = model
        .groups
        .iter()
        .flat_map(|group| &group.members)
        .map(|member| &model.job.operators[*member]);
    if choice.is_err()
        && members.any(|operator| !model.policy.bounds(operator).contains(&operator.parallelism))
    {
        return Ok(Choice::new(model.sizes(|group| group.base), Motive::Bounds));
    }
    if choice.is_err() && model.policy.allocator == AllocatorKind::Markov {
        let parallelism = model.sizes(|group| group.base);
        if parallelism != model.job.parallelism() {
            return Ok(Choice::new(parallelism, Motive::Channels));
        }
    }
    choice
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
        && (standing.slots_to <= grow::affordable(job)) == (slots <= grow::affordable(job))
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
    let pause = model.checkpoint_time() + restart;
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
