//! A source's own metrics: what each subtask has read, and every sign of how far behind it is.

mod names;

use std::collections::HashMap;

use names::SourceNames;
pub use names::SourcePartition;
use proto_schemas::Seconds;

use crate::Error;
use crate::metrics::{BUSY, Values, VertexMetrics, ids_of};
use crate::reading::{Counters, SourceCounters};

/// These add up to the time at which Flink took a subtask's metrics.
const CLOCK: [&str; 3] = [BUSY, "accumulateIdleTimeMs", "accumulateBackPressuredTimeMs"];

/// One source vertex at one moment.
#[derive(Clone, Debug, Default)]
pub struct SourceReading {
    /// Its position in the job's operators.
    pub operator: usize,
    /// By subtask.
    pub readers: Vec<ReaderReading>,
    /// Flink keeps the metrics of earlier attempts, so a partition can be here for several subtasks.
    pub positions: Vec<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct ReaderReading {
    /// Since the subtask started.
    pub read: u64,
    pub pending: Option<u64>,
    /// Taken from the Kafka consumer, and not yet emitted.
    pub polled_ahead: u64,
    /// Of the record that it emitted last.
    pub emit_age: Option<Seconds>,
    /// For how long it has had nothing to emit. `None` while it has.
    pub waiting: Option<Seconds>,
    /// For each of its Kinesis shards.
    pub behind_latest: Vec<Seconds>,
}

impl std::fmt::Display for SourcePartition {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}-{}", self.topic, self.number)
    }
}

/// Where a subtask is in a Kafka partition. Offsets are those of the next record to read.
#[derive(Clone, Debug, Default)]
pub struct Position {
    pub subtask: usize,
    pub partition: SourcePartition,
    /// `None` until the subtask has emitted a record of the partition.
    pub next: Option<i64>,
    pub committed: Option<i64>,
}

#[derive(Default)]
pub struct SourceMetrics {
    names: SourceNames,
    /// The subtasks that have each metric of a partition or a shard.
    owners: HashMap<String, Vec<usize>>,
}

impl SourceMetrics {
    pub async fn list(vertex: &VertexMetrics<'_>) -> Result<Self, Error> {
        let names = SourceNames::of(&vertex.names().await?);
        let split_names = names.offsets.iter().map(|it| &it.current).chain(&names.shards);
        let mut owners: HashMap<_, _> =
            split_names.map(|name| (name.clone(), Vec::new())).collect();
        if !owners.is_empty() {
            for id in vertex.ids().await? {
                if let Some((subtask, name)) = id.split_once('.')
                    && let Some(subtasks) = owners.get_mut(name)
                {
                    subtasks.extend(subtask.parse::<usize>());
                }
            }
        }
        Ok(Self { names, owners })
    }

    pub fn is_legacy(&self) -> bool {
        self.names.is_legacy()
    }

    /// Adds the source's counters to `subtasks`, and returns the rest with the number of
    /// partitions.
    pub async fn read(
        &self,
        vertex: &VertexMetrics<'_>,
        subtasks: &mut [Counters],
    ) -> Result<(SourceReading, Option<u32>), Error> {
        if subtasks.iter().all(|it| it.finished) || self.names.scopes.is_empty() {
            return Ok(Default::default());
        }
        let names = [self.names.of_each_subtask(), CLOCK.map(String::from).into()].concat();
        let mut ids = ids_of(subtasks.len(), &names);
        let owned = |name: &String, owners_of: &String| {
            Vec::from_iter(self.owners[owners_of].iter().map(|owner| format!("{owner}.{name}")))
        };
        ids.extend(self.names.shards.iter().flat_map(|name| owned(name, name)));
        for offsets in &self.names.offsets {
            ids.extend(
                [&offsets.current, &offsets.committed]
                    .map(|it| owned(it, &offsets.current))
                    .concat(),
            );
        }
        Ok(self.interpret(&vertex.values(ids).await?, subtasks))
    }

