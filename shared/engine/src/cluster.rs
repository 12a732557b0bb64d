//! One cluster of any engine: the collector watches it, `doctor` inspects it, and the controller
//! changes it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use config::Config;
use proto_schemas::{
    Broker, ClusterSnapshot, Deployment, EngineName, Gap, Job, NodeSnapshot, Seconds, Sizes, Target,
};
use service_kit::Replica;
use service_kit::bus::Bus;
use tokio::sync::watch;

/// The name under which an engine is registered whose clusters announce themselves on the bus.
pub const UNNAMED: &str = "";

/// An engine implements what it can do. The other methods refuse.
#[async_trait]
pub trait Cluster: Any + Send + Sync {
    /// If not, it is replaced when the settings are reloaded.
    fn is_made_from(&self, _config: &Config) -> bool {
        true
    }

    /// Lists the cluster's targets and publishes their snapshots, until it is dropped.
    async fn watch(&self, watcher: Watcher);

    /// One look without a bus. `None` for an engine that is reached only through the bus.
    async fn inspect(&self) -> Option<Inspection> {
        None
    }

    /// `None` for a job that has ended.
    async fn deployment(&self, _bus: &Bus, _run_id: &str) -> Result<Option<Deployment>> {
        bail!("its engine runs no jobs")
    }

    async fn resize(&self, _bus: &Bus, _run_id: &str, _sizes: &Sizes) -> Result<(), WriteError> {
        Err(WriteError::Refused("its jobs cannot be resized".into()))
    }

    async fn checkpoint(&self, _run_id: &str) -> Result<(), WriteError> {
        Err(WriteError::Refused("it takes no checkpoint on request".into()))
    }

    /// How many of its jobs may restart at once. `None` if they take no slots from each other, and
    /// so reserve none.
    fn most_changes_in_flight(&self) -> Option<u32> {
        None
    }

    async fn slots_on_offer(&self) -> Result<u32> {
        bail!("its engine has no slots")
    }

    async fn nodes(&self, _bus: &Bus) -> Result<NodeSnapshot> {
        bail!("its engine shows no nodes")
    }

    /// `None` if the engine's jobs must leave a node before it is released.
    async fn restart_limit(&self, _run_id: &str) -> Result<Option<RestartLimit>> {
        Ok(None)
    }
}

/// Whether a job's restart strategy may give up when the job loses a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RestartLimit {
    Unlimited,
    Limited,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum WriteError {
    /// Repeating it cannot help.
    Refused(String),
    /// It may or may not have taken effect.
    Failed { error: String, retry_after: Option<Seconds> },
}

impl WriteError {
    pub fn failed(error: impl Display) -> Self {
        Self::Failed { error: format!("{error:#}"), retry_after: None }
    }

    pub fn message(&self) -> &str {
        let (Self::Refused(error) | Self::Failed { error, .. }) = self;
        error
    }
}

pub struct Inspection {
    pub snapshot: ClusterSnapshot,
    /// Each job that has not ended, with the reason that it has no rates.
    pub jobs: Vec<(Target, Job, Option<Gap>)>,
    pub brokers: BTreeMap<i32, Broker>,
}

pub struct Watcher {
    pub replica: Replica,
    /// For an engine that measures through another, as Flink does through Kafka.
    pub clusters: watch::Receiver<Clusters>,
    /// How long to wait before the first round, so that many clusters are not read at once.
    pub delay: Duration,
}

/// By engine, and then by name.
#[derive(Clone, Default)]
pub struct Clusters(pub(crate) BTreeMap<EngineName, BTreeMap<String, Arc<dyn Cluster>>>);

impl Clusters {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Arc<dyn Cluster>)> {
        self.0.values().flatten().map(|(name, cluster)| (name.as_str(), cluster))
    }

    /// A cluster that the settings do not name is found only by the `engine` that its job reported.
    pub fn find(&self, name: &str, engine: Option<&EngineName>) -> Option<&Arc<dyn Cluster>> {
        match engine {
            Some(engine) => self.0.get(engine).and_then(|it| it.get(name).or(it.get(UNNAMED))),
            None => self.0.values().find_map(|named| named.get(name)),
        }
    }

    /// The clusters of one engine, as its own type.
    pub fn of<C: Cluster>(&self, engine: &EngineName) -> Vec<Arc<C>> {
        let clusters = self.0.get(engine).into_iter().flat_map(BTreeMap::values);
        clusters
            .filter_map(|it| (it.clone() as Arc<dyn Any + Send + Sync>).downcast().ok())
            .collect()
    }
}
