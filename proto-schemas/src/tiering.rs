//! Which tier each of a broker's replicas belongs on, and the moves that take it there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BrokerBlocker, Bytes, BytesPerSec, LogDir, Partition, Ratio, Seconds, Target, Tier, Time,
};

/// The tier-manager's current view of one broker. It is repeated while it holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TierVerdict {
    pub target: Target,
    /// The time of the snapshot that it answers.
    pub at: Time,
    pub period: Seconds,
    pub release: Option<String>,
    #[serde(rename = "impediments")]
    pub blockers: Vec<BrokerBlocker>,
    pub dirs: Vec<LogDir>,
    pub replicas: usize,
    pub traffic: Option<BytesPerSec>,
    /// The part of that traffic which is on SSD.
    pub on_ssd: Option<Ratio>,
    /// The replicas that are being copied, by anyone. No move is proposed meanwhile.
    pub copying: Vec<Partition>,
    pub proposal: Option<MoveReplicas>,
    /// The broker's own limit on copies, in bytes a second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub throttle: Option<u64>,
}

/// A part of the list of a broker's replicas, which is hottest first. Each fits in one message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TierPage {
    pub target: Target,
    pub at: Time,
    pub number: usize,
    pub replicas: Vec<Placed>,
}

impl TierPage {
    pub const LENGTH: usize = 2000;

    pub fn key_of(target: &Target, number: usize) -> String {
        format!("{}-{number}", target.key())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placed {
    #[serde(flatten)]
    pub partition: Partition,
    pub size: Bytes,
    pub leader: bool,
    /// The traffic that the replica is expected to have.
    pub heat: Option<BytesPerSec>,
    pub tier: Option<Tier>,
    pub moves_to: Option<Tier>,
    pub reason: Grounds,
}

/// Why a replica moves, or stays where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grounds {
    Pinned,
    Leader,
    Follower,
    RoleUnsettled,
    Hot,
    Unchallenged,
    Cold,
    NotWorthTheCopy,
    Displaced,
    SsdFull,
    NoRoom,
    UnderReplicated,
    OutrunsTheCopy,
    Copying,
    Unmeasured,
    NoPolicy,
    Impeded,
}

/// Moves on one broker, which are made one at a time and in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MoveReplicas {
    pub moves: Vec<Move>,
    /// How many of them have finished.
    pub done: usize,
    pub throttle: BytesPerSec,
    /// The share of the broker's traffic on SSD, now and as predicted.
    pub on_ssd: Option<(Ratio, Ratio)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    #[serde(flatten)]
    pub partition: Partition,
    pub from: String,
    pub to: String,
    /// Of the directory that it goes to.
    pub tier: Tier,
    pub size: Bytes,
    pub written: BytesPerSec,
    pub heat: BytesPerSec,
    /// Absent when the move undoes another.
    pub reason: Option<Grounds>,
}

/// Why one move may not begin, or go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MoveBlocker {
    #[serde(rename = "impeded")]
    Broker {
        #[serde(rename = "impediment")]
        blocker: BrokerBlocker,
    },
    UnderReplicated,
    OtherCopy {
        partition: Partition,
    },
    /// The replica or its destination is no longer where the plan found it.
    Gone,
    OutrunsTheCopy {
        written: BytesPerSec,
        throttle: BytesPerSec,
    },
    NoRoom {
        path: String,
        needed: Bytes,
        room: Bytes,
    },
    SourceWouldFill {
        path: String,
        growth: Bytes,
        usable: Bytes,
    },
    ThrottleChanged,
}

impl Move {
    /// Whether they differ only in their figures.
    pub fn is(&self, other: &Self) -> bool {
        (&self.partition, &self.from, &self.to) == (&other.partition, &other.from, &other.to)
    }
}

impl MoveReplicas {
    /// The move that is under way or next.
    pub fn upcoming(&self) -> Option<&Move> {
        self.moves.get(self.done)
    }

    pub fn has_the_moves_of(&self, other: &Self) -> bool {
        self.moves.len() == other.moves.len()
            && self.moves.iter().zip(&other.moves).all(|(own, other)| own.is(other))
    }

    /// The moves that undo those that have finished.
    pub fn reversed(&self) -> Self {
        let reverse = |it: &Move| Move {
            from: it.to.clone(),
            to: it.from.clone(),
            tier: if it.tier == Tier::Ssd { Tier::Hdd } else { Tier::Ssd },
            reason: None,
            ..it.clone()
        };
        let moves = self.moves.iter().take(self.done).rev().map(reverse).collect();
        Self { moves, done: 0, throttle: self.throttle, on_ssd: None }
    }
}
