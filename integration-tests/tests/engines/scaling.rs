//! The closed loop on both generations of Flink.

use anyhow::Result;
use proto_schemas::{Motive, Stage};
use testbed::{Flink, Setup, Tidegate, Workload};

use crate::{BRISK, exact_restarts, nth_change};

#[tokio::test]
async fn flink_2_is_scaled_up_and_down_with_exact_counts() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let mut tidegate = Tidegate::up(BRISK, &["--flink", &flink.url, "--mode", "auto"]).await?;
    let job =
        Workload::new("300:10,2000:25,300:80").with("checkpoint-seconds", 3).submit(&flink).await?;

    let up = nth_change(&tidegate, "orders", Stage::Done, 0).await?;
    let [source, enrich, count, sink] = flink.parallelism(&job.id).await?[..] else {
        panic!("four vertices")
    };
    assert!(source == 1 && enrich >= 5 && count >= 3, "{up}");
    assert_eq!(count, sink, "a forward edge joins them");
    assert!(up.effect.unwrap().restart.is_some() && up.trace.is_some());

    assert!(exact_restarts(&job).await? >= 1);
    let is_saving =
        async || {
            let changes = tidegate.changes("orders").await?;
            anyhow::ensure!(
                changes.iter().any(|it| it.stage == Stage::Done
                    && it.rationale().unwrap().motive == Motive::Saving)
            );
            Ok(())
        };
    testbed::eventually(crate::PATIENCE, is_saving).await?;
    assert!(flink.parallelism(&job.id).await?[1] < enrich);
    assert!(exact_restarts(&job).await? >= 1);
    assert!(tidegate.stop().await?, "{}", tidegate.log());
    flink.stop().await
}

#[tokio::test]
async fn flink_1_20_is_scaled_with_exact_counts_when_its_operators_are_chained() -> Result<()> {
    let flink = Flink::start(Setup { major: 1, ..Setup::tuned() }).await?;
    let tidegate = Tidegate::up(BRISK, &["--flink", &flink.url, "--mode", "auto"]).await?;
    let workload =
        Workload::new("200:8,1200:35").with("chain", true).with("parallelism", "1,1,1,1");
    let job = workload.with("checkpoint-seconds", 3).submit(&flink).await?;

    let change = nth_change(&tidegate, "orders", Stage::Done, 0).await?;
    assert!(matches!(flink.parallelism(&job.id).await?[..], [(3..), (2..)]), "{change}");
    assert!(exact_restarts(&job).await? >= 1);
    flink.stop().await
}
