//! Subjects, and the msgpack envelope around everything that is sent or stored.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::format_1;
use crate::{
    BrokerSnapshot, ClusterSnapshot, Command, Diagnosis, EnergyQuery, Forecast, JournalEntry,
    NodeSnapshot, PlaceVerdict, PowerDraw, SavingsQuery, SkewVerdict, Snapshot, Target, TierPage,
    TierVerdict, TrackQuery, Verdict, cluster_key,
};

/// The format of what the services store, and send each other. The JVM plugins have [`plugin::FORMAT`].
pub const FORMAT: u32 = 2;

/// The key of what concerns all targets.
pub const ALL: &str = "all";

/// Keys fall into this many shards, which replicas own and subscribe to.
pub const SHARDS: u64 = 1024;

pub fn shard_of(key: &str) -> u64 {
    xxh3_64(key.as_bytes()) % SHARDS
}

/// How long the bus keeps a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// For a few minutes, in memory.
    Recent,
    /// Until the next one on its subject, in memory.
    Latest,
    /// On disk.
    Journal,
    /// Not at all.
    Request,
}

impl Lane {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Recent => "tidegate.recent",
            Self::Latest => "tidegate.latest",
            Self::Journal => "tidegate.journal",
            Self::Request => "tidegate.request",
        }
    }

    /// Any of the parts may be `*`. Only the lanes that carry every job's news have shards.
    pub fn subject(self, kind: &str, cluster_shard: &str, shard: &str, key: &str) -> String {
        let prefix = self.prefix();
        match self {
            Self::Recent => format!("{prefix}.{kind}.{cluster_shard}.{shard}.{key}"),
            Self::Latest => format!("{prefix}.{kind}.{shard}.{key}"),
            Self::Journal | Self::Request => format!("{prefix}.{kind}.{key}"),
        }
    }
}

/// A type with a subject of its own.
pub trait Message: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    const LANE: Lane;
    const KIND: &'static str;

    fn key(&self) -> String;

    /// Needed in [`Lane::Recent`] only.
    fn cluster(&self) -> &str {
        ""
    }

    fn subject(&self) -> String {
        let key = self.key();
        let [of_cluster, own] =
            [&cluster_key(self.cluster()), &key].map(|it| shard_of(it).to_string());
        Self::LANE.subject(Self::KIND, &of_cluster, &own, &key)
    }

    /// Matches the messages of a key, or of `*`.
    fn filter(key: &str) -> String {
        let shard = if key == "*" { key.into() } else { shard_of(key).to_string() };
        Self::LANE.subject(Self::KIND, "*", &shard, key)
    }
}

/// Where the routers of one edge listen for a `survey` or a `routing`. Nothing there is kept.
pub fn router_subject(kind: &str, run_id: &str, edge: &str) -> String {
    format!("tidegate.job.{kind}.{run_id}-{edge}")
}

/// Where every Spark Streaming application listens.
pub const APP_SURVEY: &str = "tidegate.app.survey";

/// Where one of them listens for a `read` or a `resize`.
pub fn app_subject(kind: &str, id: &str) -> String {
    format!("tidegate.app.{kind}.{id}")
}

/// Where a Storm cluster's Nimbus listens for a `read` or a `rebalance`, and its `workers` for a survey.
pub fn storm_subject(kind: &str, cluster: &str) -> String {
    format!("tidegate.storm.{kind}.{cluster}")
}

pub fn key_or_all(target: Option<&Target>) -> String {
    target.map_or_else(|| ALL.to_owned(), Target::key)
}

macro_rules! messages {
    ($($type:ty: $lane:ident, $kind:literal, $key:expr $(, $cluster:expr)?;)*) => {$(
        impl Message for $type {
            const LANE: Lane = Lane::$lane;
            const KIND: &'static str = $kind;

            fn key(&self) -> String {
                let key: fn(&Self) -> String = $key;
                key(self)
            }

            $(fn cluster(&self) -> &str {
                let cluster: fn(&Self) -> &str = $cluster;
                cluster(self)
            })?
        }
    )*};
}

