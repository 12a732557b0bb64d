//! Channels on real Spark, and on real Flink reading from real Kafka.

use anyhow::{Context, Result, ensure};
use proto_schemas::Stage;
use testbed::{Flink, Kafka, Setup, SparkApp, Tidegate, Workload, eventually};

use crate::{PATIENCE, exact_restarts, says};

const SETTINGS: &str = "[defaults]\nmode = 'auto'\nlag_objective = '12s'\nverify_for = '5s'";

fn start(schedule: &str, options: &[&str]) -> Result<(Tidegate, SparkApp)> {
    let mut tidegate = Tidegate::new(SETTINGS)?;
    tidegate.spawn(&["up", "--spark"])?;
    let app = SparkApp::start(&tidegate, schedule, options)?;
    Ok((tidegate, app))
}

async fn until_readers(
    tidegate: &Tidegate,
    app: &SparkApp,
    wanted: fn(usize) -> bool,
) -> Result<()> {
    let look = async || {
        ensure!(wanted(app.readers().len()), "{} receivers read", app.readers().len());
        Ok(())
    };
    eventually(PATIENCE, look).await.with_context(|| tidegate.log())
}

#[tokio::test]
async fn receivers_follow_the_rate_and_no_record_is_lost_or_doubled() -> Result<()> {
    let (tidegate, mut app) = start("100:8,700:30,100:55", &["--read-rate", "200"])?;
    until_readers(&tidegate, &app, |count| count >= 4).await?;
    says(&tidegate, &["status"], &["spark/clicks"]).await?;
    until_readers(&tidegate, &app, |count| count == 1).await?;
    let audit = app.audit().await?;
    assert!(audit.records > 0 && (audit.missing, audit.doubled) == (0, 0), "{audit:?}");
    let changes = tidegate.changes("clicks").await?;
    assert!(
        changes.iter().any(|it| it.is_saving() && it.stage == Stage::Verifying),
        "{changes:#?}"
    );
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn with_the_write_ahead_log_no_record_is_lost_when_an_executor_is_killed() -> Result<()> {
    let (tidegate, mut app) = start("500:45", &["--read-rate", "200", "--wal", "true"])?;
    until_readers(&tidegate, &app, |count| count >= 3).await?;
    app.kill_newest_readers_executor()?;
    let audit = app.audit().await?;
    assert!(audit.records > 0 && audit.missing == 0, "{audit:?}");
    Ok(())
}

#[cfg(feature = "full")]
#[tokio::test]
async fn no_receiver_is_added_when_processing_is_the_limit() -> Result<()> {
    let (tidegate, _app) = start("150:15,400:3600", &["--read-rate", "200", "--process-ms", "50"])?;
    says(&tidegate, &["explain", "clicks"], &["More receivers would only"]).await?;
    tokio::time::sleep(std::time::Duration::from_secs(25)).await;
    assert!(tidegate.changes("clicks").await?.iter().all(|it| it.stage != Stage::Applying));
    Ok(())
}

#[tokio::test]
async fn kafka_readers_are_aligned_with_the_partitions_and_expired_data_is_no_lag() -> Result<()> {
    let (mut kafka, flink) = futures::try_join!(Kafka::for_a_job(), Flink::start(Setup::tuned()))?;
    let tidegate = Tidegate::up(SETTINGS, &["--flink", &flink.url]).await?;
    // It may take several rescales, since an overloaded reader learns late how far the log has grown.
    let workload = Workload::from_kafka("50:20,450:3600", &kafka).with("enrich-ms", 10);
    let workload = workload.with("chain", true).with("parallelism", "1,1,1,1");
    let mut job = workload.with("checkpoint-seconds", 3).submit(&flink).await?;
    kafka.feed(&job)?;

    let first_backlog = async || {
        let explained = tidegate.json(&["explain", "orders"]).await?;
        explained["diagnosis"]["load"]["backlog"].as_u64().context("no backlog is reported")
    };
    let backlog = eventually(PATIENCE, first_backlog).await?;
    assert!(backlog < 20_000, "the 50,000 expired records are counted: {backlog}");
    // 450 a second would fit in 6 readers, but two of those would have two partitions.
    let at_eight = async || {
        ensure!(flink.parallelism(&job.id).await?[0] == 8);
        Ok(())
    };
    eventually(2 * PATIENCE, at_eight).await.with_context(|| tidegate.log())?;
    job.ends = job.end_load()?;
    assert!(exact_restarts(&job).await? >= 1);
    let changes = tidegate.changes("orders").await?;
    let mut readers = changes.iter().map(|change| change.action.rescale().unwrap().operators[0].to);
    assert!(readers.all(|count| [1, 2, 3, 4, 8].contains(&count)), "{changes:#?}");
    flink.stop().await
}
