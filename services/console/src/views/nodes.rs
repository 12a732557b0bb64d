//! A cluster's nodes, and the jobs on each.

use std::collections::BTreeMap;

use config::Config;
use fleet::{Fleet, NodesView};
use proto_schemas::{Node, NodeSnapshot, PlaceAdvice, Seconds, Target};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Wording;

use super::summary::Summary;

/// Three of the slowest polls.
pub const FRESH_FOR: Seconds = Seconds(65.0);

#[derive(Serialize, JsonSchema)]
pub struct ClusterNodes {
    summary: Summary,
    findings: Vec<String>,
    /// Null without a fresh reading.
    nodes: Option<Vec<NodeRow>>,
    /// The nodes of its pool that do not run.
    released: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct NodeRow {
    node: Node,
    guests: Vec<Guest>,
}

#[derive(Serialize, JsonSchema)]
struct Guest {
    key: String,
    name: String,
    slots: u32,
    /// How many of each operator, where the engine tells.
    executors: BTreeMap<String, u32>,
}

pub fn of(
    config: &Config,
    fleet: &Fleet,
    view: &NodesView,
    snapshot: Option<NodeSnapshot>,
) -> ClusterNodes {
    let cluster = &view.target.cluster;
    let error = fleet.error_of(cluster);
    let snapshot = snapshot.filter(|_| error.is_none());
    let mut findings = Vec::from_iter(error.map(|it| format!("The cluster cannot be read: {it}.")));
    if let Some(PlaceAdvice::NoChange(stay)) = &view.advice {
        findings.push(stay.text());
    }
    let pool = config.pools.get(cluster).into_iter().flat_map(|pool| &pool.nodes);
    let is_released = |name: &&String| {
        snapshot.as_ref().is_some_and(|it| !it.nodes.iter().any(|node| node.is(name)))
    };
    ClusterNodes {
        summary: Summary::of_nodes(config, fleet, view),
        findings,
        released: pool.filter(is_released).cloned().collect(),
        nodes: snapshot.as_ref().map(rows),
    }
}

fn rows(snapshot: &NodeSnapshot) -> Vec<NodeRow> {
    let row = |(at, node): (usize, &Node)| {
        let guests = snapshot.tenants.iter().filter_map(|tenant| {
            let slots = *tenant.slots.get(&node.id)?;
            let mut executors = BTreeMap::new();
            for it in tenant.layout.iter().flat_map(|it| &it.executors).filter(|it| it.node == at) {
                *executors.entry(it.operator.clone()).or_default() += 1;
            }
            let key = Target::new(&snapshot.cluster, &tenant.name).key();
            Some(Guest { key, name: tenant.name.clone(), slots, executors })
        });
        NodeRow { node: node.clone(), guests: guests.collect() }
    };
    snapshot.nodes.iter().enumerate().map(row).collect()
}
