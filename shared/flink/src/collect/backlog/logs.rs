//! Finding the topics that a source reads in the Kafka clusters, and asking for their logs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::SourcePartition;
use anyhow::{Context, Result, anyhow};
use engine::Clusters;
use kafka::{Extent, KafkaCluster};
use proto_schemas::{Partition, Time, printable};
use tokio::sync::watch;
use tokio::time::timeout;

use super::by_broker::{ByBroker, are_its_logs};
use super::positions::Positions;
use super::sample::{Estimate, Sample};

/// The job's snapshot waits for the brokers, and has its own metrics to fall back on.
const PATIENCE: Duration = Duration::from_secs(2);

/// The registry, for its Kafka clusters.
#[derive(Clone)]
pub struct Logs(pub watch::Receiver<Clusters>);

/// Where a partition of a source was found.
#[derive(Clone)]
struct Found {
    cluster: usize,
    partition: Partition,
    extent: Extent,
}

impl Logs {
    /// `None` if no Kafka cluster is named, and at a source's first reading.
    pub(super) async fn measure(
        &self,
        state: &mut ByBroker,
        sample: &Sample<'_>,
        positions: &Positions,
    ) -> Option<Result<Estimate, String>> {
        let clusters = self.0.borrow().of::<KafkaCluster>(&kafka::NAME);
        clusters.first()?;
        let (answered, found) = match Self::find(&clusters, sample, positions).await {
            Ok(found) => found,
            Err(error) => return Some(Err(printable(&format!("{error:#}"), 400))),
        };
        let extents = found.iter().map(|(it, found)| (it.clone(), found.extent)).collect();
        let undated = state.update(sample, positions, answered, &extents);
        for (index, cluster) in clusters.iter().enumerate() {
            let own = || undated.iter().filter(|(it, _)| found[it].cluster == index);
            let offsets =
                Vec::from_iter(own().map(|(it, offset)| (found[it].partition.clone(), *offset)));
            // Without their times, the oldest records are taken to have come at the rate since.
            if !offsets.is_empty()
                && let Ok(Ok(times)) =
                    timeout(PATIENCE, cluster.client.record_times(&offsets)).await
            {
                let dated =
                    own().filter_map(|(it, _)| Some((it, *times.get(&found[it].partition)?)));
                dated.for_each(|(partition, time)| state.date(partition, time));
            }
        }
        state.estimate(sample, positions).map(Ok)
    }

    /// Of several clusters that could hold a topic, it is the one in which the job is least behind.
    async fn find(
        clusters: &[Arc<KafkaCluster>],
        sample: &Sample<'_>,
        positions: &Positions,
    ) -> Result<(Time, BTreeMap<SourcePartition, Found>)> {
        let ask = async |(index, cluster): (usize, &Arc<KafkaCluster>)| {
            let answer = timeout(PATIENCE, extents(cluster, index, positions)).await;
            answer.with_context(|| {
                format!("{} did not answer in time", cluster.client.settings.brokers)
            })?
        };
        let answers = futures::future::join_all(clusters.iter().enumerate().map(ask)).await;
        let mut topics = BTreeMap::<_, Vec<_>>::new();
        for (partition, place) in positions.iter() {
            topics
                .entry((&partition.consumer, &partition.topic))
                .or_default()
                .push((partition, place));
        }
        let (mut answered, mut all) = (Time::default(), BTreeMap::new());
        for ((_, topic), partitions) in topics {
            let candidates = answers.iter().flatten().filter_map(|(at, found)| {
                let logs = partitions.iter().map(|(it, _)| found.get(*it));
                let logs = logs.collect::<Option<Vec<_>>>()?;
                let places =
                    partitions.iter().zip(&logs).map(|((_, place), it)| (*place, it.extent));
                are_its_logs(sample, places).then_some((*at, logs))
            });
            let nearest = candidates.min_by_key(|(_, logs)| {
                logs.iter().map(|it| i128::from(it.extent.end)).sum::<i128>()
            });
            let (at, logs) = nearest.ok_or_else(|| match answers.iter().find_map(|it| it.as_ref().err()) {
                Some(error) => anyhow!("{error:#}"),
                None => anyhow!(
                    "they show no topic {topic:?} that fits the job's offsets; check the address, \
                     and `Describe` on the topic"
                ),
            })?;
            answered = answered.max(at);
            all.extend(
                partitions.iter().zip(logs).map(|((it, _), found)| ((*it).clone(), found.clone())),
            );
        }
        Ok((answered, all))
    }
}

/// `index` is the cluster's position among those that are asked.
async fn extents(
    cluster: &KafkaCluster,
    index: usize,
    positions: &Positions,
) -> Result<(Time, BTreeMap<SourcePartition, Found>)> {
    let wanted = Vec::from_iter(positions.iter().map(|(it, _)| it.topic.as_str()));
    let topics = cluster.topics_by_metric_name(&wanted).await?;
    let named = positions.iter().filter_map(|(it, _)| {
        Some((it, Partition { topic: topics.get(&it.topic)?.clone(), number: it.number }))
    });
    let (named, asked) = (Vec::from_iter(named), Time::now());
    let extents =
        cluster.client.extents(&Vec::from_iter(named.iter().map(|it| it.1.clone()))).await?;
    let found = named.into_iter().filter_map(|(it, partition)| {
        Some((it.clone(), Found { cluster: index, extent: *extents.get(&partition)?, partition }))
    });
    Ok((asked + (Time::now() - asked) / 2.0, found.collect()))
}
