//! Finds the jobs or brokers of each cluster, and publishes a snapshot of each as often as it needs.
//! Each engine's crate knows how. This service decides which replica watches which cluster.

mod pollers;

use anyhow::{Result, ensure};
use config::Config;
use engine::{Engines, Registry};
use pollers::Pollers;
use service_kit::Replica;

pub const NAME: &str = "metrics-collector";

/// Fails on settings with which a cluster could never be read.
pub fn check(engines: Engines, config: &Config) -> Result<()> {
    ensure!(
        Registry::connect(engines, config)?.iter().next().is_some(),
        "there is no cluster to watch. Name one with --flink URL, --kafka ADDR, --storm NAME, their variables or the file, or pass --spark"
    );
    Ok(())
}

pub async fn run(mut replica: Replica, engines: Engines) -> Result<()> {
    let (registry, mut pollers) = (Registry::new(engines), Pollers::new(&replica));
    let (shutdown, mut membership) = (replica.shutdown.clone(), replica.membership.clone());
    loop {
        let members = membership.members();
        registry.follow(&replica.config());
        pollers.follow(&registry).await;
        tokio::select! {
            () = shutdown.cancelled() => return Ok(()),
            () = replica.reloaded() => {}
            () = membership.differs_from(&members) => {}
            panic = pollers.panicked() => return Err(panic.into()),
        }
    }
}
