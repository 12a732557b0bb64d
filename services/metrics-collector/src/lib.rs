//! Finds the jobs or brokers of each cluster, and publishes a snapshot of each as often as it needs.

mod apps;
mod backlog;
mod brokers;
mod cadence;
mod inspect;
mod job_reader;
mod nodes;
mod poller;
mod pollers;
mod topologies;

use anyhow::{Context, Result, ensure};
pub use cadence::needed_period;
pub use inspect::inspect;
use pollers::Pollers;
use service_kit::Replica;
use service_kit::config::Config;

pub const NAME: &str = "metrics-collector";

/// Fails on settings with which a cluster could never be read.
pub fn check(config: &Config) -> Result<()> {
    ensure!(
        config.spark || config.names_a_cluster(),
        "there is no cluster to watch. Name one with --flink URL, --kafka ADDR, --storm NAME, their variables or the file, or pass --spark"
    );
    for (name, cluster) in &config.clusters {
        flink::Client::new(cluster).with_context(|| format!("cluster {name}"))?;
    }
    for (name, cluster) in &config.kafka {
        kafka::Client::new(cluster).with_context(|| format!("cluster {name}"))?;
    }
    Ok(())
}

pub async fn run(mut replica: Replica) -> Result<()> {
    let (mut pollers, shutdown) = (Pollers::new(&replica), replica.shutdown.clone());
    loop {
        pollers.follow(&replica.config()).await;
        tokio::select! {
            () = shutdown.cancelled() => return Ok(()),
            () = replica.reloaded() => {}
            panic = pollers.panicked() => return Err(panic.into()),
        }
    }
}
