//! What is wrong with one of Tidegate's own processes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Problem {
    DiskFull {
        folder: String,
    },
    /// NATS answers, and does not confirm writes to its disk.
    BusNotStoring,
    /// The process runs on the settings that it had.
    SettingsRejected {
        error: String,
    },
}

impl Problem {
    /// Whether the process cannot do its work.
    pub fn is_unhealthy(&self) -> bool {
        !matches!(self, Self::SettingsRejected { .. })
    }
}
