//! The streams and buckets that Tidegate keeps in JetStream, and their limits.

use std::time::Duration;

use async_nats::jetstream::stream::{Config, DiscardPolicy, StorageType};
use proto_schemas::wire::Lane;

pub const MEMBER_TTL: Duration = Duration::from_secs(10);
const DAY: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug)]
pub enum Bucket {
    Records,
    Reservations,
    Learned,
    EnergyMinutes,
    EnergyHours,
    EnergyDays,
    Members,
}

impl Bucket {
    fn name(self) -> &'static str {
        match self {
            Self::Records => "tidegate-records",
            Self::Reservations => "tidegate-reservations",
            Self::Learned => "tidegate-learned",
            Self::EnergyMinutes => "tidegate-energy-minutes",
            Self::EnergyHours => "tidegate-energy-hours",
            Self::EnergyDays => "tidegate-energy-days",
            Self::Members => "tidegate-members",
        }
    }

    /// After this a value expires. Zero stands for never.
    pub fn kept(self) -> Duration {
        match self {
            Self::Records | Self::Reservations => Duration::ZERO,
            Self::Learned => DAY * 30,
            Self::EnergyMinutes => DAY / 4,
            Self::EnergyHours => DAY * 14,
            Self::EnergyDays => DAY * 800,
            Self::Members => MEMBER_TTL,
        }
    }

    pub(super) fn stream(self) -> String {
        format!("KV_{}", self.name())
    }

    pub(super) fn subject(self, key: &str) -> String {
        format!("$KV.{}.{key}", self.name())
    }

    pub(super) fn archive_stream(self) -> String {
        format!("ARCHIVE_{}", self.name())
    }

    pub(super) fn archive_subject(self) -> String {
        format!("tidegate.archive.{}", self.name())
    }
}

pub(super) fn stream_of(lane: Lane) -> &'static str {
    match lane {
        Lane::Recent => "TIDEGATE_RECENT",
        Lane::Latest => "TIDEGATE_LATEST",
        Lane::Journal => "TIDEGATE_JOURNAL",
        Lane::Request => unreachable!("requests are not kept"),
    }
}

fn lane(lane: Lane, storage: StorageType, max_age: Duration, per_subject: i64) -> Config {
    Config {
        name: stream_of(lane).into(),
        subjects: vec![format!("{}.>", lane.prefix())],
        storage,
        max_age,
        max_messages_per_subject: per_subject,
        ..Config::default()
    }
}

/// A key-value bucket is a stream of this form, which any NATS client can open as a bucket.
fn bucket(bucket: Bucket, storage: StorageType) -> Config {
    Config {
        name: bucket.stream(),
        subjects: vec![bucket.subject(">")],
        storage,
        max_age: bucket.kept(),
        max_messages_per_subject: 1,
        discard: DiscardPolicy::New,
        allow_rollup: true,
        deny_delete: true,
        ..Config::default()
    }
}

/// For a bucket's values that change no more. They share a subject, since NATS indexes every
/// subject in memory.
fn archive(bucket: Bucket) -> Config {
    Config {
        name: bucket.archive_stream(),
        subjects: vec![bucket.archive_subject()],
        max_age: bucket.kept(),
        ..Config::default()
    }
}

pub(super) fn streams() -> Vec<Config> {
    use StorageType::{File, Memory};
    const FOREVER: Duration = Duration::ZERO;
    vec![
        Config { max_bytes: 64 << 20, ..lane(Lane::Recent, Memory, Duration::from_secs(60), -1) },
        lane(Lane::Latest, Memory, Duration::from_secs(600), 1),
        lane(Lane::Journal, File, FOREVER, 10_000),
        bucket(Bucket::Records, File),
        bucket(Bucket::Reservations, File),
        bucket(Bucket::Learned, File),
        bucket(Bucket::EnergyMinutes, File),
        bucket(Bucket::EnergyHours, File),
        bucket(Bucket::EnergyDays, File),
        archive(Bucket::EnergyMinutes),
        archive(Bucket::EnergyHours),
        archive(Bucket::EnergyDays),
        // Last, because replicas take it as the sign that the others exist.
        bucket(Bucket::Members, Memory),
    ]
}
