//! The clusters that the settings name now. They come and go as the settings are reloaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use config::Config;
use proto_schemas::EngineName;
use tokio::sync::watch;

use crate::{Cluster, Clusters};

pub trait Engine: Sync {
    fn name(&self) -> EngineName;

    /// The names of its clusters in the settings.
    fn clusters(&self, config: &Config) -> Vec<String>;

    /// It sends nothing yet, and fails on settings with which the cluster could never be reached.
    fn connect(&self, name: &str, config: &Config) -> Result<Arc<dyn Cluster>>;
}

pub type Engines = &'static [&'static dyn Engine];

pub struct Registry {
    engines: Engines,
    clusters: watch::Sender<Clusters>,
}

impl Registry {
    pub fn new(engines: Engines) -> Self {
        Self { engines, clusters: watch::Sender::default() }
    }

    /// Every cluster of the settings, or else the first reason that one could never be reached.
    pub fn connect(engines: Engines, config: &Config) -> Result<Clusters> {
        let registry = Self::new(engines);
        registry.update(config).into_iter().next().map_or(Ok(registry.clusters()), Err)
    }

    pub fn clusters(&self) -> Clusters {
        self.clusters.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Clusters> {
        self.clusters.subscribe()
    }

    /// A cluster whose settings are unchanged keeps its connections. So does one whose new settings
    /// cannot be used, as when a file that they name has gone.
    pub fn follow(&self, config: &Config) {
        self.update(config).iter().for_each(|error| tracing::error!("{error:#}"));
    }

    fn update(&self, config: &Config) -> Vec<anyhow::Error> {
        let (before, mut after, mut errors) = (self.clusters(), Clusters::default(), Vec::new());
        for engine in self.engines {
            let mut named = BTreeMap::new();
            for name in engine.clusters(config) {
                let mut cluster =
                    before.0.get(&engine.name()).and_then(|it| it.get(&name)).cloned();
                if !cluster.as_ref().is_some_and(|it| it.is_made_from(config)) {
                    match engine.connect(&name, config).with_context(|| format!("cluster {name}")) {
                        Ok(connected) => cluster = Some(connected),
                        Err(error) => errors.push(error),
                    }
                }
                named.extend(cluster.map(|cluster| (name, cluster)));
            }
            after.0.insert(engine.name(), named);
        }
        self.clusters.send_replace(after);
        errors
    }
}
