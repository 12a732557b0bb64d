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
pub use pool::{Demand, Spare, shift};
pub use problem::{Problem, Site};
use proto_schemas::{NodeSnapshot, PlaceAdvice, Record, Target, Time, is_timely};
use review::{Learned, review};
pub use search::place;
use service_kit::bus::Bucket;
use service_kit::telemetry::{KeyValue, note};
use service_kit::{Feed, Replica, step};
use tracing::Instrument;

pub const NAME: &str = "placer";

pub async fn run(replica: Replica) -> Result<()> {
    let mut feed = Feed::<NodeSnapshot, Learned>::open(&replica).await?;
    while let Some(message) = feed.next().await? {
        let (snapshot, key) = (&message.body, proto_schemas::cluster_key(&message.body.cluster));
        let span = step!("place", Target::nodes(&snapshot.cluster), message.trace.as_deref());
        if let Err(error) = handle(&replica, snapshot, feed.memory.recall(&key).await)
            .instrument(span.clone())
            .await
        {
            tracing::warn!(parent: span, "cannot advise on nodes: {error:#}");
        }
    }
    Ok(())
}

async fn handle(replica: &Replica, snapshot: &NodeSnapshot, learned: &mut Learned) -> Result<()> {
    anyhow::ensure!(
        is_timely(snapshot.at, snapshot.period, Time::now()) && snapshot.at > learned.at,
        "a snapshot of {} came twice or late",
        snapshot.at
    );
    let has_work = replica.config().pools.contains_key(&snapshot.cluster)
        || replica.config().storm.contains_key(&snapshot.cluster);
    let records =
        if has_work { replica.bus.values::<Record>(Bucket::Records).await? } else { Vec::new() };
    for verdict in review(&replica.config(), snapshot, &records, learned) {
        match &verdict.advice {
            PlaceAdvice::Rearrange(it) => note([KeyValue::new("proposal", it.to_string())]),
            PlaceAdvice::Shift(it) => note([KeyValue::new("proposal", it.to_string())]),
            PlaceAdvice::Hold(_) => {}
        }
        replica.bus.publish(&verdict).await?;
    }
    Ok(())
}
