//! What is particular to a source's instances: stuck partitions, and readers that are the limit
//! without looking busy.

use dataflow::pressure::STUCK_AFTER;
use proto_schemas::{Backlog, Instances, LagEvidence, RecordsPerSec, Seconds};

/// For each instance, how long it has read nothing of a backlog.
#[derive(Default)]
pub struct Readers(Vec<Silence>);

#[derive(Clone, Copy, Default)]
struct Silence {
    lasted: Seconds,
    /// Otherwise the backlog is nothing that can be read: transaction markers, or a stale metric.
    backlog_grew: bool,
    /// The brokers show records that it could read.
    is_measured: bool,
}

impl Readers {
    pub fn add(&mut self, instances: &Instances, window: Seconds) {
        self.0.resize(instances.input.len(), Silence::default());
        let evidence = instances.lag.as_ref().map(|lag| &lag.evidence);
        let is_measured = matches!(evidence, Some(LagEvidence::Broker { .. }));
        for (instance, silence) in self.0.iter_mut().enumerate() {
            let silent =
                instances.input[instance].0 == 0.0 && instances.backpressured[instance].0 < 0.05;
            let backlog = backlog_of(instances, instance).filter(|it| silent && it.records > 0);
            *silence = backlog.map_or(Silence::default(), |backlog| Silence {
                lasted: silence.lasted + window,
                backlog_grew: silence.backlog_grew || backlog.growth.0 > 0.0,
                is_measured,
            });
        }
    }

    pub fn stuck(&self) -> Option<usize> {
        self.0.iter().position(|silence| silence.backlog_grew && silence.lasted >= STUCK_AFTER)
    }

    pub fn stale(&self) -> Vec<u32> {
        let is_stale = |silence: &Silence| !silence.backlog_grew && silence.lasted >= STUCK_AFTER;
        (0..).zip(&self.0).filter(|(_, silence)| is_stale(silence)).map(|it| it.0).collect()
    }

    /// Sizing leaves a reader out from the first suspicion, unless backpressure could explain it or
    /// its backlog is measured.
    pub fn counts(&self, instance: usize, held_back: bool) -> bool {
        let Silence { lasted, is_measured, .. } = self.0.get(instance).copied().unwrap_or_default();
        lasted == Seconds::ZERO || (held_back || is_measured) && lasted < STUCK_AFTER
    }
}

pub fn backlog_of(instances: &Instances, instance: usize) -> Option<Backlog> {
    instances.backlog.as_ref()?[instance]
}

/// A reader waits for its fetches without counting as busy. One that had a real backlog at both
/// ends of the window was reading as fast as it can.
pub fn reads_flat_out(backlog: Backlog, read: RecordsPerSec, window: Seconds) -> bool {
    let least = (backlog.records as f64).min(backlog.records as f64 - backlog.growth * window);
    read.0 > 0.0 && least >= (read * Seconds(2.0)).max(100.0)
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Ratio, SourceLag};

    use super::*;

    #[test]
    fn a_measured_backlog_counts_while_its_reader_waits_for_its_first_fetch() {
        let counts = |evidence| {
            let instances = Instances {
                input: vec![RecordsPerSec::ZERO],
                backpressured: vec![Ratio::ZERO],
                backlog: Some(vec![Some(Backlog { records: 9000, growth: RecordsPerSec(1.0) })]),
                lag: Some(SourceLag { evidence, age: None, stuck: None }),
                ..Instances::default()
            };
            let mut readers = Readers::default();
            [0; 2].map(|_| {
                readers.add(&instances, Seconds(10.0));
                readers.counts(0, false)
            })
        };
        assert_eq!(counts(LagEvidence::Broker { partitions: 1, estimated: 0 }), [true, false]);
        assert_eq!(counts(LagEvidence::PendingRecords), [false, false]);
    }
}
