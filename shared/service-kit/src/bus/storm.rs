//! Talking to the plugins in a Storm cluster.

use std::time::Duration;

use anyhow::{Context, Result};
use proto_schemas::wire::storm_subject;
use proto_schemas::{NimbusReport, Rebalance, RebalanceReply, WorkerReport};

use super::Bus;

/// For workers that do not answer.
const SURVEY_TAKES: Duration = Duration::from_millis(1500);

impl Bus {
    pub async fn read_nimbus(&self, cluster: &str) -> Result<NimbusReport> {
        self.ask_nimbus("read", cluster, &()).await
    }

    pub async fn rebalance(&self, cluster: &str, request: &Rebalance) -> Result<RebalanceReply> {
        self.ask_nimbus("rebalance", cluster, request).await
    }

    /// Returns early once `expected` workers have answered.
    pub async fn survey_workers(
        &self,
        cluster: &str,
        expected: usize,
    ) -> Result<Vec<WorkerReport>> {
        self.ask_plugins(storm_subject("workers", cluster), &(), expected, SURVEY_TAKES).await
    }

    async fn ask_nimbus<T: serde::de::DeserializeOwned>(
        &self,
        kind: &str,
        cluster: &str,
        body: &impl serde::Serialize,
    ) -> Result<T> {
        let answers =
            self.ask_plugins(storm_subject(kind, cluster), body, 1, Duration::from_secs(10));
        answers.await?.pop().with_context(|| {
            format!(
                "no Nimbus answers on the bus; its storm.yaml needs Tidegate's scheduler, \
                 `tidegate.cluster: {cluster}` and `tidegate.nats.url`"
            )
        })
    }
}
