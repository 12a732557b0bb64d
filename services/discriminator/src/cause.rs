//! Naming the cause, and through it the planner.

use config::{DiscriminatorKind, Policy};
use dataflow::key_groups::busiest_share;
use dataflow::pressure::{
    drain_time, fewest_readers, is_behind, is_throttled, strain, utilisation,
};
use proto_schemas::{
    Cause, Diagnosis, Gap, Job, LagEvidence, Load, OperatorLoad, Planner, Ratio, RecordsPerSec,
    Seconds, Snapshot,
};

use crate::faults;

/// A job's load, with what only the instances' own figures can tell.
pub struct Observed {
    pub load: Load,
    pub stuck: Option<Cause>,
    /// By operator.
    pub slow_nodes: Vec<Option<Cause>>,
}

/// Below this multiple of the mean load, the busiest instance is not worth a mention.
const UNEVEN: f64 = 1.15;

pub fn diagnose(policy: &Policy, snapshot: Snapshot, observed: Result<Observed, Gap>) -> Diagnosis {
    let Snapshot { target, at, period, job, .. } = snapshot;
    let objective = policy.lag_objective;
    let failing_checkpoints = Cause::of_failing_checkpoints(&job);
    let (mut causes, triggers, load) = match observed {
        Err(gap) => {
            let causes = [Some(Cause::NotEnoughData { gap }), failing_checkpoints];
            (Vec::from_iter(causes.into_iter().flatten()), Vec::new(), None)
        }
        Ok(observed) => {
            let overload = overload(&job, &observed);
            let Observed { load, stuck, .. } = observed;
            let behind = overload.clone().or_else(|| catching_up(&load, objective));
            // A reader that is behind takes its partitions in turn, which holds its watermark too.
            let stalled = faults::stalled_watermark(&job, objective).filter(|_| behind.is_none());
            let of_size = behind.clone().unwrap_or_else(|| at_ease(policy, &job, &load));
            let triggers = triggers(policy, &job, &load, &of_size, overload.is_some());
            let slow_checkpoints = faults::slow_checkpoints(&job, objective);
            let causes = [failing_checkpoints, stuck, behind, stalled, slow_checkpoints];
            let mut causes = Vec::from_iter(causes.into_iter().flatten());
            if causes.is_empty() {
                causes.push(of_size);
            }
            (causes, triggers, Some(load))
        }
    };
    let cause = causes.remove(0);
    Diagnosis { target, at, period, objective, job, cause, other_causes: causes, triggers, load }
}

/// What is wrong with the most strained operator, if the job cannot keep up.
fn overload(job: &Job, observed: &Observed) -> Option<Cause> {
    let load = &observed.load;
    let strains = job
        .operators
        .iter()
        .zip(&load.operators)
        .map(|(operator, own)| strain(own, operator.parallelism));
    let (index, strain) = strains.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
    if strain <= 1.0 && !(0..job.operators.len()).any(|source| is_throttled(job, load, source)) {
        return None;
    }
    let (own, operator) = (&load.operators[index], job.operators[index].name.clone());
    let parallelism = job.operators[index].parallelism;
    let imbalance = busiest_share(&own.spread, parallelism) * f64::from(parallelism);
    let (instance, enough_in_sum) = (own.spread.busiest, strain / imbalance <= 1.0);
    Some(match (own.ceiling, own.spread.hot_share, &observed.slow_nodes[index]) {
        (Some(ceiling), ..) if own.demand >= ceiling.rate * 0.95 => {
            Cause::OutsideBottleneck { operator, ceiling: ceiling.rate }
        }
        (_, Some(share), _) => Cause::HotKey { operator, instance, share },
        (.., Some(slow_node)) => slow_node.clone(),
        _ if enough_in_sum && imbalance >= UNEVEN => {
            Cause::UnevenKeyGroups { operator, instance, imbalance: Ratio(imbalance) }
        }
        _ => {
            let capacity = if strain > 0.0 { own.demand / strain } else { own.input };
            Cause::ShortOfCapacity { operator, demand: own.demand, capacity }
        }
    })
}

fn catching_up(load: &Load, objective: Seconds) -> Option<Cause> {
    let drains_in =
        load.backlog.and_then(|backlog| drain_time(backlog as f64, load.throughput, load.arrival));
    is_behind(load, objective).then_some(Cause::CatchingUp { drains_in })
}

fn at_ease(policy: &Policy, job: &Job, load: &Load) -> Cause {
    let is_unseen =
        |own: &OperatorLoad| own.lag_evidence == Some(LagEvidence::None) && own.busy.is_none();
    if let Some(index) = load.operators.iter().position(is_unseen) {
        return Cause::LagUnknown { operator: job.operators[index].name.clone() };
    }
    let needs = job.operators.iter().zip(&load.operators).map(|(operator, own)| {
        let fits = |parallelism: &u32| match own.service_time {
            Some(service) => {
                utilisation(own.demand, service.cautious(), &own.spread, *parallelism)
                    <= policy.target_utilisation
            }
            None => own.busy.is_some() && own.input == RecordsPerSec::ZERO,
        };
        let least = fewest_readers(own, own.demand).max(*policy.bounds(operator).start());
        (least..operator.parallelism)
            .find(fits)
            .filter(|_| !own.saturated)
            .unwrap_or(operator.parallelism)
    });
    match job.slots_for(&needs.collect::<Vec<_>>()) {
        slots_needed if slots_needed < job.slots() => Cause::SpareCapacity { slots_needed },
        _ => Cause::Healthy,
    }
}

fn triggers(
    policy: &Policy,
    job: &Job,
    load: &Load,
    cause: &Cause,
    overloaded: bool,
) -> Vec<Planner> {
    let scale = load.scale_factor > policy.scale_threshold;
    let partition = |own: &OperatorLoad| own.partition_factor.is_some_and(|factor| factor.fires());
    let wanted = match policy.discriminator {
        DiscriminatorKind::Factors => {
            vec![
                (Planner::Scaler, scale),
                (Planner::Partitioner, load.operators.iter().any(partition)),
            ]
        }
        DiscriminatorKind::Default => {
            let spare = matches!(cause, Cause::SpareCapacity { .. });
            let skewed =
                load.operators.iter().any(|own| partition(own) && own.spread.hot_share.is_some());
            // With routers a smaller imbalance is reported, since rerouting needs no restart.
            let splittable = job.operators.iter().zip(&load.operators).any(|(operator, own)| {
                let tight = strain(own, operator.parallelism) > policy.target_utilisation;
                operator.split.is_some() && (tight || own.spread.hot_share.is_some())
            });
            let slow_source = load
                .operators
                .iter()
                .enumerate()
                .any(|(index, own)| own.saturated && job.is_source(index));
            vec![
                (
                    Planner::Scaler,
                    scale || overloaded || spare || matches!(cause, Cause::CatchingUp { .. }),
                ),
                (
                    Planner::Partitioner,
                    skewed || splittable || matches!(cause, Cause::HotKey { .. }),
                ),
                (Planner::Placer, spare || matches!(cause, Cause::SlowNode { .. })),
                (Planner::ReceiverAllocator, slow_source),
            ]
        }
    };
    wanted.into_iter().filter_map(|(planner, wanted)| wanted.then_some(planner)).collect()
}
