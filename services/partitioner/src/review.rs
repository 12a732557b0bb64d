//! From a diagnosis and its routers' reports to advice on each operator that has skew or routers.

use std::collections::BTreeMap;

use config::Policy;
use dataflow::key_groups::busiest_share;
use proto_schemas::{
    Diagnosis, HotKey, Operator, OperatorLoad, Planner, Ratio, Response, RouterReport, Skew,
    SkewAdvice, SkewVerdict, Time,
};
use serde::{Deserialize, Serialize};

use crate::{Heat, Pressure, Watch};

/// More would only make each journal entry longer.
const KEYS_NAMED: usize = 10;

/// By edge.
pub type Surveys = BTreeMap<String, Vec<RouterReport>>;

/// What is remembered of one job.
#[derive(Default, Serialize, Deserialize)]
pub struct Watches {
    seen_to: Time,
    edges: BTreeMap<String, Watch>,
}

/// An operator with routers, or with a hot key behind a keyed edge.
fn is_of_interest((operator, own): &(&Operator, &OperatorLoad)) -> bool {
    operator.split.is_some() || own.spread.hot_share.is_some() && own.partition_factor.is_some()
}

pub fn concerns(diagnosis: &Diagnosis) -> bool {
    let loads = diagnosis.load.iter().flat_map(|load| &load.operators);
    diagnosis.job.operators.iter().zip(loads).any(|pair| is_of_interest(&pair))
}

/// `None` for a diagnosis that is a repeat, or has nothing to advise on.
pub fn answer(
    policy: &Policy,
    diagnosis: &Diagnosis,
    surveys: &Surveys,
    watches: &mut Watches,
) -> Option<SkewVerdict> {
    let load = diagnosis.load.as_ref().filter(|_| diagnosis.at > watches.seen_to)?;
    watches.seen_to = diagnosis.at;
    let mut earlier = std::mem::take(&mut watches.edges);
    let advise = |(operator, own): (&Operator, &OperatorLoad)| {
        let measured = measured_skew(operator, own);
        let Some(split) = &operator.split else {
            return SkewAdvice { skew: measured, response: Response::CannotSplit };
        };
        let watch = earlier.remove(&split.edge).unwrap_or_default();
        let watch = watches.edges.entry(split.edge.clone()).or_insert(watch);
        let reports = surveys.get(&split.edge).map_or(&[][..], Vec::as_slice);
        let Some(heat) = Heat::merge(reports, operator.parallelism) else {
            return SkewAdvice { skew: measured, response: Response::RoutersSilent };
        };
        let work = own.service_time.map_or(0.0, |service| own.demand * service.proven());
        let pressure = Pressure {
            triggered: diagnosis.triggers.contains(&Planner::Partitioner),
            load: work / f64::from(operator.parallelism) / policy.target_utilisation,
        };
        let subject = (split.edge.as_str(), operator.name.as_str());
        let response = watch.plan(policy.partitioner, subject, &heat, pressure, diagnosis.at);
        SkewAdvice { skew: sketched_skew(measured, &heat, &response), response }
    };
    let pairs = diagnosis.job.operators.iter().zip(&load.operators);
    let operators: Vec<_> = pairs.filter(is_of_interest).map(advise).collect();
    let target = diagnosis.target.clone();
    (!operators.is_empty()).then_some(SkewVerdict { target, at: diagnosis.at, operators })
}

fn measured_skew(operator: &Operator, own: &OperatorLoad) -> Skew {
    let instances = f64::from(operator.parallelism);
    let service = own.service_time.filter(|service| service.is_within(0.5));
    Skew {
        operator: operator.name.clone(),
        parallelism: operator.parallelism,
        instance: own.spread.busiest,
        imbalance: Ratio(busiest_share(&own.spread, operator.parallelism.max(1)) * instances),
        even_capacity: service.and_then(|service| service.rate()).map(|rate| rate * instances),
        keys: Vec::new(),
    }
}

/// Routers know what hashing would do even while they do something else.
fn sketched_skew(measured: Skew, heat: &Heat, response: &Response) -> Skew {
    let routing = match response {
        Response::Propose { reroute, .. } => &reroute.to,
        _ => &heat.routing,
    };
    let named = |key: &HotKey| HotKey {
        fan_out: routing.fan_out(&key.id, heat.parallelism),
        ..key.clone()
    };
    Skew {
        instance: heat.busiest,
        imbalance: Ratio(heat.imbalance),
        keys: heat.keys.iter().take(KEYS_NAMED).map(named).collect(),
        ..measured
    }
}
