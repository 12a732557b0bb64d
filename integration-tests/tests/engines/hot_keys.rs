//! DKG in real Flink, with its routing from the partitioner through the controller.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proto_schemas::{Diagnosis, KeyMethod, Purpose, Routed, RouterReport, Stage};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::{Flink, Setup, Submitted, Tidegate, Workload, eventually};

use crate::{PATIENCE, says};

/// The long objective keeps the scaler from shrinking a job that has little to do.
const SETTINGS: &str = "[defaults]\nlag_objective = '1h'\nverify_for = '4s'\nstand_back = '1s'";

fn setup(major: u8) -> Setup {
    Setup { major, ..Setup::tuned() }.with(&["heartbeat.interval: 1s"])
}

async fn start(flink: &Flink, mode: &str) -> Result<Tidegate> {
    Tidegate::up(SETTINGS, &["--flink", &flink.url, "--mode", mode]).await
}

/// Each aggregate is computed by DKG and by `keyBy`.
fn workload(tidegate: &Tidegate, keys: &str) -> Workload {
    Workload::skewed("500:3600", tidegate)
        .with("keys", keys)
        .with("grouping", "dkg,keyby")
        .with("window-records", 1000)
        .with("checkpoint-seconds", 2)
}

/// The reports of every router on each of the job's edges.
async fn routers(tidegate: &Tidegate, job: &Submitted) -> Result<Vec<Vec<RouterReport>>> {
    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    let diagnosis = bus.kept::<Diagnosis>("*").await?.pop().context("no diagnosis")?;
    let mut edges = Vec::new();
    for split in diagnosis.job.operators.iter().filter_map(|operator| operator.split.as_ref()) {
        edges.push(bus.survey(&job.id, &split.edge).await?);
    }
    ensure!(
        !edges.is_empty() && edges.iter().all(|it| Routed::of(it).is_some()),
        "some are silent"
    );
    Ok(edges)
}

async fn until_routers(
    tidegate: &Tidegate,
    job: &Submitted,
    wanted: impl Fn(&RouterReport) -> bool,
) -> Result<RouterReport> {
    let look = async || {
        let reports = routers(tidegate, job).await?.concat();
        ensure!(reports.iter().all(&wanted), "{reports:?}");
        Ok(reports[0].clone())
    };
    eventually(PATIENCE, look).await.with_context(|| tidegate.log())
}

fn spreads(report: &RouterReport) -> bool {
    report.routing.method == KeyMethod::Default
}

async fn until_a_checkpoint(flink: &Flink, job: &Submitted) -> Result<()> {
    let completed = async || {
        let checkpoints = flink.get(&format!("jobs/{}/checkpoints", job.id)).await?;
        checkpoints["counts"]["completed"].as_u64().context("no count")
    };
    // The first to complete may have begun earlier.
    let wanted = completed().await? + 2;
    eventually(PATIENCE, async || {
        ensure!(completed().await? >= wanted);
        Ok(())
    })
    .await
}

async fn resize(flink: &Flink, tidegate: &Tidegate, job: &Submitted, to: u32) -> Result<()> {
    flink.resize(&job.id, &vec![to.into(); flink.parallelism(&job.id).await?.len()]).await?;
    until_routers(tidegate, job, |it| it.senders == to && it.loads.len() == to as usize).await?;
    until_a_checkpoint(flink, job).await
}

async fn assert_exact(flink: &Flink, job: &Submitted) -> Result<()> {
    let audit = job.finish(flink, PATIENCE).await?;
    assert!(audit.is_exact(), "{audit:?}");
    Ok(())
}

/// Through at least two routings, a rescale each way and a killed TaskManager. A routing that is
/// made as one key cools also covers the next, so `keys` needs more than two hot ones.
async fn results_equal_key_by(setup: Setup, keys: &str, aggregates: &str) -> Result<()> {
    let mut flink = Flink::start(setup).await?;
    let tidegate = start(&flink, "auto").await?;
    let job = workload(&tidegate, keys).with("aggregate", aggregates).submit(&flink).await?;
    until_routers(&tidegate, &job, spreads).await?;
    resize(&flink, &tidegate, &job, 7).await?;
    until_routers(&tidegate, &job, |report| report.routing.version >= 2).await?;
    flink.replace_task_manager().await?;
    until_routers(&tidegate, &job, |report| !report.loads.is_empty()).await?;
    resize(&flink, &tidegate, &job, 3).await?;
    assert_exact(&flink, &job).await?;
    flink.stop().await
}

#[tokio::test]
async fn results_equal_key_by_on_flink_2_with_unaligned_checkpoints() -> Result<()> {
    let setup = setup(2).with(&["execution.checkpointing.unaligned.enabled: true"]);
    let keys = ["a", "b", "c", "d"].map(|key| format!("hot:{key}:0.5@6000")).join(",");
    results_equal_key_by(setup, &keys, "tumbling,running").await
}

