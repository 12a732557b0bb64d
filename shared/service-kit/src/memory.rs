//! What a service has learned about each target: in memory, in sled, and checkpointed on the bus
//! for whichever replica owns the target next.

use std::collections::HashMap;

use anyhow::Result;
use futures::future::try_join_all;
use proto_schemas::{Seconds, Time};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::bus::Bucket;
use crate::{Replica, Store};

const SAVE_EVERY: Seconds = Seconds(30.0);
/// With more targets than this allows for, each is saved less often. A save holds up the next message.
const MOST_SAVES_AT_ONCE: usize = 8;
const UNLOAD_AFTER: Seconds = Seconds(600.0);
const PRUNE_EVERY: Seconds = Seconds(86_400.0);

#[derive(Serialize, Deserialize)]
struct Saved<T> {
    at: Time,
    state: T,
}

struct Held<T> {
    state: T,
    used: Time,
    saved: Time,
    /// The bus has it as it is now.
    is_on_the_bus: bool,
}

impl<T> Held<T> {
    fn to_save(&self) -> Saved<&T> {
        Saved { at: self.used, state: &self.state }
    }
}

pub struct Memory<T> {
    replica: Replica,
    store: Store,
    held: HashMap<String, Held<T>>,
    pruned: Time,
}

impl<T: Default + Serialize + DeserializeOwned> Memory<T> {
    pub fn open(replica: &Replica) -> Result<Self> {
        let store = Store::open(&replica.config().data_dir, replica.service)?;
        Ok(Self { replica: replica.clone(), store, held: HashMap::new(), pruned: Time::default() })
    }

    pub fn holds(&self, key: &str) -> bool {
        self.held.contains_key(key)
    }

    /// The states that are in memory, by key.
    pub fn all(&self) -> impl Iterator<Item = (&str, &T)> {
        self.held.iter().map(|(key, held)| (key.as_str(), &held.state))
    }

    /// The target's state, from the newer of sled and the bus if it is not in memory.
    pub async fn recall(&mut self, key: &str) -> &mut T {
        let now = Time::now();
        let mut held = match self.held.remove(key) {
            Some(held) => held,
            None => {
                Held { state: self.load(key).await, used: now, saved: now, is_on_the_bus: false }
            }
        };
        (held.used, held.is_on_the_bus) = (now, false);
        &mut self.held.entry(key.to_owned()).insert_entry(held).into_mut().state
    }

    async fn load(&mut self, key: &str) -> T {
        let shared = self.replica.bus.get::<Saved<T>>(Bucket::Learned, &self.bus_key(key)).await;
        let shared = shared
            .inspect_err(|error| tracing::warn!("cannot recall {key} from the bus: {error:#}"));
        let copies = [self.store.get(key), shared.ok().and_then(|stored| stored.value)];
        copies
            .into_iter()
            .flatten()
            .max_by_key(|saved| saved.at)
            .map(|saved| saved.state)
            .unwrap_or_default()
    }

    /// Saves what is due, and lets go of targets that have gone quiet or to another replica.
    pub async fn tidy(&mut self) {
        let now = Time::now();
        self.store.mend();
        let leaves = |(key, held): &(&String, &Held<T>)| {
            !self.replica.membership.owns(key) || now - held.used > UNLOAD_AFTER
        };
        let leaving = Vec::from_iter(self.held.iter().filter(leaves).map(|(key, _)| key.clone()));
        self.save(leaving.clone()).await;
        for key in leaving {
            // sled keeps much of what it stores in memory, whatever the size of its cache.
            if self.held.remove(&key).is_some_and(|it| it.is_on_the_bus) {
                self.store.remove(&key);
            }
        }

        let due =
            self.held.iter().filter(|(_, it)| !it.is_on_the_bus && now - it.saved >= SAVE_EVERY);
        let mut due = Vec::from_iter(due.map(|(key, held)| (held.saved, key.clone())));
        due.sort_unstable();
        self.save(due.into_iter().take(MOST_SAVES_AT_ONCE).map(|it| it.1).collect()).await;
        if now - self.pruned > PRUNE_EVERY {
            self.pruned = now;
            self.store.retain(|saved: &Saved<IgnoredAny>| {
                (now - saved.at).duration() < Bucket::Learned.kept()
            });
        }
    }

    /// sled gets everything first, so a bus that is away costs only the handover.
    pub async fn close(&mut self) {
        self.save(self.held.keys().cloned().collect()).await;
    }

    async fn save(&mut self, mut keys: Vec<String>) {
        let now = Time::now();
        keys.retain(|key| {
            let Some(held) = self.held.get_mut(key).filter(|it| !it.is_on_the_bus) else {
                return false;
            };
            held.saved = now;
            let stored = self.store.put(key, &held.to_save());
            stored.inspect_err(|error| tracing::warn!("cannot save {key}: {error:#}")).is_ok()
        });
        self.store.flush();
        for some in keys.chunks(MOST_SAVES_AT_ONCE) {
            // A replica whose lease has lapsed would overwrite what its successor has learned since.
            if !self.replica.membership.is_live() {
                return;
            }
            let copies =
                Vec::from_iter(some.iter().map(|it| (self.bus_key(it), self.held[it].to_save())));
            let puts =
                copies.iter().map(|(key, saved)| self.replica.bus.put(Bucket::Learned, key, saved));
            if let Err(error) = try_join_all(Vec::from_iter(puts)).await {
                return tracing::warn!("cannot save what was learned: {error:#}");
            }
            for key in some {
                self.held.entry(key.clone()).and_modify(|it| it.is_on_the_bus = true);
            }
        }
    }

    fn bus_key(&self, key: &str) -> String {
        format!("{}.{key}", self.replica.service)
    }
}
