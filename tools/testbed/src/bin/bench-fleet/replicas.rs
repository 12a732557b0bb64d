//! How two replicas of each service divide its work, against one that does all of it.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use planning::Service;
use service_kit::local_nats::LocalNats;
use testbed::{Size, StandIn, Tidegate};

use crate::cost::{self, USUAL};

/// The placer and the energy-accountant divide clusters, and the others jobs.
const CLUSTERS: usize = 25;
const JOBS_OF_A_CLUSTER: usize = 40;

pub async fn run() -> Result<()> {
    // Without a broker, the tier-manager has no work to divide.
    let services = fleet::SERVICES
        .into_iter()
        .chain([fleet::CONSOLE])
        .filter(|it| *it != tier_manager::TierManager::NAME);
    let services = Vec::from_iter(services);
    let (one, two) = (cores(&services, 1).await?, cores(&services, 2).await?);
    println!(
        "\n| Service | One replica, % of a core | Each of two | As shares of the one |\n|---|---|---|---|"
    );
    for ((service, one), two) in services.iter().zip(one).zip(two.chunks(2)) {
        let [alone, first, second] = [one, two[0], two[1]].map(|it| 100.0 * it);
        println!(
            "| `{service}` | {alone:.2} | {first:.2}, {second:.2} | {:.2}, {:.2} |",
            first / alone,
            second / alone
        );
    }
    Ok(())
}

async fn cores(services: &[&str], replicas: usize) -> Result<Vec<f64>> {
    let clusters = (0..CLUSTERS).map(|_| StandIn::start(Size { jobs: JOBS_OF_A_CLUSTER, ..USUAL }));
    let clusters = try_join_all(clusters).await?;
    clusters.iter().for_each(StandIn::churn);
    let sections = clusters
        .iter()
        .enumerate()
        .map(|(at, it)| format!("[clusters.c{at}]\nflink = '{}'\n", it.url));
    let mut tidegate =
        Tidegate::new(&format!("[defaults]\nmode = 'auto'\n{}", String::from_iter(sections)))?;
    let nats = LocalNats::start(tidegate.folder()).await?;
    let commands =
        services.iter().flat_map(|service| std::iter::repeat_n(["serve", service], replicas));
    let processes = commands.map(|it| tidegate.spawn(&it)).collect::<Result<Vec<_>>>()?;
    tokio::time::sleep(Duration::from_secs(30)).await;
    let cores = cost::cores(&processes, Duration::from_secs(90)).await?;
    tidegate.stop().await?;
    nats.stop(Duration::from_secs(30)).await.map(|()| cores)
}
