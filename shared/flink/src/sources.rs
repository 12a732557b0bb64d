//! A source's own metrics: what each instance has read, and its backlog.

use std::collections::{BTreeSet, HashMap};

use url::form_urlencoded::byte_serialize;

use crate::counters::{Counters, SourceCounters};
use crate::replies::Metric;
use crate::{Client, Error};

/// Flink answers 404 to a URL of more than 4,083 characters.
const MOST_QUERY: usize = 3000;
const BUSY: &str = "accumulateBusyTimeMs";

/// What a vertex's list of metrics says about the sources that are chained into it.
#[derive(Default)]
pub struct SourceMetrics {
    /// The sources' names as Flink mangles them.
    scopes: Vec<String>,
    pub has_backlog: bool,
    pub partitions: Option<u32>,
}

impl SourceMetrics {
    pub async fn list(client: &Client, vertex_path: &str) -> Result<Self, Error> {
        let metrics: Vec<Metric> = client.get(&format!("{vertex_path}/subtasks/metrics")).await?;
        Ok(Self::from_names(metrics.iter().map(|metric| metric.id.as_str())))
    }

    fn from_names<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut found = Self::default();
        let (mut kafka, mut splits) = (BTreeSet::new(), BTreeSet::new());
        for name in names.filter(|name| name.starts_with("Source__")) {
            match name.split('.').collect::<Vec<_>>()[..] {
                [scope, "numRecordsOut"] => found.scopes.push(scope.to_owned()),
                [_, "pendingRecords"] => found.has_backlog = true,
                [scope, "KafkaSourceReader", "topic", topic, "partition", partition, _] => {
                    kafka.insert((scope, topic, partition));
                }
                [scope, "split", split, "watermark", _] => {
                    splits.insert((scope, split));
                }
                _ => {}
            }
        }
        // Without a backlog, splits are pieces of work such as files, and say nothing of a limit.
        let partitions = kafka.len().max(if found.has_backlog { splits.len() } else { 0 });
        found.partitions = (partitions > 0).then_some(partitions as u32);
        found
    }

    /// Adds the source's counters. `false` if Flink refreshed its metrics since the others were read.
    pub async fn fill(
        &self,
        client: &Client,
        vertex_path: &str,
        instances: &mut [Counters],
    ) -> Result<bool, Error> {
        if self.scopes.is_empty() {
            return Ok(true);
        }
        let mut values = HashMap::new();
        for query in self.queries(instances.len()) {
            let metrics: Vec<Metric> =
                client.get(&format!("{vertex_path}/metrics?get={query}")).await?;
            let number = |metric: Metric| {
                Some((metric.id, metric.value?.parse::<f64>().ok().filter(|it| it.is_finite())?))
            };
            values.extend(metrics.into_iter().filter_map(number));
        }
        for (index, instance) in instances.iter_mut().enumerate() {
            let value = |scope: &String, name: &str| {
                values.get(&format!("{index}.{scope}.{name}")).map(|it| *it as u64)
            };
            // Counting what it takes in is up to the connector. Flink itself counts what it emits.
            let read = |scope| {
                value(scope, "numRecordsIn").filter(|it| *it > 0).or(value(scope, "numRecordsOut"))
            };
            let backlog = self
                .scopes
                .iter()
                .filter_map(|scope| value(scope, "pendingRecords"))
                .reduce(u64::saturating_add);
            let read = self.scopes.iter().filter_map(read).reduce(u64::saturating_add);
            instance.source = read.map(|read| SourceCounters { read, backlog });
        }
        let same_moment = |(index, instance): (usize, &Counters)| {
            values
                .get(&format!("{index}.{BUSY}"))
                .zip(instance.busy)
                .is_none_or(|(now, before)| *now == before)
        };
        Ok(instances.iter().enumerate().all(same_moment))
    }

    fn queries(&self, instances: usize) -> Vec<String> {
        let mut queries: Vec<String> = Vec::new();
        for index in 0..instances {
            let mut names = Vec::new();
            for scope in &self.scopes {
                let scope: String = byte_serialize(scope.as_bytes()).collect();
                names.extend(
                    ["numRecordsIn", "numRecordsOut", "pendingRecords"]
                        .map(|name| format!("{index}.{scope}.{name}")),
                );
            }
            let names = names.join(",");
            match queries.last_mut().filter(|query| query.len() + names.len() < MOST_QUERY) {
                Some(query) => query.extend([",", &names]),
                None => queries.push(format!("{index}.{BUSY},{names}")),
            }
        }
        queries
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_source_is_read_in_short_urls_that_name_every_instance_once() {
        let names =
            ["Source__a&b.numRecordsOut", "Source__a&b.pendingRecords", "Map.numRecordsOut"];
        let queries = SourceMetrics::from_names(names.into_iter()).queries(500);
        assert!(queries.iter().all(|query| query.len() <= MOST_QUERY && !query.contains('&')));
        assert_eq!(queries.join(",").matches("pendingRecords").count(), 500);
    }

    #[test]
    fn kafka_partitions_are_counted_from_metric_names() {
        let name = |partition, metric| {
            format!("Source__k.KafkaSourceReader.topic.t.partition.{partition}.{metric}")
        };
        let names =
            [name(0, "currentOffset"), name(0, "committedOffset"), name(1, "currentOffset")];
        assert_eq!(SourceMetrics::from_names(names.iter().map(String::as_str)).partitions, Some(2));
    }
}
