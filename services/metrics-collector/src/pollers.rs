//! One task for each cluster in the settings. A reload disturbs only the clusters that it changes.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use proto_schemas::{ClusterSnapshot, cluster_key};
use service_kit::Replica;
use service_kit::config::{Cluster, Config, Kafka};
use tokio::task::{AbortHandle, JoinError, JoinSet};

use crate::apps::Apps;
use crate::backlog::Logs;
use crate::brokers::Brokers;
use crate::cadence;
use crate::poller::Poller;
use crate::topologies::Topologies;

/// What a task was started with.
#[derive(PartialEq)]
enum Watched {
    Flink(Box<Cluster>),
    Kafka(Box<Kafka>),
    Storm,
    Spark,
}

pub struct Pollers {
    replica: Replica,
    /// By cluster. Spark's applications name their own, so their one task has the empty name.
    running: BTreeMap<String, (Watched, AbortHandle)>,
    tasks: JoinSet<()>,
    logs: Logs,
}

impl Pollers {
    pub fn new(replica: &Replica) -> Self {
        let (running, tasks) = (BTreeMap::new(), JoinSet::new());
        Self { replica: replica.clone(), running, tasks, logs: Logs::default() }
    }

    pub async fn follow(&mut self, config: &Config) {
        let mut wanted =
            BTreeMap::from_iter(config.spark.then_some((String::new(), Watched::Spark)));
        let flink =
            config.clusters.iter().map(|(name, it)| (name, Watched::Flink(Box::new(it.clone()))));
        let kafka =
            config.kafka.iter().map(|(name, it)| (name, Watched::Kafka(Box::new(it.clone()))));
        let storm = config.storm.keys().map(|name| (name, Watched::Storm));
        wanted.extend(flink.chain(kafka).chain(storm).map(|(name, it)| (name.clone(), it)));

        let outdated = self.running.extract_if(.., |name, (it, _)| wanted.get(name) != Some(it));
        for (name, (_, task)) in Vec::from_iter(outdated) {
            task.abort();
            self.logs.remove(&name);
            if !wanted.contains_key(&name) {
                // Failing this, its last snapshot expires.
                let _ = self.replica.bus.forget::<ClusterSnapshot>(&cluster_key(&name)).await;
            }
        }
        wanted.retain(|name, _| !self.running.contains_key(name));
        let gap = cadence::gap_between_clusters(wanted.len()).duration();
        for (turn, (name, watched)) in (0..).zip(wanted) {
            match self.start(&name, &watched, gap * turn) {
                Ok(task) => drop(self.running.insert(name, (watched, task))),
                Err(error) => tracing::error!("cluster {name} is not watched: {error:#}"),
            }
        }
    }

    fn start(&mut self, name: &str, watched: &Watched, delay: Duration) -> Result<AbortHandle> {
        let replica = self.replica.clone();
        Ok(match watched {
            Watched::Flink(cluster) => {
                let client = flink::Client::new(cluster)?;
                self.tasks.spawn(Poller::new(replica, name, client, self.logs.clone()).run(delay))
            }
            Watched::Kafka(cluster) => {
                let client = kafka::Client::new(cluster)?;
                self.logs.add(name, client.clone());
                self.tasks.spawn(Brokers::new(replica, name, client).run())
            }
            Watched::Storm => self.tasks.spawn(Topologies::new(replica, name).run()),
            Watched::Spark => self.tasks.spawn(Apps::new(replica).run()),
        })
    }

    /// A task ends in no other way, unless it is stopped.
    pub async fn panicked(&mut self) -> JoinError {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) if error.is_panic() => return error,
                Some(_) => {}
                None => std::future::pending().await,
            }
        }
    }
}
