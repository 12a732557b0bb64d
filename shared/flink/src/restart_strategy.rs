//! Whether a job would outlive the loss of a TaskManager, which to it is a failure. Only the
//! strategy `exponential-delay` need not give up.

use engine::RestartLimit;
use serde_json::Value;

use crate::release::Release;
use crate::replies::{ConfigEntry, Dashboard};
use crate::{Client, Error};

impl Client {
    pub async fn restart_limit(&self, run_id: &str) -> Result<RestartLimit, Error> {
        let path = format!("jobs/{run_id}/config");
        let (job, cluster, dashboard) = futures::try_join!(
            self.get::<Value>(&path),
            self.get::<Vec<ConfigEntry>>("jobmanager/config"),
            self.get::<Dashboard>("config"),
        )?;
        let own = job["execution-config"]["restart-strategy"].as_str().unwrap_or_default();
        Ok(limit(Release::of(&dashboard.flink_version), &own.to_lowercase(), &cluster))
    }
}

/// Flink 1.20 describes only a strategy that was set through its deprecated API, which has no limit
/// on `exponential-delay`. It calls one in the job's configuration the cluster's default. Flink 2
/// describes that one, and leaves out its `attempts-before-reset-backoff`.
fn limit(release: Release, description: &str, cluster: &[ConfigEntry]) -> RestartLimit {
    let cluster_gives_up = cluster.iter().any(|it| match it.key.as_str() {
        "restart-strategy" | "restart-strategy.type" => {
            !it.value.to_lowercase().starts_with("exponential")
        }
        key => key == "restart-strategy.exponential-delay.attempts-before-reset-backoff",
    });
    let (inherits, is_exponential) =
        (description.contains("cluster level default"), description.contains("exponential"));
    match (release.is_flink_1(), inherits, is_exponential) {
        (_, true, _) if cluster_gives_up => RestartLimit::Limited,
        (true, true, _) | (false, _, true) => RestartLimit::Unknown,
        (false, true, _) | (true, _, true) => RestartLimit::Unlimited,
        (_, false, false) => RestartLimit::Limited,
    }
}
