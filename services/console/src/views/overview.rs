//! The fleet: one row for each target.

use config::Config;
use fleet::{Fleet, NodesView};
use proto_schemas::{Pause, Slots, Time};
use schemars::JsonSchema;
use serde::Serialize;

use super::summary::{Power, Summary};

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    at: Time,
    /// The pause of all targets.
    pause: Option<Pause>,
    /// Those that have no live replica.
    absent_services: Vec<&'static str>,
    clusters: Vec<ClusterRow>,
    /// Worst first. A cluster's nodes are listed while they have a pool, or a change.
    targets: Vec<Summary>,
}

#[derive(Serialize, JsonSchema)]
struct ClusterRow {
    name: String,
    /// Why it cannot be read.
    error: Option<String>,
    slots: Option<Slots>,
    power: Option<Power>,
}

pub fn of(config: &Config, fleet: &Fleet) -> Overview {
    let managed =
        |it: &&NodesView| config.pools.contains_key(&it.target.cluster) || it.record.open.is_some();
    let mut targets =
        Vec::from_iter(fleet.jobs.iter().map(|it| Summary::of_job(config, fleet, it)));
    targets.extend(fleet.brokers.iter().map(|it| Summary::of_broker(config, fleet, it)));
    targets
        .extend(fleet.nodes.iter().filter(managed).map(|it| Summary::of_nodes(config, fleet, it)));
    targets.sort_by_key(Summary::rank);
    let clusters = fleet.clusters.iter().map(|it| ClusterRow {
        name: it.cluster.clone(),
        error: it.error.clone(),
        slots: it.slots.filter(|_| it.error.is_none()),
        power: fleet.draw_of_cluster(&it.cluster).map(Power::of),
    });
    Overview {
        at: fleet.at,
        pause: fleet.pause_of_all,
        absent_services: fleet.absent_services().collect(),
        clusters: clusters.collect(),
        targets,
    }
}
