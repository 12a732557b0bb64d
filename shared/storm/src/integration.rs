//! Storm as one of Tidegate's engines. It is reached through its plugins on the bus.

use std::sync::Arc;

use anyhow::Result;
use config::Config;
use engine::{Cluster, Engine, Watcher, WriteError, async_trait};
use proto_schemas::{
    Deployment, EngineName, NodeSnapshot, Rebalance, RebalanceReply, Seconds, Sizes, Worker,
    printable,
};
use service_kit::bus::Bus;

use crate::Reading;
use crate::poller::Topologies;

pub struct Storm;

impl Engine for Storm {
    fn name(&self) -> EngineName {
        EngineName::STORM
    }

    fn clusters(&self, config: &Config) -> Vec<String> {
        config.storm.keys().cloned().collect()
    }

    fn connect(&self, name: &str, config: &Config) -> Result<Arc<dyn Cluster>> {
        Ok(Arc::new(StormCluster { name: name.into(), drain: config.storm[name].drain }))
    }
}

pub struct StormCluster {
    name: String,
    drain: Seconds,
}

impl StormCluster {
    pub async fn read(&self, bus: &Bus) -> Result<Reading> {
        Reading::take(bus, &self.name).await
    }

    /// Either `executors` or `workers` may be empty, to leave that as it is.
    pub async fn rebalance(
        &self,
        bus: &Bus,
        topology: &str,
        executors: Sizes,
        workers: Vec<Worker>,
    ) -> Result<(), WriteError> {
        let drain_s = self.drain.0.ceil() as u32;
        let request = Rebalance { topology: topology.into(), drain_s, executors, workers };
        let RebalanceReply { error, refused } =
            bus.rebalance(&self.name, &request).await.map_err(WriteError::failed)?;
        match error.map(|error| printable(&error, 300)) {
            None => Ok(()),
            Some(error) if refused => Err(WriteError::Refused(error)),
            Some(error) => Err(WriteError::failed(error)),
        }
    }
}

#[async_trait]
impl Cluster for StormCluster {
    fn is_made_from(&self, config: &Config) -> bool {
        config.storm.get(&self.name).is_some_and(|it| it.drain == self.drain)
    }

    async fn watch(&self, watcher: Watcher) {
        Topologies::new(watcher.replica, &self.name).run().await;
    }

    async fn deployment(&self, bus: &Bus, run_id: &str) -> Result<Option<Deployment>> {
        Ok(self.read(bus).await?.topology(run_id).map(|it| it.deployment()))
    }

    async fn resize(&self, bus: &Bus, run_id: &str, sizes: &Sizes) -> Result<(), WriteError> {
        self.rebalance(bus, run_id, sizes.clone(), Vec::new()).await
    }

    async fn nodes(&self, bus: &Bus) -> Result<NodeSnapshot> {
        Ok(self.read(bus).await?.nodes(&self.name, Seconds::ZERO, None, &[]))
    }
}
