//! Causes that are not capacity: each has its evidence and its metric, and none leads to a rescale.

use anyhow::Result;
use proto_schemas::{Diagnosis, Seconds, Stage};
use testbed::Workload;

use crate::{BRISK, diagnosed, has_metric, in_auto_mode, says};

#[tokio::test]
async fn a_stalled_watermark_a_crash_loop_and_slow_checkpoints_are_named() -> Result<()> {
    // Nothing is shrunk before the faults are seen.
    let settings = format!("{BRISK}[jobs.silent-subtask]\nmin_parallelism = 2");
    for major in [2, 1] {
        let (flink, tidegate) = in_auto_mode(major, &settings).await?;
        let quiet = |case| Workload::awkward(case, "30:3600").with("checkpoint-seconds", 2);
        let slow =
            quiet("failing-checkpoints").with("set", "execution.checkpointing.timeout=10min");
        let faults = [
            ("stalled-watermark", quiet("stalled-watermark").submit(&flink).await?, "stall"),
            ("silent-subtask", quiet("silent-subtask").submit(&flink).await?, "stall"),
            ("failing-checkpoints", slow.submit(&flink).await?, "hang"),
        ];
        quiet("crash-loop").submit(&flink).await?;
        for (name, job, fault) in &faults {
            says(&tidegate, &["explain", name], &[": healthy"]).await?;
            // By then it has a watermark to stall.
            let flows =
                |it: &Diagnosis| it.at > job.starts + Seconds(3.0) && it.job.checkpoint.is_some();
            diagnosed(&tidegate, name, flows).await?;
            job.mark(fault, true)?;
        }

        let findings = [
            (
                "crash-loop",
                "crash loop",
                "java.lang.NumberFormatException: the price is not a number",
            ),
            (
                "stalled-watermark",
                "stalled watermark",
                "Subtask 0 of \"Source: payments\" holds it at",
            ),
            (
                "silent-subtask",
                "stalled watermark",
                "Subtask 1 of \"Source: arrivals\" holds it at",
            ),
            ("failing-checkpoints", "slow checkpoints", "A checkpoint takes"),
        ];
        for (name, label, evidence) in findings {
            let text =
                says(&tidegate, &["explain", name], &[&format!(": {label}"), evidence]).await?;
            assert!(!text.contains("healthy") && !text.contains("right size"), "{text}");
            has_metric(&tidegate, &format!("fault={label:?},target={name:?}}} 1")).await?;
            let rule = format!("tidegate_job_fault{{fault={label:?}}}");
            assert!(include_str!("../../../deploy/alerts.yaml").contains(&rule), "{rule}");
            assert!(tidegate.changes(name).await?.iter().all(|it| it.stage != Stage::Applying));
        }
        for (name, job, fault) in &faults[..2] {
            job.mark(fault, false)?;
            says(&tidegate, &["explain", name], &[": healthy"]).await?;
        }
        flink.stop().await?;
    }
    Ok(())
}
