//! From a snapshot of a cluster's nodes to advice on its topologies and on its pool.

use config::Config;
use proto_schemas::{NoChange, NodeSnapshot, PlaceAdvice, PlaceVerdict, Record, Target, Time};
use serde::{Deserialize, Serialize};

use crate::pool::{Demand, Spare, plan_nodes};
use crate::topologies::Standing;

/// What is remembered of one cluster.
#[derive(Default, Serialize, Deserialize)]
pub struct Learned {
    /// Of the latest snapshot that was reviewed.
    pub at: Time,
    spare: Spare,
    standing: Standing,
}

/// A verdict on each topology, and last one on the cluster's nodes.
pub fn review(
    config: &Config,
    snapshot: &NodeSnapshot,
    records: &[Record],
    learned: &mut Learned,
) -> Vec<PlaceVerdict> {
    learned.at = snapshot.at;
    let records: Vec<_> = records
        .iter()
        .filter(|it| it.target.as_ref().is_some_and(|it| it.cluster == snapshot.cluster))
        .collect();
    let mut advice = learned.standing.review(config, snapshot, &records);
    let nodes = match config.pools.get(&snapshot.cluster) {
        Some(pool) => plan_nodes(
            pool,
            &config.energy,
            snapshot,
            &Demand::of(snapshot, &records, &advice),
            &mut learned.spare,
        ),
        None => PlaceAdvice::NoChange(NoChange::NoPool),
    };
    advice.push((Target::nodes(&snapshot.cluster), nodes));
    let verdict = |(target, advice)| PlaceVerdict {
        target,
        at: snapshot.at,
        period: snapshot.period,
        advice,
    };
    advice.into_iter().map(verdict).collect()
}
