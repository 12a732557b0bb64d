//! Packs a topology's executors onto few nodes, and decides which nodes of a pool should run.

mod board;
pub mod erdm;
mod grow;
mod pool;
mod problem;
mod refine;
mod review;
mod search;
mod topologies;

use anyhow::Result;
use anyhow::ensure;
use config::Config;
use planning::{Link, Service};
pub use pool::{Demand, Spare, plan_nodes};
pub use problem::{Problem, Site};
use proto_schemas::{NodeSnapshot, PlaceAdvice, Target, is_timely};
use review::{Learned, review};
pub use search::place;
use wording::Wording;

pub struct Placer;

impl Service for Placer {
    const NAME: &'static str = "placer";
    type Input = NodeSnapshot;
    type Learned = Learned;

    fn target(snapshot: &NodeSnapshot) -> Target {
        Target::nodes(&snapshot.cluster)
    }

    async fn handle(
        config: &Config,
        snapshot: NodeSnapshot,
        learned: &mut Learned,
        bus: &mut impl Link,
    ) -> Result<()> {
        let (cluster, at) = (&snapshot.cluster, snapshot.at);
        ensure!(
            is_timely(at, snapshot.period, bus.now()) && at > learned.at,
            "a snapshot of {at} came twice or late"
        );
        let has_work = config.pools.contains_key(cluster) || config.storm.contains_key(cluster);
        let records = if has_work { bus.records().await? } else { Vec::new() };
        for verdict in review(config, &snapshot, &records, learned) {
            match &verdict.advice {
                PlaceAdvice::PlaceExecutors(it) => bus.note("proposal", || it.text()),
                PlaceAdvice::ScaleNodes(it) => bus.note("proposal", || it.text()),
                PlaceAdvice::NoChange(_) => {}
            }
            bus.publish(verdict).await?;
        }
        Ok(())
    }
}
