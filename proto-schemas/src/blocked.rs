//! Why a change that is wanted does not go ahead.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Gap, JobBlocker, MoveBlocker, Partition, Time};

/// Why a change that is wanted does not go ahead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Blocked {
    AdviseMode,
    Approval,
    #[serde(rename = "obstacle")]
    Job {
        #[serde(rename = "obstacle")]
        blocker: JobBlocker,
    },
    OutOfBounds {
        operator: String,
    },
    Paused {
        until: Option<Time>,
    },
    StandingBack {
        until: Time,
    },
    OtherAutoscaler {
        since: Time,
    },
    HarmedByRescale {
        operator: String,
    },
    Frozen,
    RestartBudget {
        until: Time,
    },
    /// A similar change went wrong.
    #[serde(rename = "setback")]
    Backoff {
        until: Time,
    },
    Cooldown,
    Unsettled {
        gap: Gap,
    },
    NoSlots {
        needed: u32,
        offered: u32,
        reserved_by: Vec<String>,
    },
    ClusterBusy {
        in_flight: u32,
    },
    /// The limit over all clusters is reached.
    TooManyChanges {
        in_flight: u32,
    },
    EngineUnreachable {
        error: String,
    },
    WriteFailed {
        error: String,
        retry_at: Time,
    },
    RoutersSilent,
    /// A job on the nodes that would be released cannot restart now.
    JobHolds {
        job: String,
        wait: Box<Blocked>,
    },
    /// A replica cannot be copied safely.
    #[serde(rename = "unsafe")]
    Move {
        partition: Partition,
        #[serde(rename = "hazard")]
        blocker: MoveBlocker,
    },
}
