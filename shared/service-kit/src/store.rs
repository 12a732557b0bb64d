//! A replica's own sled database. It holds nothing that the bus cannot give back, so one that is
//! damaged, deleted or out of space is reported and started afresh.

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use proto_schemas::wire;
use serde::Serialize;
use serde::de::DeserializeOwned;

const CACHE_BYTES: u64 = 4 << 20;
/// Holds an empty envelope, and with it the format. No target has this key.
const FORMAT_KEY: &str = "format";

pub struct Store {
    /// `None` from a failure until the store is mended.
    db: Option<sled::Db>,
    folder: PathBuf,
    _lock: File,
}

impl Store {
    /// Opens the first of the service's folders that no other replica holds, so that replicas can
    /// share a volume. Fails on a store of a newer format, and leaves it as it is.
    pub fn open(data_dir: &Path, service: &str) -> Result<Self> {
        let parent = data_dir.join(service);
        let (slot, lock, used_before) = claim_slot(&parent)
            .with_context(|| format!("cannot open a store in {}", parent.display()))?;
        let mut store = Self { db: None, folder: parent.join(slot.to_string()), _lock: lock };
        if used_before {
            match store.reopen() {
                Ok(db) => store.db = Some(db),
                Err(error) if matches!(error.downcast_ref(), Some(wire::Error::Newer { .. })) => {
                    return Err(error).with_context(|| {
                        format!("cannot open the store {}", store.folder.display())
                    });
                }
                Err(error) => store.fail(&error),
            }
        }
        store.mend();
        Ok(store)
    }

    fn sled(&self) -> Result<sled::Db> {
        let folder = &self.folder;
        let open = || sled::Config::new().path(folder).cache_capacity(CACHE_BYTES).open();
        Ok(std::panic::catch_unwind(open).map_err(|_| anyhow!("sled panicked on it"))??)
    }

    fn reopen(&self) -> Result<sled::Db> {
        ensure!(self.folder.exists(), "it has been deleted");
        let db = self.sled()?;
        // sled skips what it cannot read, so damage can look like an empty store.
        wire::decode::<()>(&db.get(FORMAT_KEY)?.context("its contents are unreadable")?)?;
        // From here on it holds values of this format, which an earlier release must leave alone.
        db.insert(FORMAT_KEY, wire::encode(&(), None)?)?;
        Ok(db)
    }

    fn fail(&mut self, error: &anyhow::Error) {
        tracing::error!(
            "the store {} is lost ({error:#}); it will be rebuilt from the bus",
            self.folder.display()
        );
        self.db = None;
    }

    /// Starts a failed or deleted store afresh, if the disk allows.
    pub fn mend(&mut self) {
        if self.db.is_some() && !self.folder.join("db").exists() {
            self.fail(&anyhow!("it has been deleted"));
        }
        let create = || {
            if self.folder.exists() {
                fs::remove_dir_all(&self.folder)?;
            }
            let db = self.sled()?;
            db.insert(FORMAT_KEY, wire::encode(&(), None)?)?;
            db.flush()?;
            anyhow::Ok(db)
        };
        if self.db.is_none() {
            self.db = create()
                .inspect_err(|error| {
                    tracing::warn!("cannot create {}: {error:#}", self.folder.display())
                })
                .ok();
        }
    }

