//! Which replica of a service owns each target. This only spreads the work: safety comes from
//! compare-and-swap on the target's record.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::StreamExt;
use proto_schemas::Problem;
use proto_schemas::wire::{SHARDS, shard_of};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::bus::{Bucket, Bus, MEMBER_TTL};

const HEARTBEAT: Duration = Duration::from_secs(2);
/// Shorter than the TTL, so a replica stops acting before the others take it for dead.
const LEASE: Duration = MEMBER_TTL.saturating_sub(HEARTBEAT);

#[derive(Clone)]
struct Roll {
    /// Sorted.
    members: Vec<String>,
    renewed: Instant,
}

#[derive(Clone)]
pub struct Membership {
    id: Arc<str>,
    roll: watch::Receiver<Roll>,
}

/// Keeps a replica announced.
pub struct Presence {
    bus: Bus,
    key: String,
    heartbeat: JoinHandle<()>,
}

impl Membership {
    pub async fn join(bus: &Bus, service: &'static str) -> Result<(Self, Presence)> {
        // In a container, the host's name is the container's id.
        let host = std::env::var("HOSTNAME")
            .unwrap_or_default()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let key = format!("{service}.{host}_{:08x}", rand::random::<u32>());
        let everyone = format!("{service}.*");
        let mut news = bus.changed_keys(Bucket::Members, &everyone).await?;
        let (publish, roll) = watch::channel(renew(bus, &key, &everyone).await?);
        let (own_bus, own_key) = (bus.clone(), key.clone());
        let heartbeat = tokio::spawn(async move {
            let mut beat = tokio::time::interval(HEARTBEAT);
            beat.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            let mut failing = false;
            loop {
                tokio::select! {
                    _ = beat.tick() => {}
                    Some((key, present)) = news.next() => {
                        if publish.borrow().members.contains(&key) == present {
                            continue;
                        }
                    }
                }
                let renewed = renew(&own_bus, &own_key, &everyone).await;
                match (&renewed, failing) {
                    (Err(error), false) => tracing::error!("{service} has lost the bus: {error:#}"),
                    (Ok(_), true) => tracing::info!("{service} has the bus back"),
                    _ => {}
                }
                failing = renewed.is_err();
                if let Ok(roll) = renewed {
                    let before = publish.send_replace(roll.clone()).members;
                    for gone in before.iter().filter(|member| !roll.members.contains(member)) {
                        tracing::info!(
                            "the replica {gone} has gone, and its targets are shared out"
                        );
                    }
                }
            }
        });
        Ok((Self { id: key.as_str().into(), roll }, Presence { bus: bus.clone(), key, heartbeat }))
    }

    /// The ids of a service's live replicas.
    pub async fn of(bus: &Bus, service: &str) -> Result<Vec<String>> {
        bus.keys(Bucket::Members, &format!("{service}.*")).await
    }

    /// What is wrong with the process of any live replica.
    pub async fn problems(bus: &Bus) -> Result<BTreeSet<Problem>> {
        Ok(bus.values::<Vec<Problem>>(Bucket::Members).await?.into_iter().flatten().collect())
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether the bus has lately confirmed that this replica is a member.
    pub fn is_live(&self) -> bool {
        self.roll.borrow().renewed.elapsed() < LEASE
    }

    pub fn owns(&self, key: &str) -> bool {
        self.is_live() && self.is_assigned(key)
    }

    /// Whether the key was this replica's when the bus last answered.
    pub fn is_assigned(&self, key: &str) -> bool {
        owner(&self.roll.borrow().members, key) == Some(self.id())
    }

    pub fn members(&self) -> Vec<String> {
        self.roll.borrow().members.clone()
    }

    pub(crate) fn shards_among(&self, members: &[String]) -> Vec<u64> {
        (0..SHARDS).filter(|shard| shard_owner(members, *shard) == Some(self.id())).collect()
    }

    /// Returns once the members are others than these.
    pub async fn differs_from(&mut self, members: &[String]) {
        if self.roll.wait_for(|roll| roll.members != members).await.is_err() {
            std::future::pending().await
        }
    }
}

impl Presence {
    /// Hands this replica's targets to the others at once.
    pub async fn leave(self) -> Result<()> {
        self.heartbeat.abort();
        self.bus.remove(Bucket::Members, &self.key).await
    }
}

async fn renew(bus: &Bus, key: &str, everyone: &str) -> Result<Roll> {
    let renewed = Instant::now();
    let mut members = match bus.keys(Bucket::Members, everyone).await {
        Ok(members) => members,
        // A restarted server has forgotten everything that it kept in memory.
        Err(_) => bus.provision().await.and(bus.keys(Bucket::Members, everyone).await)?,
    };
    bus.put(Bucket::Members, key, &bus.problems.all()).await?;
    if !members.iter().any(|member| member == key) {
        members.push(key.to_owned());
    }
    members.sort_unstable();
    Ok(Roll { members, renewed })
}

pub fn owner<'a>(members: &'a [String], key: &str) -> Option<&'a str> {
    shard_owner(members, shard_of(key))
}

/// Rendezvous hashing: when a member comes or goes, only its own shards move.
fn shard_owner(members: &[String], shard: u64) -> Option<&str> {
    let weight = |member: &&String| xxh3_64_with_seed(member.as_bytes(), shard);
    members.iter().max_by_key(weight).map(String::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_divide_evenly_and_only_a_leavers_keys_move() {
        let members = ["a", "b", "c"].map(String::from);
        let keys: Vec<_> = (0..3000).map(|number| format!("job-{number}")).collect();
        let (of_leaver, of_others): (Vec<_>, Vec<_>) =
            keys.iter().partition(|key| owner(&members, key) == Some("c"));
        assert!((900..1100).contains(&of_leaver.len()));
        assert!(of_others.iter().all(|key| owner(&members, key) == owner(&members[..2], key)));
    }
}
