use std::sync::Arc;

use anyhow::Result;
use config::Config;
use engine::{Cluster, Engine, UNNAMED, Watcher, WriteError, async_trait};
use proto_schemas::{Deployment, EngineName, Sizes};
use service_kit::bus::Bus;

use crate::app;
use crate::poller::Apps;

/// Applications name their own clusters, so this one value stands for all of them.
pub struct Spark;

impl Engine for Spark {
    fn name(&self) -> EngineName {
        EngineName::SPARK
    }

    fn clusters(&self, config: &Config) -> Vec<String> {
        Vec::from_iter(config.spark.then(|| UNNAMED.into()))
    }

    fn connect(&self, _: &str, _: &Config) -> Result<Arc<dyn Cluster>> {
        Ok(Arc::new(Self))
    }
}

#[async_trait]
impl Cluster for Spark {
    async fn watch(&self, watcher: Watcher) {
        Apps::new(watcher.replica).run().await;
    }

    async fn deployment(&self, bus: &Bus, run_id: &str) -> Result<Option<Deployment>> {
        Ok(bus.read_app(run_id).await?.as_ref().map(app::deployment))
    }

    async fn resize(&self, bus: &Bus, run_id: &str, sizes: &Sizes) -> Result<(), WriteError> {
        let receivers = sizes.get(app::RECEIVERS);
        let receivers = receivers.ok_or(WriteError::Refused("the job has no receivers".into()))?;
        bus.resize_app(run_id, *receivers).await.map_err(WriteError::failed)
    }
}
