//! What is particular to a source's instances: stuck partitions, and readers that are the limit
//! without looking busy.

use proto_schemas::{Backlog, Instances, RecordsPerSec, Seconds};

/// Longer than a backpressured reader can seem to be merely idle.
const STUCK_AFTER: Seconds = Seconds(12.0);

/// For each instance, how long it has read nothing of a growing backlog.
#[derive(Default)]
pub struct Readers(Vec<Seconds>);

impl Readers {
    pub fn add(&mut self, instances: &Instances, window: Seconds) {
        self.0.resize(instances.input.len(), Seconds::ZERO);
        for (instance, silent_for) in self.0.iter_mut().enumerate() {
            let waiting = backlog_of(instances, instance).is_some_and(|backlog| {
                backlog.growth.0 > 0.0 || silent_for.0 > 0.0 && backlog.records > 0
            });
            let silent =
                instances.input[instance].0 == 0.0 && instances.backpressured[instance].0 < 0.05;
            *silent_for = if waiting && silent { *silent_for + window } else { Seconds::ZERO };
        }
    }

    pub fn stuck(&self) -> Option<usize> {
        self.0.iter().position(|silent_for| *silent_for >= STUCK_AFTER)
    }

    /// Sizing leaves a reader out from the first suspicion, unless backpressure could explain it.
    pub fn counts(&self, instance: usize, held_back: bool) -> bool {
        let silent_for = self.0.get(instance).copied().unwrap_or_default();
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
