mod bus;
#[cfg(feature = "full")]
mod causes;
#[cfg(feature = "full")]
mod checkpoints;
mod clusters;
mod energy;
mod errors;
mod failed_writes;
mod fleet;
mod formats;
#[cfg(feature = "full")]
mod harm;
mod hot_keys;
mod lag;
mod operating;
#[cfg(feature = "full")]
mod pool;
mod process;
#[cfg(feature = "full")]
mod recipes;
mod safety;
mod scaling;
#[cfg(feature = "full")]
mod slow;
#[cfg(feature = "full")]
mod slow_replies;
mod sources;
#[cfg(feature = "full")]
mod stand_in;
mod terminal;

use anyhow::{Context, Result, ensure};
use integration_tests::{PATIENCE, nth_change, proxy, says};
use proto_schemas::{Diagnosis, Seconds};
#[cfg(feature = "full")]
use testbed::Setup;
use testbed::{Flink, Submitted, Tidegate, eventually};

/// Verification long enough to be real, and short enough for a test.
const BRISK: &str = "[defaults]\nlag_objective = '6s'\nverify_for = '5s'\n";

/// Asserts that every record counted exactly once, and returns the number of restarts.
async fn exact_restarts(job: &Submitted) -> Result<u32> {
    let audit = job.audit(Seconds::ZERO, Seconds(60.0), PATIENCE).await?;
    assert!(audit.is_exact(), "{audit:?}");
    Ok(audit.restarts)
}

/// A tuned cluster of one release, and a Tidegate that may change its jobs.
#[cfg(feature = "full")]
async fn in_auto_mode(major: u8, settings: &str) -> Result<(Flink, Tidegate)> {
    let flink = Flink::start(Setup { major, slots: 48, ..Setup::tuned() }).await?;
    let tidegate = Tidegate::up(settings, &["--flink", &flink.url, "--mode", "auto"]).await?;
    Ok((flink, tidegate))
}

/// The job's diagnosis, once it is one that is `wanted`.
async fn diagnosed(
    tidegate: &Tidegate,
    job: &str,
    wanted: impl Fn(&Diagnosis) -> bool,
) -> Result<Diagnosis> {
    let look = async || {
        let mut explained = tidegate.json(&["explain", job]).await?;
        let diagnosis = serde_json::from_value(explained["diagnosis"].take())?;
        ensure!(wanted(&diagnosis), "{}", explained["text"].as_str().unwrap_or_default());
        Ok(diagnosis)
    };
    eventually(PATIENCE, look).await.with_context(|| tidegate.log())
}

async fn has_metric(tidegate: &Tidegate, line: &str) -> Result<()> {
    let url = format!("{}/metrics", tidegate.console().await?.trim_end_matches('/'));
    let scrape = async || {
        let http = reqwest::Client::builder().no_proxy().build()?;
        let text = http.get(&url).send().await?.text().await?;
        ensure!(text.contains(line), "no {line} in:\n{text}");
        Ok(())
    };
    eventually(PATIENCE, scrape).await
}

async fn runs_at(flink: &Flink, job: &Submitted, wanted: fn(&[u64]) -> bool) -> Result<Vec<u64>> {
    let look = async || {
        let parallelism = flink.parallelism(&job.id).await?;
        ensure!(wanted(&parallelism), "the job runs at {parallelism:?}");
        Ok(parallelism)
    };
    eventually(PATIENCE, look).await
}
