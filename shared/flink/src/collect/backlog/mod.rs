//! Each Flink source's backlog, arrival rate and lag, from the best evidence that there is for it.
//! Only `logs.rs` does I/O.

mod by_age;
mod by_broker;
mod by_kafka_metrics;
mod logs;
mod partition;
mod positions;
mod sample;
mod silence;
mod turns;

use std::collections::HashMap;

use crate::{ReaderReading, SourceReading};
use by_age::ByAge;
use by_broker::ByBroker;
use by_kafka_metrics::ByKafkaMetrics;
pub use logs::Logs;
use positions::Positions;
use proto_schemas::{
    Backlog, Instances, Job, LagEvidence, RecordsPerSec, Seconds, SourceLag, Time, Window,
};
use sample::{Behind, Estimate, Reader, Sample};
use silence::Silence;

/// A reader that was idle for this share of a window had time to read more.
const SPARE: f64 = 0.2;

/// Those of one job.
pub struct Backlogs {
    logs: Logs,
    incarnation: u32,
    sampled: Time,
    /// By operator id.
    sources: HashMap<String, Source>,
}

#[derive(Default)]
struct Source {
    positions: Positions,
    by_broker: ByBroker,
    by_kafka_metrics: ByKafkaMetrics,
    silence: Silence,
    by_age: ByAge,
}

impl Backlogs {
    pub fn new(logs: Logs) -> Self {
        Self { logs, incarnation: 0, sampled: Time::default(), sources: HashMap::new() }
    }

    /// Learns from a sample, and corrects the window that ends at it.
    pub async fn measure(
        &mut self,
        job: &Job,
        at: Time,
        sources: &[SourceReading],
        mut window: Option<&mut Window>,
    ) {
        if std::mem::replace(&mut self.sampled, at) == at {
            return;
        }
        if std::mem::replace(&mut self.incarnation, job.run.incarnation) != job.run.incarnation {
            self.sources.values_mut().for_each(|source| source.positions.restart());
        }
        for reading in sources {
            let Some(operator) = job.operators.get(reading.operator) else { continue };
            let length = window.as_ref().map(|it| it.length);
            let instances = window.as_mut().map(|it| &mut it.operators[reading.operator]);
            let sample = Sample::new(at, reading, instances.as_deref().zip(length));
            let source = self.sources.entry(operator.id.clone()).or_default();
            source.positions.follow(&reading.positions);
            let estimate = source.estimate(&self.logs, &sample).await;
            if let Some(instances) = instances {
                apply(estimate, instances);
            }
        }
    }
}

impl Source {
    /// `Err` holds the evidence where there is nothing to correct the connector's figures with.
    async fn estimate(
        &mut self,
        logs: &Logs,
        sample: &Sample<'_>,
    ) -> Result<Estimate, LagEvidence> {
        let any = |has: fn(&ReaderReading) -> bool| sample.readers.iter().any(|it| has(it.now));
        let has_pending = any(|it| it.pending.is_some());
        let mut broker_error = None;
        if !self.positions.is_empty() {
            // Kept up to date for when the brokers do not answer.
            let readers =
                has_pending.then(|| self.by_kafka_metrics.estimate(sample, &self.positions));
            let silent = self.silence.follow(sample, &self.positions);
            match logs.measure(&mut self.by_broker, sample, &self.positions).await {
                Some(Ok(estimate)) => return Ok(estimate),
                Some(Err(error)) => broker_error = Some(error),
                None => {}
            }
            if let Some(readers) = readers {
                return Ok(Estimate {
                    evidence: LagEvidence::KafkaMetrics { broker_error, silent },
                    readers,
                    stuck: None,
                });
            }
        }
        if has_pending {
            return Err(LagEvidence::PendingRecords);
        }
        let evidence = if any(|it| !it.behind_latest.is_empty()) {
            LagEvidence::MillisBehindLatest
        } else if any(|it| it.emit_age.is_some()) {
            LagEvidence::RecordAge
        } else {
            return Err(LagEvidence::None);
        };
        Ok(Estimate { evidence, readers: self.by_age.estimate(sample), stuck: None })
    }
}

impl<'a> Sample<'a> {
    fn new(at: Time, reading: &'a SourceReading, window: Option<(&Instances, Seconds)>) -> Self {
        let reader = |(subtask, now): (usize, &'a ReaderReading)| {
            let idle = window.and_then(|(it, _)| {
                Some(1.0 - it.busy.as_ref()?[subtask].0 - it.backpressured[subtask].0)
            });
            let read = window.map(|(it, length)| it.input[subtask] * length);
            Reader { now, read, has_spare_time: now.waiting.is_some() || idle >= Some(SPARE) }
        };
        Self { at, readers: reading.readers.iter().enumerate().map(reader).collect() }
    }
}

fn apply(estimate: Result<Estimate, LagEvidence>, instances: &mut Instances) {
    let Estimate { evidence, readers, stuck } = match estimate {
        Ok(estimate) => estimate,
        Err(evidence) => {
            return instances.lag = Some(SourceLag { evidence, age: None, stuck: None });
        }
    };
    let backlog = |(behind, read): (&Option<Behind>, &RecordsPerSec)| {
        behind.map(|it| Backlog { records: it.backlog.round() as u64, growth: it.arrival - *read })
    };
    instances.backlog = Some(readers.iter().zip(&instances.input).map(backlog).collect());
    let age = readers.iter().flatten().map(|it| it.age).fold(Seconds::ZERO, Seconds::max);
    instances.lag = Some(SourceLag { evidence, age: Some(age), stuck });
}
