//! The slots that a job holds over time, and its rescales, from Flink's REST API.

use std::time::Duration;

use anyhow::Result;
use proto_schemas::Time;

use super::Flink;

const READ_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct Sizes {
    pub slot_seconds: f64,
    pub most_slots: u64,
    pub rescales: u32,
}

impl Sizes {
    /// Watches a running job. While it restarts, it counts as holding the slots that it had.
    pub async fn watch(flink: &Flink, job_id: &str, until: Time) -> Result<Self> {
        let (mut sizes, mut read_at) = (Self::default(), Time::now());
        let mut parallelism = flink.parallelism(job_id).await?;
        while read_at < until {
            tokio::time::sleep(READ_EVERY).await;
            // All vertices share slots, so the widest one tells how many there are.
            let slots = parallelism.iter().copied().max().unwrap_or(0);
            let now = Time::now().min(until);
            sizes.slot_seconds += slots as f64 * (now - read_at).0;
            sizes.most_slots = sizes.most_slots.max(slots);
            read_at = now;
            if let Ok(latest) = flink.parallelism(job_id).await {
                sizes.rescales += u32::from(latest != parallelism);
                parallelism = latest;
            }
        }
        Ok(sizes)
    }
}
