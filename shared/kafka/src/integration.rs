//! Kafka as one of Tidegate's engines.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use config::Config;
use engine::{Cluster, Engine, Inspection, Watcher, async_trait, listing};
use proto_schemas::{EngineName, Seconds, Time};
use tokio::sync::Mutex;

use crate::Client;
use crate::poller::Brokers;

pub const NAME: EngineName = EngineName::new("kafka");
const RELIST_AFTER: Seconds = Seconds(30.0);

pub struct Kafka;

impl Engine for Kafka {
    fn name(&self) -> EngineName {
        NAME
    }

    fn clusters(&self, config: &Config) -> Vec<String> {
        config.kafka.keys().cloned().collect()
    }

    fn connect(&self, name: &str, config: &Config) -> Result<Arc<dyn Cluster>> {
        let client = Client::new(&config.kafka[name])?;
        Ok(Arc::new(KafkaCluster { name: name.into(), client, topics: Mutex::default() }))
    }
}

type Topics = Arc<HashMap<String, Arc<str>>>;

pub struct KafkaCluster {
    name: String,
    pub client: Client,
    /// With the time of the listing.
    topics: Mutex<(Time, Topics)>,
}

impl KafkaCluster {
    /// The topics by their names in a consumer's metrics, where each dot is an underscore. They are
    /// listed again if one that is `wanted` is missing.
    pub async fn topics_by_metric_name(&self, wanted: &[&str]) -> Result<Topics> {
        let (listed, topics) = &mut *self.topics.lock().await;
        if wanted.iter().any(|it| !topics.contains_key(*it)) && Time::now() - *listed > RELIST_AFTER
        {
            let names = self.client.topics().await?.into_iter();
            *topics = Arc::new(names.map(|name| (name.replace('.', "_"), name.into())).collect());
            *listed = Time::now();
        }
        Ok(topics.clone())
    }
}

#[async_trait]
impl Cluster for KafkaCluster {
    fn is_made_from(&self, config: &Config) -> bool {
        config.kafka.get(&self.name) == Some(&*self.client.settings)
    }

    async fn watch(&self, watcher: Watcher) {
        Brokers::new(watcher.replica, &self.name, self.client.clone()).run().await;
    }

    async fn inspect(&self) -> Option<Inspection> {
        let (mut snapshot, survey) = (listing::unread(&self.name), self.client.survey().await);
        snapshot.error = survey.as_ref().err().map(|error| format!("{error:#}"));
        let brokers = survey.map(|it| it.brokers).unwrap_or_default();
        snapshot.brokers = Some(brokers.keys().copied().collect());
        Some(Inspection { snapshot, jobs: Vec::new(), brokers })
    }
}
