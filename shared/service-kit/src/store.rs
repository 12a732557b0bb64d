//! A replica's own sled database. It holds nothing that the bus cannot give back.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use proto_schemas::wire;
use serde::Serialize;
use serde::de::DeserializeOwned;

const CACHE_BYTES: u64 = 4 << 20;

pub struct Store {
    db: sled::Db,
    _lock: File,
}

impl Store {
    /// Opens the first of the service's folders that no other replica holds, so that replicas can
    /// share a volume. A damaged folder is started afresh.
    pub fn open(data_dir: &Path, service: &str) -> Result<Self> {
        let parent = data_dir.join(service);
        let context = || format!("cannot open a store in {}", parent.display());
        fs::create_dir_all(&parent).with_context(context)?;
        let mut slot = 0;
        let lock = loop {
            let lock = File::create(parent.join(format!("{slot}.lock"))).with_context(context)?;
            match lock.try_lock() {
                Ok(()) => break lock,
                Err(fs::TryLockError::WouldBlock) => slot += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error).with_context(context),
            }
        };
        let folder = parent.join(slot.to_string());
        let open = || sled::Config::new().path(&folder).cache_capacity(CACHE_BYTES).open();
        let db = match open() {
            Ok(db) => db,
            Err(error) => {
                tracing::error!(
                    "the store {} is damaged ({error}); starting it afresh",
                    folder.display()
                );
                fs::remove_dir_all(&folder).with_context(context)?;
                open().with_context(context)?
            }
        };
        Ok(Self { db, _lock: lock })
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let Some(bytes) = self.db.get(key)? else { return Ok(None) };
        Ok(Some(wire::decode(&bytes)?.body))
    }

    pub fn put<T: Serialize>(&self, key: &str, value: &T) -> Result<()> {
        self.db.insert(key, wire::encode(value, None)?)?;
        Ok(())
    }

    /// Removes the values that `keep` turns down. One that cannot be decoded is left alone.
    pub fn retain<T: DeserializeOwned>(&self, keep: impl Fn(&T) -> bool) -> Result<()> {
        for entry in self.db.iter() {
            let (key, bytes) = entry?;
            if wire::decode(&bytes).is_ok_and(|envelope| !keep(&envelope.body)) {
                self.db.remove(key)?;
            }
        }
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        self.db.flush()?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_replicas_on_one_volume_get_a_store_each() {
        let volume = tempfile::tempdir().unwrap();
        let first = Store::open(volume.path(), "scaler").unwrap();
        let second = Store::open(volume.path(), "scaler").unwrap();
        first.put("key", &1).unwrap();
        assert_eq!(first.get("key").unwrap(), Some(1));
        assert_eq!(second.get::<i32>("key").unwrap(), None);
    }

    #[test]
    fn a_damaged_store_is_started_afresh() {
        let volume = tempfile::tempdir().unwrap();
        fs::create_dir_all(volume.path().join("scaler/0")).unwrap();
        fs::write(volume.path().join("scaler/0/conf"), "not the configuration of a sled").unwrap();
        let store = Store::open(volume.path(), "scaler").unwrap();
        store.put("key", &1).unwrap();
        assert_eq!(store.get("key").unwrap(), Some(1));
    }

    #[test]
    fn retain_drops_only_what_is_turned_down() {
        let volume = tempfile::tempdir().unwrap();
        let store = Store::open(volume.path(), "scaler").unwrap();
        store.put("old", &1).unwrap();
        store.put("new", &2).unwrap();
        store.retain(|value: &i32| *value > 1).unwrap();
        assert_eq!([store.get("old").unwrap(), store.get("new").unwrap()], [None, Some(2)]);
    }
}
