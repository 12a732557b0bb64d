//! Finds the jobs or brokers of each cluster, and publishes a snapshot of each as often as it needs.

mod apps;
mod backlog;
mod brokers;
mod cadence;
mod inspect;
mod nodes;
mod poller;
mod topologies;

use anyhow::{Context, Result, ensure};
pub use cadence::needed_period;
pub use inspect::inspect;
use service_kit::Replica;
use tokio::task::JoinSet;

pub const NAME: &str = "metrics-collector";

pub async fn run(replica: Replica) -> Result<()> {
    ensure!(
        replica.config.spark || replica.config.names_a_cluster(),
        "there is no cluster to watch. Name one with --flink URL, --kafka ADDR, --storm NAME, their variables or the file, or pass --spark"
    );
    let mut pollers = JoinSet::new();
    let mut kafka_clients = Vec::new();
    for (name, settings) in &replica.config.kafka {
        let client = kafka::Client::new(settings).with_context(|| format!("cluster {name}"))?;
        kafka_clients.push(client.clone());
        pollers.spawn(brokers::Brokers::new(replica.clone(), name, client).run());
    }
    let logs = backlog::Logs::new(kafka_clients);
    for (name, cluster) in &replica.config.clusters {
        let client = flink::Client::new(cluster).with_context(|| format!("cluster {name}"))?;
        pollers.spawn(nodes::run(replica.clone(), name.clone(), client.clone()));
        pollers
            .spawn(poller::Poller::new(replica.clone(), name.clone(), client, logs.clone()).run());
    }
    for name in replica.config.storm.keys() {
        pollers.spawn(topologies::Topologies::new(replica.clone(), name).run());
    }
    if replica.config.spark {
        pollers.spawn(apps::Apps::new(replica.clone()).run());
    }
    tokio::select! {
        () = replica.shutdown.cancelled() => Ok(()),
        Some(ended) = pollers.join_next() => Ok(ended?),
    }
}