    fn interpret(
        &self,
        values: &Values,
        subtasks: &mut [Counters],
    ) -> (SourceReading, Option<u32>) {
        let mut reading = SourceReading::default();
        for (index, subtask) in subtasks.iter_mut().enumerate() {
            let reader = (!subtask.finished).then(|| self.reader(values, index)).flatten();
            let clock = CLOCK.iter().map(|name| values.of(index, name)).sum();
            subtask.source = reader.as_ref().map(|it| SourceCounters {
                read: it.read,
                backlog: it.pending,
                clock,
            });
            reading.readers.push(reader.unwrap_or_default());
        }
        for offsets in &self.names.offsets {
            let runs = |subtask: &&usize| subtasks.get(**subtask).is_some_and(|it| !it.finished);
            for &subtask in self.owners[&offsets.current].iter().filter(runs) {
                let offset =
                    |name| values.of(subtask, name).filter(|it| *it >= 0.0).map(|it| it as i64);
                reading.positions.push(Position {
                    subtask,
                    partition: offsets.partition.clone(),
                    next: offset(&offsets.current).map(|last| last.saturating_add(1)),
                    committed: offset(&offsets.committed),
                });
            }
        }
        // Once a CDC source has read its snapshot, one subtask follows the database's log.
        let follows_log = |subtask: &usize| {
            self.names.fetch_age.iter().any(|name| values.of(*subtask, name) >= Some(0.0))
        };
        let one_log = subtasks.len() > 1 && (0..subtasks.len()).filter(follows_log).count() == 1;
        (reading, self.names.partitions.or(one_log.then_some(1)))
    }

    fn reader(&self, values: &Values, subtask: usize) -> Option<ReaderReading> {
        let names = &self.names;
        // A negative value stands for none yet.
        let known = |names: &[String]| {
            Vec::from_iter(
                names.iter().filter_map(|it| values.of(subtask, it)).filter(|it| *it >= 0.0),
            )
        };
        let sum = |names| known(names).into_iter().map(|it| it as u64).reduce(u64::saturating_add);
        let seconds = |names| known(names).into_iter().map(|millis| Seconds(millis / 1000.0));
        // Counting what it takes in is up to the connector. Flink itself counts what it emits.
        let read = sum(&names.taken).filter(|it| *it > 0).or(sum(&names.emitted))?;
        // What a Kafka reader shows before its first record is left from an earlier attempt.
        let on_kafka = !names.offsets.is_empty() && !names.is_legacy();
        let pending = sum(&names.pending);
        Some(ReaderReading {
            read,
            pending: if on_kafka { pending.filter(|_| read > 0).or(Some(0)) } else { pending },
            polled_ahead: sum(&names.polled).filter(|_| read > 0).unwrap_or(0).saturating_sub(read),
            emit_age: seconds(&names.emit_age).reduce(Seconds::max),
            waiting: seconds(&names.waiting).reduce(Seconds::min).filter(|it| it.0 > 0.0),
            behind_latest: seconds(&names.shards).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a vertex with two subtasks that has these metrics.
    fn interpret(metrics: &[(usize, &str, f64)]) -> (SourceReading, Option<u32>) {
        let name = |short| format!("Source__s.{short}");
        let mut owners = HashMap::<_, Vec<_>>::new();
        metrics.iter().for_each(|it| owners.entry(name(it.1)).or_default().push(it.0));
        let names = SourceNames::of(&Vec::from_iter(owners.keys().cloned()));
        let values = metrics.iter().map(|it| (format!("{}.{}", it.0, name(it.1)), it.2)).collect();
        SourceMetrics { names, owners }.interpret(&values, &mut vec![Counters::default(); 2])
    }

    #[test]
    fn a_backlog_that_an_earlier_attempt_left_is_not_counted() {
        let offset = "KafkaSourceReader.topic.t.partition.0.currentOffset";
        let (reading, _) = interpret(&[
            (0, "numRecordsOut", 10.0),
            (0, "pendingRecords", 5.0),
            (0, "sourceIdleTime", 0.0),
            (0, offset, 41.0),
            (1, "numRecordsOut", 0.0),
            (1, "pendingRecords", 9000.0),
        ]);
        assert_eq!(Vec::from_iter(reading.readers.iter().map(|it| it.pending)), [Some(5), Some(0)]);
        assert_eq!(reading.positions[0].next, Some(42));
    }

    #[test]
    fn a_cdc_source_that_follows_its_log_cannot_use_a_second_reader() {
        let partitions = |ages: [f64; 2]| {
            interpret(&[0, 1].map(|it| (it, "currentFetchEventTimeLag", ages[it]))).1
        };
        assert_eq!((partitions([-1.0, -1.0]), partitions([-1.0, 80.0])), (None, Some(1)));
    }
}
