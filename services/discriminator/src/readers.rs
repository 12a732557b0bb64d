//! What is particular to a source's instances: stuck partitions, and readers that are the limit
//! without looking busy.

use dataflow::pressure::STUCK_AFTER;
use proto_schemas::{Backlog, Instances, RecordsPerSec, Seconds};

/// For each instance, how long it has read nothing of a backlog.
#[derive(Default)]
pub struct Readers(Vec<Silence>);

#[derive(Clone, Copy, Default)]
struct Silence {
    lasted: Seconds,
    /// Otherwise the backlog is nothing that can be read: transaction markers, or a stale metric.
    backlog_grew: bool,
}

impl Readers {
    pub fn add(&mut self, instances: &Instances, window: Seconds) {
        self.0.resize(instances.input.len(), Silence::default());
        for (instance, silence) in self.0.iter_mut().enumerate() {
            let silent =
                instances.input[instance].0 == 0.0 && instances.backpressured[instance].0 < 0.05;
            let backlog = backlog_of(instances, instance).filter(|it| silent && it.records > 0);
            *silence = backlog.map_or(Silence::default(), |backlog| Silence {
                lasted: silence.lasted + window,
                backlog_grew: silence.backlog_grew || backlog.growth.0 > 0.0,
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

    /// Sizing leaves a reader out from the first suspicion, unless backpressure could explain it.
    pub fn counts(&self, instance: usize, held_back: bool) -> bool {
        let silent_for = self.0.get(instance).map_or(Seconds::ZERO, |silence| silence.lasted);
        silent_for == Seconds::ZERO || held_back && silent_for < STUCK_AFTER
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
