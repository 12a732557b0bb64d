//! A target in one row, as the fleet lists it and as its own page begins.

use config::{Config, Mode};
use fleet::{BrokerView, Fleet, Health, JobView, NodesView};
use proto_schemas::TargetKind;
use proto_schemas::{
    Basis, NoChange, Pause, PlaceAdvice, PowerDraw, Record, RecordsPerSec, Seconds, Target, Time,
    Watts,
};
use schemars::JsonSchema;
use serde::Serialize;

use super::decision::Brief;

#[derive(Serialize, JsonSchema)]
pub struct Power {
    watts: Watts,
    basis: Basis,
}

/// A figure is null where it is not known, or is stale.
#[derive(Serialize, JsonSchema)]
pub struct Summary {
    /// Stands for the target in paths and orders.
    key: String,
    target: Target,
    kind: TargetKind,
    mode: Mode,
    health: Health,
    /// The cause in a few words.
    state: String,
    lag: Option<Seconds>,
    objective: Option<Seconds>,
    arrival: Option<RecordsPerSec>,
    slots: Option<u32>,
    /// For a job, its share of the power above idle.
    power: Option<Power>,
    pause: Option<Pause>,
    /// It is paused, or waits after a rejection, a failed change or someone else's change.
    resumable: bool,
    change: Option<Brief>,
}

impl Power {
    pub fn of(draw: &PowerDraw) -> Self {
        Self { watts: draw.watts, basis: draw.basis }
    }
}

impl Summary {
    /// Worst first, and among equals those with a change.
    pub fn rank(&self) -> (Health, bool) {
        (self.health, self.change.is_none())
    }

    fn new(config: &Config, now: Time, target: &Target, record: &Record) -> Self {
        let backoffs = [record.backoff, record.reroute_backoff].into_iter().flatten();
        let mut holds = backoffs
            .map(|it| it.until)
            .chain(record.standing_back_until)
            .chain(record.declined.iter().map(|it| it.until));
        Self {
            key: target.key(),
            target: target.clone(),
            kind: target.kind,
            mode: config.mode(target),
            health: Health::Unknown,
            state: String::new(),
            lag: None,
            objective: None,
            arrival: None,
            slots: None,
            power: None,
            pause: record.pause,
            resumable: record.pause.is_some()
                || record.other_autoscaler.is_some()
                || !record.harmed_by_rescale.is_empty()
                || holds.any(|until| now < until),
            change: record.open.as_ref().map(|change| Brief::of(target, Some(record), change)),
        }
    }

    pub fn of_job(config: &Config, fleet: &Fleet, job: &JobView) -> Self {
        let draw = fleet.draw_of_cluster(&job.target.cluster).filter(|_| job.fresh().is_some());
        let watts = draw.and_then(|it| it.jobs.get(&job.target.name));
        Self {
            health: job.health(),
            state: job.state().into(),
            lag: job.load().and_then(|it| it.lag),
            objective: job.diagnosis.as_ref().map(|it| it.objective),
            arrival: job.load().map(|it| it.arrival),
            slots: job.slots(),
            power: watts.map(|&watts| Power { watts, basis: Basis::Modelled }),
            ..Self::new(config, fleet.at, &job.target, &job.record)
        }
    }

    pub fn of_broker(config: &Config, fleet: &Fleet, broker: &BrokerView) -> Self {
        Self {
            health: broker.health(),
            state: broker.state().into(),
            power: fleet.draw_of_disks(&broker.target).map(Power::of),
            ..Self::new(config, fleet.at, &broker.target, &broker.record)
        }
    }

    pub fn of_nodes(config: &Config, fleet: &Fleet, nodes: &NodesView) -> Self {
        let (health, state) = match &nodes.advice {
            None => (Health::Unknown, "not enough data"),
            Some(PlaceAdvice::NoChange(NoChange::PoolExhausted { .. })) => {
                (Health::AtRisk, "pool exhausted")
            }
            Some(PlaceAdvice::ScaleNodes(it)) if !it.release => (Health::AtRisk, "short of nodes"),
            Some(PlaceAdvice::ScaleNodes(_)) => (Health::Fine, "spare nodes"),
            Some(_) => (Health::Fine, "steady"),
        };
        Self {
            health,
            state: state.into(),
            power: fleet.draw_of_cluster(&nodes.target.cluster).map(Power::of),
            ..Self::new(config, fleet.at, &nodes.target, &nodes.record)
        }
    }
}
