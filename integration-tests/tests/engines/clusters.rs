//! Which collector watches which cluster, and the limit on changes over all clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::http::{StatusCode, Uri};
use proto_schemas::{Event, Stage};
use service_kit::local_nats::LocalNats;
use testbed::{Manner, Size, StandInFleet, Tidegate, eventually};

use crate::PATIENCE;

#[tokio::test]
async fn each_cluster_is_asked_by_one_of_three_collectors_as_clusters_come_and_go() -> Result<()> {
    // Each collector reaches the clusters under a path of its own, which shows who asks.
    let asked = Arc::new(Mutex::new(BTreeMap::<u32, BTreeSet<u32>>::new()));
    let (listener, seen) = (tokio::net::TcpListener::bind("127.0.0.1:0").await?, asked.clone());
    let address = listener.local_addr()?;
    let note = async move |uri: Uri| {
        let numbers = Vec::from_iter(uri.path().split('/').filter_map(|it| it.parse::<u32>().ok()));
        seen.lock().unwrap().entry(numbers[1]).or_default().insert(numbers[0]);
        StatusCode::SERVICE_UNAVAILABLE
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(note)).into_future());

    let mut tidegate = Tidegate::new("")?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let files = [0, 1, 2].map(|it| tidegate.folder().join(format!("{it}.toml")));
    for (round, clusters) in [0..40, 10..50].into_iter().enumerate() {
        for (collector, file) in files.iter().enumerate() {
            let section = |it| format!("[clusters.c{it}]\nflink = '{address}/{collector}/{it}'\n");
            std::fs::write(file, String::from_iter(clusters.clone().map(section)))?;
            if round == 0 {
                tidegate.spawn(&[
                    "--config",
                    file.to_str().unwrap(),
                    "serve",
                    "metrics-collector",
                ])?;
            }
        }
        let each_has_one = async || {
            asked.lock().unwrap().clear();
            // A cluster that fails is asked again within 8 s.
            tokio::time::sleep(Duration::from_secs(12)).await;
            let asked = asked.lock().unwrap();
            ensure!(asked.keys().copied().eq(clusters.clone()), "{asked:?}");
            ensure!(asked.values().all(|collectors| collectors.len() == 1), "{asked:?}");
            ensure!(BTreeSet::from_iter(asked.values().flatten()).len() == 3, "{asked:?}");
            Ok(())
        };
        eventually(PATIENCE, each_has_one).await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_in_flight_can_be_capped_over_clusters_of_one_job_each() -> Result<()> {
    let flink = StandInFleet::start().await?;
    (0..6).for_each(|it| {
        flink.add(it, Size { jobs: 1, operators: 2, width: 2 }, Manner::Prompt, false)
    });
    let defaults = "[defaults]\nmode = 'auto'\nlag_objective = '6s'\nmin_parallelism = 3";
    let tidegate =
        Tidegate::up(&format!("max_changes_in_flight = 1\n{defaults}\n{}", flink.settings()), &[])
            .await?;
    let all_are_applied = async || {
        let stages = tidegate.journal().await?.into_iter().filter_map(|entry| match entry.event {
            Event::Change(change) if matches!(change.stage, Stage::Applying | Stage::Verifying) => {
                Some(change.stage)
            }
            _ => None,
        });
        let stages = Vec::from_iter(stages.take(12));
        ensure!(stages.len() == 12, "{stages:?}");
        Ok(stages)
    };
    let stages = eventually(PATIENCE, all_are_applied).await?;
    assert_eq!(stages, [Stage::Applying, Stage::Verifying].repeat(6));
    Ok(())
}
