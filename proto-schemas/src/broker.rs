//! A Kafka broker's log directories and replicas.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, BytesPerSec, RecordsPerSec, Seconds, Target, Time, Watts};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BrokerSnapshot {
    pub target: Target,
    /// When the reading began.
    pub at: Time,
    pub period: Seconds,
    /// The time that the rates cover. The first reading has none.
    pub window: Option<Seconds>,
    pub broker: Broker,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Broker {
    /// Such as `4.2`. A broker does not tell its patch level.
    pub release: Option<String>,
    #[serde(rename = "impediments")]
    pub blockers: Vec<BrokerBlocker>,
    pub throttle: Throttle,
    pub dirs: Vec<LogDir>,
    /// In order of partition.
    #[schemars(with = "ReplicaColumns")]
    #[serde(with = "columns")]
    pub replicas: Vec<LogReplica>,
    pub copies: Vec<FutureReplica>,
}

/// The limit on copying between a broker's directories, in bytes a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Throttle {
    /// Set on this broker.
    pub own: Option<u64>,
    /// Set for the whole cluster.
    pub inherited: Option<u64>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Ssd,
    Hdd,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LogDir {
    pub path: String,
    /// The user's label.
    pub tier: Option<Tier>,
    /// The user's cap, or the size of the volume if that is less.
    pub capacity: Bytes,
    /// Of its replicas, and of the copies that are arriving.
    pub stored: Bytes,
    /// Of the volume, which may hold other things.
    pub usable: Bytes,
    /// Cordoned by the broker's operator, so that it takes no new replica.
    pub closed: bool,
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Partition {
    pub topic: Arc<str>,
    #[serde(rename = "partition")]
    pub number: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogReplica {
    pub partition: Partition,
    /// A position in the broker's directories.
    pub dir: usize,
    pub size: Bytes,
    pub leader: bool,
    /// Kafka gives this replica the lead whenever it can.
    pub preferred: bool,
    /// Every replica of the partition is in sync.
    pub replicated: bool,
    pub traffic: Option<Traffic>,
}

/// Of the partition. Every replica takes the writes, and the leader serves the reads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub written: BytesPerSec,
    pub read: BytesPerSec,
    pub records_written: RecordsPerSec,
    pub records_read: RecordsPerSec,
}

/// A copy on its way to another directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FutureReplica {
    pub partition: Partition,
    pub dir: usize,
    pub size: Bytes,
}

impl Tier {
    /// By Cloud Carbon Footprint's watts for each terabyte stored.
    pub fn draws(self, stored: Bytes) -> Watts {
        Watts(stored.float() / 1e12 * if self == Self::Ssd { 1.2 } else { 0.65 })
    }
}

/// What is written to a replica while a copy catches up from this far `behind`, if it ever does.
/// Kafka pauses retention during a move, so all of it stays, in both directories.
pub fn growth_during_copy(behind: Bytes, written: BytesPerSec, speed: BytesPerSec) -> Option<f64> {
    written.over(speed - written).map(|share| behind.float() * share)
}

impl Throttle {
    pub fn in_force(self) -> Option<u64> {
        self.own.or(self.inherited)
    }
}

impl Broker {
    pub fn replica(&self, partition: &Partition) -> Option<&LogReplica> {
        self.replicas.iter().find(|replica| replica.partition == *partition)
    }

    pub fn copy(&self, partition: &Partition) -> Option<&FutureReplica> {
        self.copies.iter().find(|copy| copy.partition == *partition)
    }

    /// Whether every replica is in one of its directories.
    pub fn is_sound(&self) -> bool {
        let dirs = self.replicas.iter().map(|it| it.dir).chain(self.copies.iter().map(|it| it.dir));
        dirs.max().is_none_or(|last| last < self.dirs.len())
    }
}

impl LogDir {
    /// What more it can take and still have this share of its capacity free. Below 0 it is too full.
    pub fn room(&self, headroom: f64) -> f64 {
        let free = (self.capacity.float() - self.stored.float()).min(self.usable.float());
        free - self.capacity.float() * headroom
    }
}

/// Replicas as they travel: columns with one value for each.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
struct ReplicaColumns {
    topics: Vec<Arc<str>>,
    /// A position in `topics`.
    topic: Vec<usize>,
    partition: Vec<i32>,
    dir: Vec<usize>,
    size: Vec<Bytes>,
    leader: Vec<bool>,
    preferred: Vec<bool>,
    replicated: Vec<bool>,
    written: Vec<Option<BytesPerSec>>,
    read: Vec<Option<BytesPerSec>>,
    records_written: Vec<Option<RecordsPerSec>>,
    records_read: Vec<Option<RecordsPerSec>>,
}

mod columns {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(rows: &[LogReplica], to: S) -> Result<S::Ok, S::Error> {
        let (mut all, mut positions) = (ReplicaColumns::default(), HashMap::new());
        for row in rows {
            all.topic.push(*positions.entry(&row.partition.topic).or_insert_with(|| {
                all.topics.push(row.partition.topic.clone());
                all.topics.len() - 1
            }));
            all.partition.push(row.partition.number);
            all.dir.push(row.dir);
            all.size.push(row.size);
            all.leader.push(row.leader);
            all.preferred.push(row.preferred);
            all.replicated.push(row.replicated);
            all.written.push(row.traffic.map(|it| it.written));
            all.read.push(row.traffic.map(|it| it.read));
            all.records_written.push(row.traffic.map(|it| it.records_written));
            all.records_read.push(row.traffic.map(|it| it.records_read));
        }
        all.serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<LogReplica>, D::Error> {
        let all = ReplicaColumns::deserialize(from)?;
        let traffic = |at: usize| {
            Some(Traffic {
                written: (*all.written.get(at)?)?,
                read: (*all.read.get(at)?)?,
                records_written: (*all.records_written.get(at)?)?,
                records_read: (*all.records_read.get(at)?)?,
            })
        };
        let row = |at: usize| {
            let topic = all.topics.get(all.topic[at])?.clone();
            Some(LogReplica {
                partition: Partition { topic, number: *all.partition.get(at)? },
                dir: *all.dir.get(at)?,
                size: *all.size.get(at)?,
                leader: *all.leader.get(at)?,
                preferred: *all.preferred.get(at)?,
                replicated: *all.replicated.get(at)?,
                traffic: traffic(at),
            })
        };
        let rows: Option<_> = (0..all.topic.len()).map(row).collect();
        rows.ok_or_else(|| D::Error::custom("the columns of replicas do not match"))
    }
}

/// Why nothing on a broker may move.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BrokerBlocker {
    Unreadable { error: String },
    CannotRead { permission: String },
    CannotWrite { permission: String },
    OldRelease,
    Offline { path: String },
    Unlabelled { path: String },
    UnknownDirectory { label: String, known: Vec<String> },
    PinsDoNotFit { tier: Tier, pinned: Bytes, room: Bytes },
}

impl BrokerBlocker {
    /// The plan is sound, and only Tidegate cannot carry it out.
    pub fn allows_advice(&self) -> bool {
        matches!(self, Self::CannotWrite { .. } | Self::OldRelease)
    }
}
