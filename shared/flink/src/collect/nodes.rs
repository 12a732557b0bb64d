//! The polling of a Flink cluster's TaskManagers.

use proto_schemas::{Listing, Seconds, Target, Time};
use service_kit::{Replica, step};
use tokio::sync::watch;
use tracing::Instrument;

use engine::cadence::USUAL;

/// A job may be waiting for a node.
const WITH_A_POOL: Seconds = Seconds(2.0);

/// The pace of the cluster's rounds, and the jobs that the latest found.
pub type Round = (Seconds, Vec<Listing>);

/// Without a pool, the nodes are read along with a round, which has a connection open and has just
/// had the metrics refreshed.
pub async fn run(
    replica: Replica,
    cluster: String,
    client: crate::Client,
    mut rounds: watch::Receiver<Round>,
) {
    let mut last = Time::default();
    loop {
        let has_a_pool = replica.config().pools.contains_key(&cluster);
        let (period, jobs) = if has_a_pool {
            tokio::time::sleep((last + WITH_A_POOL - Time::now()).duration()).await;
            (WITH_A_POOL, None)
        } else {
            let Ok(()) = rounds.changed().await else { return };
            let (pace, jobs) = rounds.borrow_and_update().clone();
            if Time::now() - last < USUAL - pace / 2.0 {
                continue;
            }
            (pace.max(USUAL), Some(jobs))
        };
        last = Time::now();
        if replica.membership.is_live() {
            let round = async {
                let jobs = if let Some(jobs) = jobs { jobs } else { client.jobs().await? };
                replica.bus.publish(&client.nodes(&cluster, period, jobs).await?).await
            };
            // The poller of its jobs reports a cluster that cannot be read, and membership a lost bus.
            let _ =
                Box::pin(round).instrument(step!("snapshot", Target::nodes(&cluster), None)).await;
        }
    }
}
