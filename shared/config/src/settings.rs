//! The whole of the settings file.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use proto_schemas::{Seconds, Target};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Cluster, Console, Energy, Kafka, Mode, Nats, Policy, Pool, Storm, Webhook, values};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// `--data-dir`: the sled stores, and the NATS server of `up`. Without it, `$XDG_DATA_HOME/tidegate`
    /// or `~/.local/share/tidegate`.
    pub data_dir: PathBuf,
    /// `--listen`: where the console and `/healthz` answer. Without it the console takes
    /// `127.0.0.1:8790`, or a free port if that is busy, and any other service listens nowhere.
    pub listen: Option<SocketAddr>,
    /// `--spark`: watch the [Spark Streaming applications](spark.md) that join the bus.
    pub spark: bool,
    /// How long a target's record and journal are [kept](architecture.md#retention) once no cluster lists it.
    #[serde(deserialize_with = "values::span")]
    pub retention: Seconds,
    /// How many jobs may be restarting at once, over all clusters. It is for where each job has a cluster of its own.
    pub max_changes_in_flight: Option<NonZeroU32>,
    pub nats: Nats,
    pub console: Console,
    pub webhook: Webhook,
    pub clusters: BTreeMap<String, Cluster>,
    pub kafka: BTreeMap<String, Kafka>,
    pub storm: BTreeMap<String, Storm>,
    pub pools: BTreeMap<String, Pool>,
    pub energy: Energy,
    pub defaults: Policy,
    pub jobs: BTreeMap<String, Policy>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: PathBuf::new(),
            listen: None,
            spark: false,
            retention: Seconds(30.0 * 86_400.0),
            max_changes_in_flight: None,
            nats: Nats::default(),
            console: Console::default(),
            webhook: Webhook::default(),
            clusters: BTreeMap::new(),
            kafka: BTreeMap::new(),
            storm: BTreeMap::new(),
            pools: BTreeMap::new(),
            energy: Energy::default(),
            defaults: Policy::default(),
            jobs: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn policy(&self, target: &Target) -> &Policy {
        if self.jobs.is_empty() {
            return &self.defaults;
        }
        let own = self.jobs.get(&target.to_string()).or_else(|| self.jobs.get(&target.name));
        own.unwrap_or(&self.defaults)
    }

    /// A Kafka cluster and a pool may have a mode of their own.
    pub fn mode(&self, target: &Target) -> Mode {
        let of_pool = self.pools.get(&target.cluster).filter(|_| target.is_nodes());
        let of_kafka = self.kafka.get(&target.cluster).and_then(|it| it.mode);
        of_kafka.or(of_pool.and_then(|it| it.mode)).unwrap_or(self.policy(target).mode)
    }

    pub(crate) fn check(&self) -> Result<()> {
        ensure!(
            self.defaults.operators.is_empty(),
            "`operators` belongs to one job: write [jobs.NAME.operators.OPERATOR]"
        );
        ensure!(self.retention >= Seconds(1.0), "`retention` must be at least 1s");
        self.defaults.check().map_err(|rule| anyhow!(rule))?;
        for (name, policy) in &self.jobs {
            policy.check().map_err(|rule| anyhow!("in [jobs.{name:?}], {rule}"))?;
        }
        for (name, kafka) in &self.kafka {
            kafka.check().map_err(|rule| anyhow!("in [kafka.{name:?}], {rule}"))?;
            ensure!(
                !self.clusters.contains_key(name),
                "a Flink and a Kafka cluster are both {name:?}"
            );
        }
        for (name, storm) in &self.storm {
            storm.check(name).map_err(|rule| anyhow!("in [storm.{name:?}], {rule}"))?;
            let taken = self.clusters.contains_key(name) || self.kafka.contains_key(name);
            ensure!(!taken, "a Storm cluster and another are both {name:?}");
        }
        for (name, pool) in &self.pools {
            pool.check().map_err(|rule| anyhow!("in [pools.{name:?}], {rule}"))?;
            let flink = self.clusters.get(name);
            ensure!(
                flink.is_some() || self.storm.contains_key(name),
                "[pools.{name:?}] needs [clusters.{name:?}] or [storm.{name:?}]"
            );
            ensure!(
                flink.is_none_or(|it| it.max_slots.is_none()),
                "the cluster {name:?} has a pool, so it takes no `max_slots`"
            );
        }
        self.console.check().map_err(|rule| anyhow!("in [console], {rule}"))?;
        self.webhook.check().map_err(|rule| anyhow!("in [webhook], {rule}"))?;
        self.energy.check().map_err(|rule| anyhow!("in [energy], {rule}"))?;
        Ok(())
    }
}
