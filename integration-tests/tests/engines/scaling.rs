//! The closed loop on both generations of Flink.

use anyhow::Result;
use proto_schemas::Stage;
use testbed::{Flink, Setup, Tidegate, Workload};

use crate::{exact_restarts, nth_change, runs_at};

/// An objective that a restart fits in even on a busy machine.
const SETTINGS: &str = "[defaults]\nmode = 'auto'\nlag_objective = '12s'\nverify_for = '5s'";

/// One instance of `enrich` does 100 records a second, and one of `count` 200.
fn workload(schedule: &str) -> Workload {
    Workload::new(schedule).with("enrich-ms", 10).with("count-ms", 5).with("checkpoint-seconds", 3)
}

#[tokio::test]
async fn flink_2_is_scaled_up_and_down_with_exact_counts() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let mut tidegate = Tidegate::up(SETTINGS, &["--flink", &flink.url]).await?;
    let job = workload("60:12,450:35,60:60").submit(&flink).await?;

    let grown = runs_at(&flink, &job, |sizes| sizes[1] >= 5 && sizes[2] >= 3).await?;
    assert_eq!(grown[2], grown[3], "a forward edge joins them");
    let change = nth_change(&tidegate, "orders", Stage::Done, 0).await?;
    assert!(change.effect.is_some() && change.trace.is_some());

    runs_at(&flink, &job, |sizes| sizes[1] <= 2).await?;
    assert!(exact_restarts(&job).await? >= 1);
    assert!(tidegate.stop().await?, "{}", tidegate.log());
    flink.stop().await
}

#[tokio::test]
async fn flink_1_20_is_scaled_with_exact_counts_when_its_operators_are_chained() -> Result<()> {
    let flink = Flink::start(Setup { major: 1, ..Setup::tuned() }).await?;
    let tidegate = Tidegate::up(SETTINGS, &["--flink", &flink.url]).await?;
    let job = workload("40:8,250:50")
        .with("chain", true)
        .with("parallelism", "1,1,1,1")
        .submit(&flink)
        .await?;

    runs_at(&flink, &job, |sizes| matches!(sizes, [(3..), (2..)])).await?;
    nth_change(&tidegate, "orders", Stage::Done, 0).await?;
    assert!(exact_restarts(&job).await? >= 1);
    flink.stop().await
}