messages! {
    Snapshot: Recent, "snapshot", |it| it.target.key(), |it| &it.target.cluster;
    BrokerSnapshot: Recent, "broker", |it| it.target.key(), |it| &it.target.cluster;
    NodeSnapshot: Recent, "nodes", |it| cluster_key(&it.cluster), |it| &it.cluster;
    ClusterSnapshot: Latest, "cluster", |it| cluster_key(&it.cluster);
    Diagnosis: Latest, "diagnosis", |it| it.target.key();
    Forecast: Latest, "forecast", |it| it.target.key();
    Verdict: Latest, "verdict", |it| it.target.key();
    SkewVerdict: Latest, "skew", |it| it.target.key();
    TierVerdict: Latest, "tiers", |it| it.target.key();
    TierPage: Latest, "replicas", |it| Self::key_of(&it.target, it.number);
    PlaceVerdict: Latest, "place", |it| it.target.key();
    PowerDraw: Latest, "draw", |it| it.account.clone();
    JournalEntry: Journal, "entry", |it| key_or_all(it.target.as_ref());
    EnergyQuery: Request, "energy", |_| ALL.into();
    TrackQuery: Request, "track", |it| it.target.key();
    SavingsQuery: Request, "savings", |_| ALL.into();
    Command: Request, "command", |it| key_or_all(it.target.as_ref());
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Envelope<T> {
    pub format: u32,
    /// The W3C `traceparent` of the work that produced the body.
    pub trace: Option<String>,
    pub body: T,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot encode: {0}")]
    Encode(rmp_serde::encode::Error),
    #[error("cannot decode: {0}")]
    Decode(rmp_serde::decode::Error),
    #[error("it has format {found}, and this release reads up to {known}; upgrade Tidegate")]
    Newer { found: u32, known: u32 },
}

pub fn encode<T: Serialize>(body: &T, trace: Option<String>) -> Result<Vec<u8>, Error> {
    encode_as(FORMAT, body, trace)
}

/// Reads this format or an earlier one.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<Envelope<T>, Error> {
    match decode_up_to(FORMAT, bytes) {
        Ok(envelope) if envelope.format == FORMAT => Ok(envelope),
        _ if format_of(bytes) == Some(1) => {
            decode_up_to(FORMAT, &format_1::upgrade(bytes).map_err(Error::Decode)?)
        }
        other => other,
    }
}

/// The envelopes of the JVM plugins. A plugin runs until its job is next deployed, so their format
/// does not change with that of the stores.
pub mod plugin {
    use super::{DeserializeOwned, Envelope, Error, Serialize, decode_up_to, encode_as};

    pub const FORMAT: u32 = 1;

    pub fn encode<T: Serialize>(body: &T, trace: Option<String>) -> Result<Vec<u8>, Error> {
        encode_as(FORMAT, body, trace)
    }

    pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<Envelope<T>, Error> {
        decode_up_to(FORMAT, bytes)
    }
}

fn encode_as<T: Serialize>(format: u32, body: &T, trace: Option<String>) -> Result<Vec<u8>, Error> {
    // Named fields, because the positional form swaps values silently when fields are reordered.
    rmp_serde::to_vec_named(&Envelope { format, trace, body }).map_err(Error::Encode)
}

fn decode_up_to<T: DeserializeOwned>(known: u32, bytes: &[u8]) -> Result<Envelope<T>, Error> {
    let decoded = rmp_serde::from_slice::<Envelope<T>>(bytes);
    match decoded.as_ref().map_or_else(|_| format_of(bytes), |it| Some(it.format)) {
        Some(found) if found > known => Err(Error::Newer { found, known }),
        _ => decoded.map_err(Error::Decode),
    }
}

fn format_of(bytes: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    rmp_serde::from_slice(bytes).ok().map(|Version { format }| format)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Seconds;

    #[test]
    fn nan_and_infinity_cross_the_bus_in_neither_direction() {
        for value in [f64::NAN, f64::INFINITY] {
            assert!(encode(&Seconds(value), None).is_err());
            assert!(decode::<Seconds>(&encode(&value, None).unwrap()).is_err());
        }
    }

    #[test]
    fn a_newer_format_is_named_even_when_its_body_is_strange() {
        let newer = Envelope { format: FORMAT + 1, trace: None, body: "strange" };
        let error = decode::<Seconds>(&rmp_serde::to_vec_named(&newer).unwrap()).unwrap_err();
        assert!(matches!(error, Error::Newer { found, .. } if found == FORMAT + 1));
    }
}
