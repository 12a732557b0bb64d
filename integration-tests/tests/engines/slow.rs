//! The hard cases of `tests/decisions`, on real Flink.

use anyhow::{Context, Result, ensure};
use proto_schemas::{Reason, Stage};
use testbed::{Flink, Setup, Tidegate, Workload, eventually};
use wording::Wording;

use crate::{BRISK, PATIENCE, exact_restarts, nth_change, says};

async fn in_auto_mode(flink: &Flink, settings: &str) -> Result<Tidegate> {
    Tidegate::up(settings, &["--flink", &flink.url, "--mode", "auto"]).await
}

#[tokio::test]
async fn a_step_that_an_outside_bottleneck_makes_useless_is_undone() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let tidegate =
        in_auto_mode(&flink, "[defaults]\nlag_objective = '6s'\nverify_for = '15s'").await?;
    let workload = Workload::new("200:10,800:80,0:5")
        .with("enrich-ms", 4)
        .with("count-ms", 0.2)
        .with("shared-limit", 500);
    let job = workload.with("checkpoint-seconds", 3).submit(&flink).await?;

    let undone = nth_change(&tidegate, "orders", Stage::RolledBack, 0).await?;
    assert!(matches!(undone.reason, Some(Reason::BoughtNothing { .. })), "{}", undone.text());
    assert_eq!(flink.parallelism(&job.id).await?[1], 2);
    says(&tidegate, &["explain", "orders"], &["outside bottleneck", "tries again at"]).await?;
    assert!(exact_restarts(&job).await? >= 2);
    flink.stop().await
}

#[tokio::test]
async fn a_hot_key_is_named_and_the_job_does_not_grow() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let tidegate = in_auto_mode(&flink, BRISK).await?;
    let workload = Workload::new("600:3600")
        .with("parallelism", "1,2,5,5")
        .with("count-ms", 4)
        .with("hot-share", 0.5);
    workload.with("checkpoint-seconds", 3).submit(&flink).await?;

    says(
        &tidegate,
        &["explain", "orders"],
        &[
            ": hot key",
            "of \"count\"",
            "more subtasks would buy little",
            "times as much",
            "`Dkg.keyBy`",
        ],
    )
    .await?;
    tokio::time::sleep(std::time::Duration::from_secs(45)).await;
    says(&tidegate, &["explain", "orders"], &[": hot key"]).await?;
    assert_eq!(tidegate.changes("orders").await?, []);
    flink.stop().await
}

#[tokio::test]
async fn of_two_jobs_that_need_the_last_slots_one_gets_them() -> Result<()> {
    let flink = Flink::start(Setup { slots: 8, ..Setup::tuned() }).await?;
    // Even a first estimate that is a third too hopeful asks for all the slots that are left.
    let workload = Workload::new("380:3600").with("enrich-ms", 20).with("checkpoint-seconds", 3);
    let jobs = [
        workload.clone().with("name", "a").submit(&flink).await?,
        workload.with("name", "b").submit(&flink).await?,
    ];
    let tidegate = in_auto_mode(&flink, BRISK).await?;

    let settled = async || {
        let mut widths =
            [flink.parallelism(&jobs[0].id).await?[1], flink.parallelism(&jobs[1].id).await?[1]];
        let loser = if widths[0] == 2 { "a" } else { "b" };
        widths.sort();
        ensure!(widths == [2, 6], "{widths:?}");
        Ok(loser)
    };
    let loser = eventually(PATIENCE, settled).await.with_context(|| tidegate.log())?;
    says(&tidegate, &["explain", loser], &["more slots, and the cluster offers 0"]).await?;
    assert!(tidegate.changes(loser).await?.iter().all(|change| change.stage != Stage::Applying));
    flink.stop().await
}

#[tokio::test]
async fn slots_that_never_come_are_no_longer_asked_for() -> Result<()> {
    let flink = Flink::start(Setup { slots: 2, ..Setup::tuned() }).await?;
    let settings = format!(
        "{BRISK}apply_timeout = '10s'\n[clusters.elastic]\nflink = '{}'\nmax_slots = 20",
        flink.url
    );
    let tidegate = in_auto_mode(&flink, &settings).await?;
    let job = Workload::new("150:30")
        .with("enrich-ms", 20)
        .with("checkpoint-seconds", 3)
        .submit(&flink)
        .await?;

    let undone = nth_change(&tidegate, "orders", Stage::RolledBack, 0).await?;
    assert!(matches!(undone.reason, Some(Reason::NotDelivered { .. })), "{}", undone.text());
    let requirements = flink.get(&format!("jobs/{}/resource-requirements", job.id)).await?;
    assert!(
        requirements
            .as_object()
            .unwrap()
            .values()
            .all(|it| it["parallelism"]["upperBound"].as_u64() <= Some(2))
    );
    assert_eq!(exact_restarts(&job).await?, 0);
    flink.stop().await
}

#[tokio::test]
async fn a_cluster_with_flinks_own_autoscaler_gets_only_advice() -> Result<()> {
    let flink = Flink::start(Setup::tuned().with(&["job.autoscaler.enabled: true"])).await?;
    let tidegate = in_auto_mode(&flink, BRISK).await?;
    let job = Workload::new("150:3600")
        .with("enrich-ms", 20)
        .with("checkpoint-seconds", 3)
        .submit(&flink)
        .await?;
    says(
        &tidegate,
        &["explain", "orders"],
        &["own autoscaler is in charge", "resource-requirements"],
    )
    .await?;
    assert_eq!(flink.parallelism(&job.id).await?, [1, 2, 1, 1]);
    flink.stop().await
}