#[tokio::test]
async fn results_equal_key_by_on_flink_1_20_with_real_keys() -> Result<()> {
    let Some(folder) = integration_tests::test_data("keys") else { return Ok(()) };
    let [words, pages] = ["moby_dick_words.txt", "web07_keys.txt"]
        .map(|name| format!("file:{}@2000", folder.join(name).display()));
    // At a parallelism of 7, neither file has enough skew to bring a routing on by itself.
    let keys = ["a", "b", "c"].map(|key| format!("hot:{key}:0.5@4000,{words},{pages}")).join(",");
    results_equal_key_by(setup(1), &keys, "sliding").await
}

#[tokio::test]
async fn nothing_spreads_in_advise_mode_and_a_routing_outlasts_tidegate() -> Result<()> {
    let flink = Flink::start(setup(2)).await?;
    let mut tidegate = start(&flink, "advise").await?;
    let job = workload(&tidegate, "hot:ann:0.5").submit(&flink).await?;
    let advice = ["hashing → 1 hot key on 4 subtasks", "advise mode", "times as much", "HOT KEY"];
    let explained = says(&tidegate, &["explain", "orders"], &advice).await?;
    until_a_checkpoint(&flink, &job).await?;
    assert_eq!(job.skew_audit(&[]).await?.sightings["hot-ann"].len(), 1);

    // The bus comes back on another port, and the routers find it.
    tidegate.stop().await?;
    tidegate.start(&["--flink", &flink.url, "--mode", "auto"]).await?;
    let before = until_routers(&tidegate, &job, spreads).await?;
    let changes = tidegate.changes("orders").await?;
    let applied = changes.iter().find(|it| it.stage == Stage::Applying).context("no entry")?;
    assert_eq!(applied.origin.purpose(), Some(Purpose::Spread));
    let seen = format!("{explained}{changes:?}{before:?}{}", tidegate.log());
    assert!(!seen.contains("hot-ann"), "the key has left the job");

    tidegate.stop().await?;
    until_a_checkpoint(&flink, &job).await?;
    flink.resize(&job.id, &[2, 6, 6, 6]).await?;
    let restarted = async || {
        ensure!(job.skew_audit(&[]).await?.sightings["hot-ann"].len() >= 4 + 6);
        Ok(())
    };
    eventually(PATIENCE, restarted).await?;
    tidegate.start(&["--flink", &flink.url]).await?;
    let after = until_routers(&tidegate, &job, |report| report.loads.len() == 6).await?;
    assert_eq!((after.routing, &after.keys[0].id), (before.routing, &before.keys[0].id));
    assert_exact(&flink, &job).await?;
    flink.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn real_words_are_spread_on_their_own_skew_with_exact_results() -> Result<()> {
    let Some(folder) = integration_tests::test_data("keys") else { return Ok(()) };
    let flink = Flink::start(setup(2)).await?;
    let tidegate = start(&flink, "auto").await?;
    let keys = format!("file:{}", folder.join("moby_dick_words.txt").display());
    let workload = workload(&tidegate, &keys).with("parallelism", 16).with("reveal-keys", true);
    let job = workload.submit(&flink).await?;
    until_routers(&tidegate, &job, spreads).await?;
    says(&tidegate, &["explain", "orders"], &["Key \"the\" has", "spread to make up"]).await?;
    resize(&flink, &tidegate, &job, 12).await?;
    assert_exact(&flink, &job).await?;
    flink.stop().await
}

#[cfg(feature = "full")]
#[tokio::test]
async fn a_small_skewed_job_is_spread_and_scaled_and_is_hashed_again_after_the_skew() -> Result<()>
{
    let flink =
        Flink::start(setup(2).with(&["execution.checkpointing.unaligned.enabled: true"])).await?;
    let settings = "[defaults]\nmode = 'auto'\nlag_objective = '12s'\nverify_for = '5s'";
    let tidegate = Tidegate::up(settings, &["--flink", &flink.url]).await?;
    let workload = workload(&tidegate, "hot:a:0.5@20000,even").with("parallelism", 2);
    let job = workload.with("add-ms", 10).submit(&flink).await?;
    until_routers(&tidegate, &job, |report| spreads(report) && report.loads.len() >= 6).await?;
    until_routers(&tidegate, &job, |report| report.routing.method == KeyMethod::Hash).await?;
    let changes = tidegate.changes("orders").await?;
    assert!(changes.iter().all(|change| change.stage != Stage::RollingBack), "{changes:#?}");
    assert_exact(&flink, &job).await?;
    flink.stop().await
}
