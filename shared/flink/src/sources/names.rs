//! What a source is, told from the names of its metrics. Flink writes a space, dot, colon or comma
//! within a part of a name as `_`, so the dots that are left divide it.

use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePartition {
    /// Tells apart topics of one name that a source reads from several Kafka clusters.
    pub consumer: String,
    /// With each dot written as `_`.
    pub topic: String,
    pub number: i32,
}

#[derive(Default)]
pub struct SourceNames {
    /// The source operators that are chained into the vertex.
    pub scopes: Vec<String>,
    pub emitted: Vec<String>,
    pub taken: Vec<String>,
    /// A DynamicKafkaSource has one for each Kafka cluster.
    pub pending: Vec<String>,
    /// What the Kafka consumer has handed over, some of which waits to be emitted.
    pub polled: Vec<String>,
    pub emit_age: Vec<String>,
    pub fetch_age: Vec<String>,
    pub waiting: Vec<String>,
    pub offsets: Vec<Offsets>,
    /// Each Kinesis shard's `millisBehindLatest`.
    pub shards: Vec<String>,
    pub partitions: Option<u32>,
}

/// The metrics of one Kafka partition.
pub struct Offsets {
    pub partition: SourcePartition,
    pub current: String,
    pub committed: String,
}

impl SourceNames {
    pub fn of(names: &[String]) -> Self {
        let mut found = Self::default();
        let (mut pulsar, mut splits) = (BTreeSet::new(), BTreeSet::new());
        for name in names.iter().filter(|name| name.starts_with("Source__")) {
            let list = match name.split('.').collect::<Vec<_>>()[..] {
                [scope, "numRecordsOut"] => {
                    found.scopes.push(scope.to_owned());
                    &mut found.emitted
                }
                [_, "numRecordsIn"] => &mut found.taken,
                [_, "pendingRecords"] | [_, "DynamicKafkaSource", _, _, "pendingRecords"] => {
                    &mut found.pending
                }
                [.., "KafkaSourceReader", "KafkaConsumer", "records-consumed-total"] => {
                    &mut found.polled
                }
                [_, "currentEmitEventTimeLag"] => &mut found.emit_age,
                [_, "currentFetchEventTimeLag"] => &mut found.fetch_age,
                [_, "sourceIdleTime"] => &mut found.waiting,
                [.., "shardId", _, "millisBehindLatest"] => &mut found.shards,
                // The plural is the legacy FlinkKafkaConsumer's.
                [
                    ..,
                    "topic",
                    topic,
                    "partition",
                    number,
                    last @ ("currentOffset" | "currentOffsets"),
                ] => {
                    let group = &name[..name.len() - last.len()];
                    let consumer = name.split(".topic.").next().unwrap_or_default().to_owned();
                    found.offsets.extend(number.parse().map(|number| Offsets {
                        partition: SourcePartition { consumer, topic: topic.to_owned(), number },
                        current: name.clone(),
                        committed: format!("{group}{}", last.replace("current", "committed")),
                    }));
                    continue;
                }
                [scope, "PulsarConsumer", topic, ..] => {
                    pulsar.insert((scope, topic));
                    continue;
                }
                [scope, "split", split, "watermark", _] => {
                    splits.insert((scope, split));
                    continue;
                }
                _ => continue,
            };
            list.push(name.clone());
        }
        // Without a backlog, splits are pieces of work such as files, and say nothing of a limit.
        let splits = if found.pending.is_empty() { 0 } else { splits.len() };
        let counts = [found.offsets.len(), found.shards.len(), pulsar.len(), splits];
        found.partitions = counts.into_iter().max().filter(|it| *it > 0).map(|it| it as u32);
        found
    }

    /// Those that every subtask may have.
    pub fn of_each_subtask(&self) -> Vec<String> {
        let Self { emitted, taken, pending, polled, emit_age, fetch_age, waiting, .. } = self;
        [emitted, taken, pending, polled, emit_age, fetch_age, waiting]
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// Flink itself gives every source of the present API an idle time.
    pub fn is_legacy(&self) -> bool {
        !self.scopes.is_empty() && self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(names: &[&str]) -> SourceNames {
        SourceNames::of(&Vec::from_iter(names.iter().map(|name| format!("Source__s.{name}"))))
    }

    #[test]
    fn partitions_are_found_in_each_kafka_connectors_own_spelling() {
        let groups = ["KafkaSourceReader", "DynamicKafkaSource.kafkaCluster.eu.KafkaSourceReader"];
        let mut names =
            groups.map(|it| format!("{it}.topic.a_b.partition.3.currentOffset")).to_vec();
        names.push("KafkaConsumer.topic.a_b.partition.3.currentOffsets".into());
        for name in &names {
            let found = of(&[name, &name.replace("current", "committed")]);
            let [only] = &found.offsets[..] else { panic!("{name}") };
            assert_eq!(
                (&*only.partition.topic, only.partition.number, found.partitions),
                ("a_b", 3, Some(1))
            );
            assert_eq!(only.committed, only.current.replace("current", "committed"));
        }
    }

    #[test]
    fn a_dynamic_kafka_source_has_a_backlog_for_each_cluster() {
        let pending = |cluster| format!("DynamicKafkaSource.kafkaCluster.{cluster}.pendingRecords");
        assert_eq!(of(&[&pending("eu"), &pending("us")]).pending.len(), 2);
    }

    #[test]
    fn shards_and_pulsar_partitions_limit_the_readers() {
        let shard =
            "KinesisStreamSource.accountId.1.region.r.stream.s.shardId.a.millisBehindLatest";
        let legacy_shard = "KinesisConsumer.stream.s.shardId.b.millisBehindLatest";
        assert_eq!(of(&[shard, legacy_shard]).partitions, Some(2));
        let pulsar = |number, metric| {
            format!("PulsarConsumer.persistent_//t/n/x-partition-{number}.c.{metric}")
        };
        let names = [
            pulsar(0, "numMsgsReceived"),
            pulsar(0, "rateMsgsReceived"),
            pulsar(1, "numMsgsReceived"),
        ];
        assert_eq!(of(&names.each_ref().map(String::as_str)).partitions, Some(2));
    }
}
