//! How a job's checkpoints are going.

use proto_schemas::{FailedCheckpoints, Seconds, printable};

use crate::replies::{Checkpoint, Checkpoints, between};
use crate::{Client, Error};

/// Parts of Flink's reasons for giving up a checkpoint that say nothing against the next one: the
/// job was restarting or ending, or a later checkpoint overtook it.
const NO_FAULT_OF_ITS_OWN: [&str; 10] = [
    "suspending",
    "shutdown",
    "not ready",
    "closing",
    "currently running",
    "is restarting",
    "task has failed",
    "stream is finished",
    "subsumed",
    "newer checkpoint",
];

impl Client {
    /// `None` for a job that has checkpoints off.
    pub(crate) async fn checkpoints(&self, run_id: &str) -> Result<Option<Checkpoints>, Error> {
        match self.get(&format!("jobs/{run_id}/checkpoints")).await {
            Err(error) if error.is_not_found("Checkpointing") => Ok(None),
            other => other.map(Some),
        }
    }
}

impl Checkpoints {
    pub fn completed(&self, now: i64) -> Option<proto_schemas::Checkpoint> {
        self.latest.completed.as_ref().map(|it| proto_schemas::Checkpoint {
            age: between(it.trigger_timestamp, now),
            took: between(it.trigger_timestamp, it.latest_ack_timestamp),
            bytes: it.state_size,
        })
    }

    pub fn in_progress(&self, savepoint: bool) -> bool {
        self.with_status("IN_PROGRESS", savepoint).next().is_some()
    }

    pub fn in_progress_for(&self, now: i64) -> Option<Seconds> {
        let began = self.with_status("IN_PROGRESS", false).map(|it| it.trigger_timestamp).min()?;
        Some(between(began, now))
    }

    pub fn failed(&self) -> Option<FailedCheckpoints> {
        let completed = self.latest.completed.as_ref().map(|it| it.id);
        let since = self.with_status("FAILED", false).filter(|it| Some(it.id) > completed);
        let is_fault = |reason: &&str| {
            let reason = reason.to_lowercase();
            !NO_FAULT_OF_ITS_OWN.iter().any(|part| reason.contains(part))
        };
        // The history is newest first.
        let reasons = since.map(|it| it.failure_message.as_deref().unwrap_or("It gave no reason."));
        let reasons = Vec::from_iter(reasons.filter(is_fault));
        let reason = printable(reasons.first()?.lines().next().unwrap_or_default(), 300);
        Some(FailedCheckpoints { in_a_row: reasons.len() as u32, reason })
    }

    /// When the checkpoint that the job last restarted from was complete.
    pub fn restored_from(&self) -> Option<i64> {
        let id = self.latest.restored.as_ref()?.id;
        self.history.iter().find(|it| it.id == id).map(|it| it.latest_ack_timestamp)
    }

    fn with_status(&self, status: &str, savepoint: bool) -> impl Iterator<Item = &Checkpoint> {
        self.history.iter().filter(move |it| it.status == status && it.is_savepoint == savepoint)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Checkpoint 2 has completed. The others ended with these messages, from checkpoint 1 on.
    fn failed(messages: &[&str]) -> Option<(u32, String)> {
        let checkpoint = |id: usize| {
            json!({
                "id": id, "status": if id == 2 { "COMPLETED" } else { "FAILED" }, "is_savepoint": false,
                "trigger_timestamp": 0, "latest_ack_timestamp": 0, "state_size": 0,
                "failure_message": messages[id - 1],
            })
        };
        let history = Vec::from_iter((1..=messages.len()).rev().map(checkpoint));
        let reply = json!({"latest": {"completed": checkpoint(2)}, "history": history});
        let failed = serde_json::from_value::<Checkpoints>(reply).unwrap().failed()?;
        Some((failed.in_a_row, failed.reason))
    }

    #[test]
    fn only_failures_of_their_own_since_the_last_completed_checkpoint_count() {
        let (expired, declined) =
            ("Checkpoint expired before completing.", "Checkpoint was declined.");
        let restart = "Checkpoint Coordinator is suspending.";
        assert_eq!(failed(&[expired, "", restart]), None);
        assert_eq!(failed(&[expired, "", declined, expired, restart]), Some((2, expired.into())));
    }
}
