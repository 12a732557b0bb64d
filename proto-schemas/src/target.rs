//! The identity of a thing under control.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Time;

const NODES: &str = "@nodes";
const BROKER: &str = "broker-";

/// It is known by its cluster and name, so that a job's history outlives a resubmission.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct Target {
    pub cluster: String,
    pub name: String,
    /// Absent for a job.
    #[serde(default, skip_serializing_if = "TargetKind::is_job")]
    pub kind: TargetKind,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    #[default]
    Job,
    Broker,
    /// All the nodes of a cluster.
    Nodes,
}

impl TargetKind {
    pub fn is_job(&self) -> bool {
        *self == Self::Job
    }

    /// The kind that a name suggests. It is a guess, since a job may have any name.
    pub fn suggested_by(name: &str) -> Self {
        match name.strip_prefix(BROKER).map(str::parse::<i32>) {
            Some(Ok(_)) => Self::Broker,
            _ if name == NODES => Self::Nodes,
            _ => Self::Job,
        }
    }
}

impl Target {
    /// A job.
    pub fn new(cluster: impl Into<String>, name: impl Into<String>) -> Self {
        Self { cluster: cluster.into(), name: name.into(), kind: TargetKind::Job }
    }

    pub fn broker(cluster: &str, id: i32) -> Self {
        Self { kind: TargetKind::Broker, ..Self::new(cluster, format!("{BROKER}{id}")) }
    }

    pub fn nodes(cluster: &str) -> Self {
        Self { kind: TargetKind::Nodes, ..Self::new(cluster, NODES) }
    }

    pub fn broker_id(&self) -> Option<i32> {
        self.name.strip_prefix(BROKER).filter(|_| self.kind == TargetKind::Broker)?.parse().ok()
    }

    pub fn is_nodes(&self) -> bool {
        self.kind == TargetKind::Nodes
    }

    /// The target as one token of a subject or a key.
    pub fn key(&self) -> String {
        token(&self.name, &format!("{}\0{}", self.cluster, self.name))
    }

    /// An id, short enough to type, for the change that follows the target's `entries`th journal entry.
    pub fn change_id(&self, at: Time, entries: u64) -> String {
        let seed = format!("{}/{}/{entries}", self.key(), at.millis());
        format!("{:010x}", xxh3_64(seed.as_bytes()) >> 24)
    }
}

/// A cluster's name as one token of a subject or a key.
pub fn cluster_key(cluster: &str) -> String {
    token(cluster, cluster)
}

/// The label keeps the token readable, and the hash keeps it unique.
fn token(label: &str, identity: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let label: String = label.chars().take(32).map(safe).collect();
    format!("{label}-{:016x}", xxh3_64(identity.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_would_break_a_subject_get_distinct_safe_keys() {
        let names = ["a.b", "a b", "a*b", "a>b", "aéb", ""];
        let keys: std::collections::BTreeSet<_> =
            names.iter().map(|name| Target::new("prod", *name).key()).collect();
        assert_eq!(keys.len(), names.len());
        let safe = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!(keys.iter().all(|key| key.chars().all(safe)));
    }

    #[test]
    fn a_job_that_is_named_like_a_broker_or_like_nodes_is_neither() {
        assert_eq!(Target::new("prod", "broker-1").broker_id(), None);
        assert!(!Target::new("prod", "@nodes").is_nodes());
    }

    #[test]
    fn the_same_name_on_two_clusters_is_two_targets() {
        assert_ne!(Target::new("a", "orders").key(), Target::new("b", "orders").key());
    }
}
