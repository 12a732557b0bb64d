//! No restart without a checkpoint that completed for it.

use std::time::Duration;

use anyhow::Result;
use axum::http::Method;
use proto_schemas::{Reason, Stage};
use testbed::{Flink, Setup, Submitted, Tidegate, Workload};

use crate::proxy::{Moment, Proxy};
use crate::{BRISK, diagnosed, has_metric, in_auto_mode, nth_change, says};

/// Its barriers overtake the queue, so that its checkpoints fail only while they are made to.
fn failing(schedule: &str) -> Workload {
    Workload::awkward("failing-checkpoints", schedule)
        .configured("execution.checkpointing.unaligned.enabled: true")
}

fn starts(job: &Submitted) -> Result<usize> {
    Ok(job.logged("starts")?.iter().filter(|operator| *operator == "work").count())
}

#[tokio::test]
async fn a_job_whose_checkpoints_fail_or_hang_is_rescaled_only_once_they_complete_again()
-> Result<()> {
    for major in [2, 1] {
        let (flink, tidegate) = in_auto_mode(major, BRISK).await?;
        let mut jobs = Vec::new();
        for fault in ["decline", "hang"] {
            let workload = failing("40:14,250:3600").with("name", fault);
            jobs.push((fault, workload.with("checkpoint-seconds", 2).submit(&flink).await?));
        }
        for (fault, job) in &jobs {
            diagnosed(&tidegate, fault, |it| it.job.checkpoint.is_some()).await?;
            job.mark(fault, true)?;
        }
        for ((name, _), reason) in
            jobs.iter().zip(["checkpoint failed", "expired before completing"])
        {
            let phrases = [
                ": failing checkpoints",
                reason,
                "Also: short of capacity",
                "would rewind the job",
            ];
            says(&tidegate, &["explain", name], &phrases).await?;
        }
        has_metric(&tidegate, r#"fault="failing checkpoints",target="hang"} 1"#).await?;
        assert!(
            tidegate.run(&["doctor"]).await.unwrap_err().to_string().contains("Checkpoints fail")
        );
        // Longer than Flink would hold a request.
        tokio::time::sleep(Duration::from_secs(35)).await;
        for (fault, job) in &jobs {
            assert_eq!(starts(job)?, 1, "{fault} on Flink {major}");
            job.mark(fault, false)?;
        }
        for (name, _) in &jobs {
            nth_change(&tidegate, name, Stage::Verifying, 0).await?;
        }
        flink.stop().await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_request_that_flink_2_holds_is_taken_back_when_a_checkpoint_fails() -> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let proxy = Proxy::start(&flink.url).await?;
    let request = proxy.intercept(Method::PUT, Moment::Before);
    let tidegate = Tidegate::up(BRISK, &["--flink", &proxy.url, "--mode", "auto"]).await?;
    let workload = failing("250:3600").with("checkpoint-seconds", 15);
    let job = workload.submit(&flink).await?;
    let request = request.await;
    job.mark("decline", true)?;
    request.let_through();

    let undone = nth_change(&tidegate, "failing-checkpoints", Stage::RolledBack, 0).await?;
    assert_eq!(undone.reason, Some(Reason::CheckpointFailed));
    // Three intervals, after which Flink would have gone ahead.
    tokio::time::sleep(Duration::from_secs(50)).await;
    assert_eq!((starts(&job)?, flink.parallelism(&job.id).await?), (1, vec![1, 1]));
    flink.stop().await
}
