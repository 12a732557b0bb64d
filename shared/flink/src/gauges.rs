//! The metrics that a reading needs beyond those in Flink's summary of each vertex.

use std::collections::HashMap;

use crate::reading::QueuedBytes;
use proto_schemas::{Job, Seconds, Time};

use crate::buffers::{INPUT_QUEUE, OUTPUT_QUEUE, is_measured_in_bytes};
use crate::metrics::{BUSY, VertexMetrics, ids_of};
use crate::reading::{Counters, Reading};
use crate::sources::{SourceMetrics, SourceReading};
use crate::{Client, Error};

const RELIST_AFTER: Seconds = Seconds(60.0);
/// Each reader is assigned its partitions, and registers its metrics, within this of a start.
const SOURCES_SETTLE_IN: Seconds = Seconds(30.0);

/// The names that have been listed, by operator. It lasts for one incarnation of a job.
#[derive(Default)]
pub struct Gauges {
    sources: HashMap<usize, SourceMetrics>,
    sinks: HashMap<usize, Vec<String>>,
    listed: Time,
}

impl Gauges {
    /// Completes `reading`.
    pub async fn read(
        &mut self,
        client: &Client,
        job_path: &str,
        job: &mut Job,
        reading: &mut Reading,
    ) -> Result<Vec<SourceReading>, Error> {
        let now = Time::now();
        if now - self.listed > RELIST_AFTER || job.run.up_for < SOURCES_SETTLE_IN {
            self.sources.clear();
            self.listed = now;
        }
        let mut sources = Vec::new();
        for (operator, subtasks) in reading.subtasks.iter_mut().enumerate() {
            let vertex = VertexMetrics::new(client, job_path, &job.operators[operator].id);
            reading.queued_bytes.push(queued_bytes(&vertex, job, operator).await?);
            if job.may_hide_keyed_state(operator) && job.is_sink(operator) {
                self.count_written(&vertex, operator, subtasks).await?;
            }
            if !job.is_source(operator) {
                continue;
            }
            let metrics = match self.sources.remove(&operator) {
                Some(metrics) => metrics,
                None => SourceMetrics::list(&vertex).await?,
            };
            let metrics = self.sources.entry(operator).or_insert(metrics);
            let (source, partitions) = metrics.read(&vertex, subtasks).await?;
            job.operators[operator].partitions = partitions;
            if subtasks.iter().any(|it| !it.finished) {
                sources.push(SourceReading { operator, ..source });
            }
        }
        Ok(sources)
    }

    pub fn is_legacy_source(&self, operator: usize) -> bool {
        self.sources.get(&operator).is_some_and(SourceMetrics::is_legacy)
    }

    /// Flink counts only what a vertex sends to others. For one that ends in sinks, its output is
    /// what those take in.
    async fn count_written(
        &mut self,
        vertex: &VertexMetrics<'_>,
        operator: usize,
        subtasks: &mut [Counters],
    ) -> Result<(), Error> {
        let names = match self.sinks.remove(&operator) {
            Some(names) => names,
            None => Vec::from_iter(vertex.names().await?.into_iter().filter(|name| {
                let scope = name.strip_suffix(".numRecordsIn").unwrap_or_default();
                !scope.contains('.') && (scope.starts_with("Sink__") || scope.ends_with("__Writer"))
            })),
        };
        let names = self.sinks.entry(operator).or_insert(names);
        if names.is_empty() {
            subtasks.iter_mut().for_each(|it| it.records_out = 0);
            return Ok(());
        }
        let ids = ids_of(subtasks.len(), &[&names[..], &[BUSY.into()]].concat());
        let values = vertex.values(ids).await?;
        for (index, subtask) in subtasks.iter_mut().enumerate() {
            let written: f64 = names.iter().filter_map(|name| values.of(index, name)).sum();
            // After a refresh in between, the count is taken back to the work that had been done.
            let busy = subtask
                .busy
                .zip(values.of(index, BUSY))
                .filter(|(then, now)| 0.0 <= *then && then < now);
            subtask.records_out = (written * busy.map_or(1.0, |(then, now)| then / now)) as u64;
        }
        Ok(())
    }
}

async fn queued_bytes(
    vertex: &VertexMetrics<'_>,
    job: &Job,
    operator: usize,
) -> Result<QueuedBytes, Error> {
    let mut bytes = QueuedBytes::default();
    if is_measured_in_bytes(job, operator) {
        bytes.input = vertex.aggregate(INPUT_QUEUE).await?.and_then(|it| it.sum);
    }
    if job.edges.iter().any(|edge| edge.from == operator && is_measured_in_bytes(job, edge.to)) {
        bytes.output = vertex.aggregate(OUTPUT_QUEUE).await?.and_then(|it| it.sum);
    }
    Ok(bytes)
}