    fn attempt<T>(&mut self, action: impl FnOnce(&sled::Db) -> Result<T>) -> Option<T> {
        action(self.db.as_ref()?).inspect_err(|error| self.fail(error)).ok()
    }

    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        self.attempt(|db| Ok(db.get(key)?.map(|bytes| wire::decode(&bytes)).transpose()?))?
            .map(|envelope| envelope.body)
    }

    pub fn put<T: Serialize>(&mut self, key: &str, value: &T) -> Result<()> {
        let bytes = wire::encode(value, None)?;
        self.attempt(|db| Ok(db.insert(key, bytes)?));
        Ok(())
    }

    /// Visits the values in order of key. Unlike `get`, it fails where the store does, since part of
    /// a range would mislead.
    pub fn visit<T: DeserializeOwned>(
        &mut self,
        keys: Range<String>,
        mut visit: impl FnMut(T),
    ) -> Result<()> {
        let read = |db: &sled::Db| {
            for value in db.range(keys).values() {
                visit(wire::decode(&value?)?.body);
            }
            Ok(())
        };
        self.attempt(read).context("the store cannot be read")
    }

    pub fn remove(&mut self, key: &str) {
        self.attempt(|db| Ok(db.remove(key)?));
    }

    pub fn remove_range(&mut self, keys: Range<String>) {
        self.attempt(|db| {
            Ok(db.range(keys).keys().try_for_each(|key| db.remove(key?).map(drop))?)
        });
    }

    /// Removes the values of this type that `keep` turns down.
    pub fn retain<T: DeserializeOwned>(&mut self, keep: impl Fn(&T) -> bool) {
        self.attempt(|db| {
            for entry in db.iter() {
                let (key, bytes) = entry?;
                if wire::decode(&bytes).is_ok_and(|envelope| !keep(&envelope.body)) {
                    db.remove(key)?;
                }
            }
            Ok(())
        });
    }

    pub fn flush(&mut self) {
        self.attempt(|db| Ok(db.flush()?));
    }
}

/// The slot's number, its lock, and whether a replica has had it before.
fn claim_slot(parent: &Path) -> Result<(u32, File, bool)> {
    fs::create_dir_all(parent)?;
    let mut slot = 0;
    loop {
        let path = parent.join(format!("{slot}.lock"));
        let used_before = path.exists() || parent.join(slot.to_string()).exists();
        let lock = File::create(path)?;
        match lock.try_lock() {
            Ok(()) => return Ok((slot, lock, used_before)),
            Err(fs::TryLockError::WouldBlock) => slot += 1,
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(volume: &tempfile::TempDir) -> Store {
        Store::open(volume.path(), "scaler").unwrap()
    }

    #[test]
    fn two_replicas_on_one_volume_get_a_store_each() {
        let volume = tempfile::tempdir().unwrap();
        let (mut first, mut second) = (open(&volume), open(&volume));
        first.put("key", &1).unwrap();
        assert_eq!([first.get("key"), second.get("key")], [Some(1), None]);
    }

    #[test]
    fn a_damaged_or_deleted_store_is_started_afresh() {
        let volume = tempfile::tempdir().unwrap();
        fs::create_dir_all(volume.path().join("scaler/0")).unwrap();
        fs::write(volume.path().join("scaler/0/conf"), "not the configuration of a sled").unwrap();
        let mut store = open(&volume);
        store.put("key", &1).unwrap();
        assert_eq!(store.get("key"), Some(1));

        fs::remove_dir_all(volume.path().join("scaler/0")).unwrap();
        store.mend();
        assert!(volume.path().join("scaler/0/db").exists());
    }

    #[test]
    fn a_store_of_a_newer_format_is_refused_and_left_alone() {
        #[derive(Serialize)]
        struct Newer {
            format: u32,
        }
        let (written, volume) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let db = sled::open(written.path()).unwrap();
        db.insert(
            FORMAT_KEY,
            rmp_serde::to_vec_named(&Newer { format: wire::FORMAT + 1 }).unwrap(),
        )
        .unwrap();
        db.flush().unwrap();
        // A copy, because sled lets go of its lock only some time after it is dropped.
        fs::create_dir_all(volume.path().join("scaler/0")).unwrap();
        for file in ["conf", "db"] {
            fs::copy(written.path().join(file), volume.path().join("scaler/0").join(file)).unwrap();
        }
        let error = Store::open(volume.path(), "scaler").err().unwrap();
        assert!(
            format!("{error:#}").contains("upgrade Tidegate")
                && volume.path().join("scaler/0/db").exists()
        );
    }

    #[test]
    fn retain_drops_only_what_is_turned_down() {
        let volume = tempfile::tempdir().unwrap();
        let mut store = open(&volume);
        store.put("old", &1).unwrap();
        store.put("new", &2).unwrap();
        store.retain(|value: &i32| *value > 1);
        assert_eq!([store.get("old"), store.get("new")], [None, Some(2)]);
    }
}
