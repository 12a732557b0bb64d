//! A Kafka cluster: how to get in, which directory is which tier, and what belongs where.

use std::collections::BTreeMap;
use std::path::PathBuf;

use proto_schemas::{Bytes, BytesPerSec, Partition, Seconds, Tier};
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use crate::values::{parse_size, rate, span};
use crate::{Mode, Secret};

/// A [Kafka cluster](kafka.md). One given by `--kafka` is named after its first broker, unless the file
/// has a cluster with one of those brokers.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Kafka {
    /// Required, or `--kafka`: `HOST:PORT`, or several with commas.
    pub brokers: String,
    /// `ca_file` or `cert_file` turns it on too.
    pub tls: bool,
    /// PEM certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM certificate for mutual TLS.
    pub cert_file: Option<PathBuf>,
    /// The PEM key of `cert_file`.
    pub key_file: Option<PathBuf>,
    /// How to log in.
    pub sasl: Option<Sasl>,
    /// For `sasl`.
    pub username: Option<String>,
    /// For `username`.
    pub password: Option<Secret>,
    /// A file that holds `password`.
    pub password_file: Option<PathBuf>,
    /// Without it, that of `[defaults]`. `freeze` and `stand_back` also come from there, or from
    /// `[jobs."NAME/broker-ID"]`.
    pub mode: Option<Mode>,
    /// The time between readings, from `1s` to `5min`.
    #[serde(deserialize_with = "span")]
    pub period: Seconds,
    /// For each `PATH`, or `BROKER:PATH` for one broker: `"ssd"`, `"hdd"` or
    /// `{ tier = "ssd", cap = "800GB" }`.
    #[schemars(with = "BTreeMap<String, String>")]
    pub dirs: BTreeMap<String, Label>,
    /// For each `TOPIC:PARTITION`, `TOPIC` or `PREFIX*`: `"ssd"` or `"hdd"`. The most specific wins.
    pub pins: BTreeMap<String, Tier>,
    /// Leaders on SSD, followers on HDD.
    pub leader_follower: bool,
    /// How long a change of leader must last. Kafka hands the lead back within five minutes.
    #[serde(deserialize_with = "span")]
    pub leader_settle: Seconds,
    /// Whether heat moves replicas.
    pub heat: bool,
    /// How replicas are ranked. All but the default are baselines.
    pub ranking: RankingKind,
    /// The share of each directory to keep free, up to 0.9.
    pub headroom: f64,
    /// The speed of a copy.
    #[serde(deserialize_with = "rate")]
    pub throttle: BytesPerSec,
    /// How long a copy may come no closer.
    #[serde(deserialize_with = "span")]
    pub stall_timeout: Seconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Sasl {
    #[serde(rename = "plain", alias = "PLAIN")]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    ScramSha512,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RankingKind {
    Default,
    LfuLru,
    Lru,
    Lfu,
    Static,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Label {
    pub tier: Tier,
    pub cap: Option<Bytes>,
}

impl Default for Kafka {
    fn default() -> Self {
        Self {
            brokers: String::new(),
            tls: false,
            ca_file: None,
            cert_file: None,
            key_file: None,
            sasl: None,
            username: None,
            password: None,
            password_file: None,
            mode: None,
            period: Seconds(20.0),
            dirs: BTreeMap::new(),
            pins: BTreeMap::new(),
            leader_follower: false,
            leader_settle: Seconds(600.0),
            heat: true,
            ranking: RankingKind::Default,
            headroom: 0.15,
            throttle: BytesPerSec(20e6),
            stall_timeout: Seconds(300.0),
        }
    }
}

impl Kafka {
    /// The speed of a copy. A stricter limit that the broker already has is left in force.
    pub fn copy_speed(&self, broker: &proto_schemas::Broker) -> BytesPerSec {
        let in_force = broker.throttle.in_force().map_or(f64::INFINITY, |limit| limit as f64);
        self.throttle.min(BytesPerSec(in_force))
    }

    /// Whether a key of `dirs` means this directory.
    pub fn names(label: &str, broker: i32, path: &str) -> bool {
        let unprefixed = label.strip_prefix(&format!("{broker}:")).unwrap_or(label);
        unprefixed.trim_end_matches('/') == path.trim_end_matches('/')
    }

    /// A label for this broker alone wins.
    pub fn label(&self, broker: i32, path: &str) -> Option<Label> {
        let matching = self.dirs.iter().filter(|(label, _)| Self::names(label, broker, path));
        matching.max_by_key(|(label, _)| label.contains(':')).map(|(_, label)| *label)
    }

    /// Whether a key of `pins` covers the partition.
    pub fn covers(pin: &str, partition: &Partition) -> bool {
        match (pin.strip_suffix('*'), pin.strip_prefix(&*partition.topic)) {
            (Some(prefix), _) => partition.topic.starts_with(prefix),
            (_, Some("")) => true,
            (_, rest) => {
                rest.and_then(|it| it.strip_prefix(':')?.parse().ok()) == Some(partition.number)
            }
        }
    }

    /// The most specific pin wins.
    pub fn pin(&self, partition: &Partition) -> Option<Tier> {
        let covering = self.pins.iter().filter(|(pin, _)| Self::covers(pin, partition));
        covering.max_by_key(|(pin, _)| (!pin.ends_with('*'), pin.len())).map(|(_, tier)| *tier)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_address = |it: &str| {
            it.trim().rsplit_once(':').is_some_and(|(host, port)| {
                !host.is_empty() && !host.contains(['/', '@']) && port.parse::<u16>().is_ok()
            })
        };
        let is_pin = |pin: &str| {
            let topic = match pin.split_once(':') {
                Some((topic, number)) => number.parse::<u32>().is_ok().then_some(topic),
                None => Some(pin.strip_suffix('*').unwrap_or(pin)),
            };
            let legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
            topic.is_some_and(|topic| topic.chars().all(legal))
        };
        if let Some(pin) = self.pins.keys().find(|pin| !is_pin(pin)) {
            return Err(format!("the pin {pin:?} is not TOPIC, TOPIC:PARTITION or PREFIX*"));
        }
        let rules = [
            (self.brokers.split(',').all(is_address), "write the brokers as HOST:PORT,HOST:PORT"),
            ((1.0..=300.0).contains(&self.period.0), "period must be from 1s to 5min"),
            ((0.0..=0.9).contains(&self.headroom), "headroom must be from 0 to 0.9"),
            ((1e3..=1e12).contains(&self.throttle.0), "throttle must be from 1kB/s to 1TB/s"),
            (self.stall_timeout >= Seconds(1.0), "stall_timeout must be at least 1s"),
        ];
        crate::values::first_broken(rules)
    }
}

impl<'de> Deserialize<'de> for Label {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Long {
            tier: Tier,
            cap: Option<String>,
        }
        let long = match toml::Value::deserialize(deserializer)? {
            short @ toml::Value::String(_) => short.try_into().map(|tier| Long { tier, cap: None }),
            long => long.try_into(),
        };
        let Long { tier, cap } = long.map_err(|error| D::Error::custom(error.message()))?;
        let cap = cap.as_deref().map(parse_size).transpose().map_err(D::Error::custom)?;
        Ok(Self { tier, cap })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_pin_wins() {
        let pins = "pins = { 'orders*' = 'hdd', orders = 'ssd', 'orders:2' = 'hdd' }";
        let settings: Kafka = toml::from_str(pins).unwrap();
        let pinned = [("orders", 0), ("orders", 2), ("orders", 22), ("orders2", 0), ("order", 0)]
            .map(|(topic, number)| settings.pin(&Partition { topic: topic.into(), number }));
        let (ssd, hdd) = (Some(Tier::Ssd), Some(Tier::Hdd));
        assert_eq!(pinned, [ssd, hdd, ssd, hdd, None]);
    }

    #[test]
    fn a_label_for_one_broker_wins_there_and_a_closing_slash_is_ignored() {
        let dirs = "dirs = { '/a/' = 'hdd', '3:/a' = { tier = 'ssd', cap = '2 GiB' } }";
        let settings: Kafka = toml::from_str(dirs).unwrap();
        assert_eq!(settings.label(1, "/a"), Some(Label { tier: Tier::Hdd, cap: None }));
        let capped = Label { tier: Tier::Ssd, cap: Some(Bytes(2 << 30)) };
        assert_eq!([settings.label(3, "/a"), settings.label(3, "/b")], [Some(capped), None]);
    }
}
