//! Telling a vertex that its author put at parallelism 1 from one that has been shrunk to 1. Once
//! a job has been rescaled, Flink no longer shows how it was submitted.

use std::collections::BTreeSet;

use proto_schemas::{Job, Pin};
use serde::{Deserialize, Serialize};

/// The ids of the operators that have been seen to run wider than 1.
#[derive(Default, Serialize, Deserialize)]
pub struct SeenWider {
    run_id: String,
    ids: BTreeSet<String>,
}

impl SeenWider {
    /// Unpins each such operator, if it was pinned for being submitted at parallelism 1.
    pub fn free(&mut self, job: &mut Job) {
        if job.operators.is_empty() {
            return;
        }
        if self.run_id != job.run.id {
            // A new submission has the parallelism in its code again, unless overrides keep Tidegate's.
            self.ids
                .retain(|id| !job.ignores_overrides && job.operators.iter().any(|it| it.id == *id));
            self.run_id.clone_from(&job.run.id);
        }
        for operator in &mut job.operators {
            if operator.parallelism > 1 && !self.ids.contains(&operator.id) {
                self.ids.insert(operator.id.clone());
            }
            operator.pin.take_if(|pin| *pin == Pin::SetByAuthor && self.ids.contains(&operator.id));
        }
    }
}
