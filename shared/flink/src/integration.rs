//! Flink as one of Tidegate's engines.

use std::sync::Arc;

use anyhow::Result;
use config::Config;
use engine::{
    Cluster, Engine, Inspection, RestartLimit, Watcher, WriteError, async_trait, listing,
};
use futures::StreamExt;
use proto_schemas::{
    Deployment, EngineName, Gap, Job, Listing, Metrics, NodeSnapshot, Seconds, Sizes, Target,
};
use service_kit::bus::Bus;

use crate::collect::Poller;
use crate::{Client, Error, JobWatch, Settings};

const JOBS_INSPECTED_AT_ONCE: usize = 8;

pub struct Flink;

impl Engine for Flink {
    fn name(&self) -> EngineName {
        EngineName::FLINK
    }

    fn clusters(&self, config: &Config) -> Vec<String> {
        config.clusters.keys().cloned().collect()
    }

    fn connect(&self, name: &str, config: &Config) -> Result<Arc<dyn Cluster>> {
        Ok(Arc::new(FlinkCluster {
            name: name.into(),
            client: Client::new(&config.clusters[name])?,
        }))
    }
}

struct FlinkCluster {
    name: String,
    client: Client,
}

impl FlinkCluster {
    async fn inspect_into(&self, found: &mut Inspection) -> Result<(), Error> {
        let settings = self.client.settings().await?;
        found.snapshot.settings = Some(settings.reported.clone());
        found.snapshot.slots = Some(self.client.slots().await?);
        found.snapshot.jobs = self.client.jobs().await?;
        let running = found.snapshot.jobs.iter().filter(|listing| listing.ended.is_none());
        let looks = Vec::from_iter(running.map(|listing| self.inspect_job(listing, &settings)));
        found.jobs = futures::stream::iter(looks).buffered(JOBS_INSPECTED_AT_ONCE).collect().await;
        Ok(())
    }

    async fn inspect_job(
        &self,
        listing: &Listing,
        settings: &Settings,
    ) -> (Target, Job, Option<Gap>) {
        let mut watch = JobWatch::new(self.client.clone(), listing.run_id.clone());
        let (job, metrics) = watch.observe(listing, settings).await;
        let gap = if let Metrics::Missing(gap) = metrics { Some(gap) } else { None };
        (Target::new(&self.name, &listing.name), job, gap)
    }
}

#[async_trait]
impl Cluster for FlinkCluster {
    fn is_made_from(&self, config: &Config) -> bool {
        config.clusters.get(&self.name) == Some(self.client.cluster())
    }

    async fn watch(&self, watcher: Watcher) {
        let delay = watcher.delay;
        Poller::new(watcher, &self.name, self.client.clone()).run(delay).await;
    }

    async fn inspect(&self) -> Option<Inspection> {
        let snapshot = listing::unread(&self.name);
        let mut found = Inspection { snapshot, jobs: Vec::new(), brokers: Default::default() };
        found.snapshot.error = self.inspect_into(&mut found).await.err().map(|it| it.to_string());
        Some(found)
    }

    async fn deployment(&self, _: &Bus, run_id: &str) -> Result<Option<Deployment>> {
        Ok(self.client.deployment(run_id).await?)
    }

    async fn resize(&self, _: &Bus, run_id: &str, sizes: &Sizes) -> Result<(), WriteError> {
        self.client.resize(run_id, sizes).await.map_err(write_error)
    }

    async fn checkpoint(&self, run_id: &str) -> Result<(), WriteError> {
        self.client.trigger_checkpoint(run_id).await.map_err(write_error)
    }

    fn most_changes_in_flight(&self) -> Option<u32> {
        Some(self.client.cluster().max_changes_in_flight.get())
    }

    async fn slots_on_offer(&self) -> Result<u32> {
        Ok(self.client.slots().await?.on_offer(self.client.cluster().max_slots))
    }

    async fn nodes(&self, _: &Bus) -> Result<NodeSnapshot> {
        Ok(self.client.nodes(&self.name, Seconds::ZERO, self.client.jobs().await?).await?)
    }

    async fn restart_limit(&self, run_id: &str) -> Result<Option<RestartLimit>> {
        Ok(Some(self.client.restart_limit(run_id).await?))
    }
}

fn write_error(error: Error) -> WriteError {
    if error.is_refusal() {
        return WriteError::Refused(error.to_string());
    }
    let retry_after = error.retry_after().map(|it| Seconds(it.as_secs_f64()));
    WriteError::Failed { error: error.to_string(), retry_after }
}
