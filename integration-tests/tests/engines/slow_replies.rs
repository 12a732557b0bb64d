//! A real Flink behind a proxy that is slow, or that never answers about some of its jobs.

use std::time::Duration;

use anyhow::{Context, Result};
use proto_schemas::{Metrics, Seconds, Snapshot};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::{Flink, Setup, Tidegate, Workload, eventually};

use crate::proxy::Proxy;
use crate::{BRISK, PATIENCE, diagnosed, says};

async fn is_measured_at_a_slower_pace(setup: Setup, reply: Duration) -> Result<()> {
    let flink = Flink::start(setup).await?;
    let proxy = Proxy::start(&flink.url).await?;
    proxy.with(|state| state.delay = reply);
    Workload::new("100:3600").submit(&flink).await?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &proxy.url]).await?;

    let is_right = |it: &proto_schemas::Diagnosis| {
        let rates = it.load.as_ref().map(|load| [load.arrival, load.throughput]);
        rates.is_some_and(|rates| rates.iter().all(|rate| (90.0..110.0).contains(&rate.0)))
    };
    let first = diagnosed(&tidegate, "orders", is_right).await?;
    let next = diagnosed(&tidegate, "orders", |it| it.at > first.at && is_right(it)).await?;
    assert!(next.period >= Seconds(3.0 * reply.as_secs_f64()), "{}", next.period);
    let pace = ["Its JobManager takes", "so it is measured every"];
    says(&tidegate, &["explain", "orders"], &pace).await?;
    says(&tidegate, &["status"], &pace).await?;
    says(&tidegate, &["doctor", "--flink", &proxy.url], &["warning  Its JobManager takes"]).await?;
    flink.stop().await
}

#[tokio::test]
async fn a_job_manager_that_takes_3_s_to_reply_is_measured() -> Result<()> {
    is_measured_at_a_slower_pace(Setup::stock(), Duration::from_secs(3)).await
}

#[tokio::test]
async fn a_job_manager_that_refreshes_between_any_two_replies_is_measured() -> Result<()> {
    is_measured_at_a_slower_pace(Setup { major: 1, ..Setup::tuned() }, Duration::from_millis(500))
        .await
}

#[tokio::test]
async fn jobs_whose_requests_hang_cost_another_job_no_window() -> Result<()> {
    let flink = Flink::start(Setup { slots: 24, ..Setup::tuned() }).await?;
    let proxy = Proxy::start(&flink.url).await?;
    let small = |name: &str| {
        Workload::new("1:3600")
            .with("name", name)
            .with("chain", true)
            .with("parallelism", "1,1,1,1")
    };
    let sound = small("sound").submit(&flink).await?;
    eventually(PATIENCE, || flink.parallelism(&sound.id)).await?;
    // More than are read at once.
    for number in 0..20 {
        let job = small(&format!("hung-{number}")).submit(&flink).await?;
        proxy.with(|state| state.hanging.push(job.id));
    }
    let tidegate =
        Tidegate::up("[defaults]\nlag_objective = '12s'", &["--flink", &proxy.url]).await?;
    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    says(&tidegate, &["explain", "hung-0"], &["cannot be read"]).await?;

    // A hanging request ends after 10 s. These are the other job's windows from one end to the next.
    let (mut snapshots, mut windows) = (bus.subscribe::<Snapshot>().await?, Vec::new());
    while windows.iter().sum::<f64>() < 25.0 {
        let next = tokio::time::timeout(Duration::from_secs(PATIENCE), snapshots.next()).await??;
        let snapshot = next.decode::<Snapshot>().context("it is no snapshot")?.body;
        if let (Metrics::Measured(window), "sound") = (snapshot.metrics, &*snapshot.target.name) {
            windows.push(window.length.0);
        }
    }
    assert!(windows.iter().all(|length| *length < 8.0), "{windows:?}");
    flink.stop().await
}
