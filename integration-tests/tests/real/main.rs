//! The jobs of `jvm/real-jobs` on real Flink and Kafka, judged from the broker's records.
#![cfg(feature = "full")]

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, nth_change};
use proto_schemas::Stage;
use testbed::real::{self, Feed, Kind, RealJob};
use testbed::{Flink, Kafka, Setup, Tidegate, eventually};

#[tokio::test]
async fn a_transactional_sink_commits_exactly_its_input_across_five_rescales() -> Result<()> {
    let setup = Setup { real: true, ..Setup::tuned() };
    let (flink, kafka) = futures::try_join!(Flink::start(setup), Kafka::with_transactions())?;
    let job = RealJob::new("totals", Kind::Transactional).with("checkpoint-seconds", 3);
    real::create_topics(&kafka, std::slice::from_ref(&job)).await?;
    let id = job.submit(&flink, &kafka, 2).await?;
    let feed = Feed::start(&kafka, &[(&job, "500:3600".into())]).await?;
    let starts = feed.starts;

    // Down as well as up, since a subtask that is gone cannot close its own transactions.
    for size in [4, 3, 6, 2, 1] {
        let settings = format!(
            "[defaults]\nmode = 'auto'\nverify_for = '5s'\nmin_parallelism = {size}\nmax_parallelism = {size}"
        );
        let mut tidegate = Tidegate::up(&settings, &["--flink", &flink.url]).await?;
        nth_change(&tidegate, &job.name, Stage::Verifying, 0).await?;
        let resized = async || {
            let parallelism = flink.parallelism(&id).await?;
            ensure!(parallelism == [size, size], "it runs at {parallelism:?}, not {size}");
            Ok(())
        };
        eventually(PATIENCE, resized).await.with_context(|| tidegate.log())?;
        tidegate.stop().await?;
    }

    feed.stop().await?;
    let truth = job.judge(&kafka, starts).await?;
    assert!(truth.is_exact() && truth.results == truth.records, "{truth}");
    flink.stop().await
}
