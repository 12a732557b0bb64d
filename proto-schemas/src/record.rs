//! What the controller keeps in key-value buckets. Each value changes only by compare-and-swap.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Aim, Blocked, Bytes, Change, JournalEntry, Seconds, Sizes, Target, Time};

/// The controller's whole state for one target, or with no target for all of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub target: Option<Target>,
    pub pause: Option<Pause>,
    /// When the latest command that was obeyed had been sent.
    pub commanded: Time,
    pub open: Option<Change>,
    pub waiting: Option<Blocked>,
    /// Present while a rescale, or its rollback, is being sent to the engine.
    pub attempt: Option<Attempt>,
    /// Present while the open change is verified.
    pub verification: Option<Verification>,
    /// Present while a broker's replicas are being moved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Transfer>,
    /// The open change's request in this stage, if it must not simply be repeated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<SentRequest>,
    /// The latest finished change that reached the engine.
    pub last: Option<Change>,
    pub last_seen: Option<LastSeen>,
    pub standing_back_until: Option<Time>,
    /// When someone else last resized the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resized_by_other: Option<Time>,
    /// Since when that has been taken for another autoscaler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_autoscaler: Option<Time>,
    /// The names of operators whose output changed, or whose keys were misplaced, when they were rescaled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub harmed_by_rescale: Vec<String>,
    pub backoff: Option<Backoff>,
    /// A routing that went wrong holds up only other routings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reroute_backoff: Option<Backoff>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub declined: Vec<Declined>,
    /// The restarts of the past hour.
    pub restarts: Vec<Time>,
    /// Present from a failed write until one succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write_failures: Option<WriteFailures>,
    /// Since when no cluster has listed the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gone_since: Option<Time>,
    /// Writes that got no clear answer, and may yet reach the engine.
    pub unconfirmed_writes: Vec<UnconfirmedWrite>,
    /// How many journal entries the target has had.
    pub entries: u64,
    /// Entries are stored here with the state that they describe, then copied to the journal.
    pub outbox: Vec<JournalEntry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub goal: Sizes,
    pub began: Time,
    /// The replica that writes to the engine.
    pub writer: String,
    /// How many of each write have been sent.
    pub resizes: u32,
    pub checkpoints: u32,
    pub next_checkpoint: Time,
    /// When the goal was first requested of the engine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    /// The end of the last window that was counted.
    pub counted_to: Time,
    /// The latest windows in a row that were all good or all bad, and their total length.
    pub bad: bool,
    pub windows: u32,
    pub spell: Seconds,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    /// Present if Tidegate has set the broker's throttle, or is about to.
    pub throttled: Option<Throttled>,
    /// Present from just before a move is asked for, until it ends.
    pub copy: Option<Progress>,
    /// Since when the next move has been held up.
    pub held_since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SentRequest {
    pub at: Time,
    /// The engine has been seen to act on it.
    pub taken: bool,
}

/// In bytes a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Throttled {
    /// The broker's own value, to put back.
    pub before: Option<u64>,
    pub ours: u64,
    /// The broker has shown our value. Until then it may be on its way.
    pub seen: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub began: Time,
    /// The replica's size at that time.
    pub initial: Bytes,
    pub copied: Bytes,
    pub of: Bytes,
    /// The least that the copy has been behind by, and since when.
    pub closest: Bytes,
    pub advanced: Time,
    /// The broker has listed the copy.
    pub seen: bool,
}

/// The job as the controller last saw it. A difference shows someone else's change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LastSeen {
    pub run_id: String,
    pub submitted: Time,
    pub requested: Sizes,
    pub running: Sizes,
    /// Tidegate chose this size.
    pub ours: bool,
    pub at: Time,
}

/// After the user rejected a change, none with its aim is proposed for a while.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declined {
    pub aim: Aim,
    pub until: Time,
}

/// After a change went wrong, others of the same sort wait: savings, or all but savings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Backoff {
    pub saving: bool,
    pub count: u32,
    pub until: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WriteFailures {
    /// In the engine's own words.
    pub error: String,
    /// How many writes have failed in a row.
    pub failures: u32,
    pub retry_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnconfirmedWrite {
    pub sizes: Sizes,
    pub until: Time,
}

/// A cluster's changes in flight, by target name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reservations {
    pub held: BTreeMap<String, Reservation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub slots: u32,
    pub until: Time,
}

impl Record {
    pub fn pause_at(&self, now: Time) -> Option<Pause> {
        self.pause.filter(|pause| pause.until.is_none_or(|until| now < until))
    }
}
