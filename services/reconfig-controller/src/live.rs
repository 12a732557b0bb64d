//! The real [`World`]: a target's record and reservations in NATS, and its cluster. Each procedure's
//! module adds its driver.

use std::any::Any;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use config::Config;
use engine::{Cluster, Clusters};
use proto_schemas::wire::{ALL, key_or_all};
use proto_schemas::{
    Blocked, Deployment, EngineName, JournalEntry, Pause, Record, Reservations, Target, Time,
    cluster_key,
};
use service_kit::Replica;
use service_kit::bus::{Bucket, Bus};
use tokio::sync::watch;

use crate::procedure::World;
use crate::report::report;
use crate::slots::{self, Claim};

const UNCONFIGURED: &str = "its cluster is not in the reconfig-controller's configuration";

pub struct Live {
    replica: Replica,
    clusters: watch::Receiver<Clusters>,
    key: String,
    target: Option<Target>,
    /// As the job's latest diagnosis names it.
    pub engine: Option<EngineName>,
    /// The record as it is stored, and its revision.
    stored: (Record, u64),
    may_hold_a_claim: bool,
    /// The change in the latest journal entry, and that entry's time.
    reported: Option<(String, Time)>,
}

impl Live {
    pub async fn load(
        replica: &Replica,
        clusters: watch::Receiver<Clusters>,
        target: Option<Target>,
    ) -> Result<(Self, Record)> {
        let key = key_or_all(target.as_ref());
        let stored = replica.bus.get::<Record>(Bucket::Records, &key).await?;
        let record = match stored.value {
            Some(record) => record,
            None => {
                let last = replica.bus.latest::<JournalEntry>(&key).await?;
                Record { entries: last.map_or(0, |entry| entry.number), ..Record::default() }
            }
        };
        let record = Record { target: target.clone(), ..record };
        let live = Self {
            replica: replica.clone(),
            clusters,
            key,
            may_hold_a_claim: target.is_some() && record.entries > 0,
            target,
            engine: None,
            stored: (record.clone(), stored.revision),
            reported: record.open.as_ref().map(|change| (change.id.clone(), change.since)),
        };
        Ok((live, record))
    }

    pub fn bus(&self) -> &Bus {
        &self.replica.bus
    }

    pub fn config(&self) -> Arc<Config> {
        self.replica.config()
    }

    pub fn target(&self) -> Result<&Target> {
        self.target.as_ref().context("only a target can have a change")
    }

    pub fn cluster(&self) -> Result<Arc<dyn Cluster>> {
        let clusters = self.clusters.borrow();
        clusters.find(&self.target()?.cluster, self.engine.as_ref()).cloned().context(UNCONFIGURED)
    }

    /// For a change that only one engine has.
    pub fn cluster_as<C: Cluster>(&self) -> Result<Arc<C>> {
        (self.cluster()? as Arc<dyn Any + Send + Sync>).downcast().ok().context(UNCONFIGURED)
    }

    async fn store(&mut self, record: &Record) -> Result<()> {
        let swapped =
            self.replica.bus.swap(Bucket::Records, &self.key, record, self.stored.1).await?;
        self.stored = (record.clone(), swapped.context("another replica has changed the record")?);
        Ok(())
    }

    /// Repeats `revise` until its result is stored under `key`, or it has none to store.
    async fn revise_reservations<F: Future<Output = Result<Reservations, Option<Blocked>>>>(
        &self,
        key: &str,
        revise: impl Fn(Reservations) -> F,
    ) -> Result<Option<Blocked>> {
        loop {
            let stored = self.bus().get::<Reservations>(Bucket::Reservations, key).await?;
            let revised = match revise(stored.value.unwrap_or_default()).await {
                Ok(revised) => revised,
                Err(blocked) => return Ok(blocked),
            };
            if self
                .bus()
                .swap(Bucket::Reservations, key, &revised, stored.revision)
                .await?
                .is_some()
            {
                return Ok(None);
            }
        }
    }

    async fn claim_among_all_clusters(&self, claim: Claim) -> Result<Option<Blocked>> {
        let Some(most) = self.config().max_changes_in_flight else { return Ok(None) };
        let reserve = |all| {
            let reserved = slots::reserve_place(&all, &self.key, claim, most.get(), Time::now());
            std::future::ready(reserved.map_err(Some))
        };
        self.revise_reservations(ALL, reserve).await
    }

    async fn claim_in_cluster(&self, claim: Claim) -> Result<Option<Blocked>> {
        let unreachable = |error| Some(Blocked::EngineUnreachable { error: format!("{error:#}") });
        let (target, cluster) = match self.cluster() {
            Ok(cluster) => (self.target()?, cluster),
            Err(error) => return Ok(unreachable(error)),
        };
        let (Some(most), cluster) = (cluster.most_changes_in_flight(), &cluster) else {
            return Ok(None);
        };
        let reserve = |all| async move {
            slots::check_room(&all, &target.name, claim, most, Time::now())?;
            let offered = cluster.slots_on_offer().await.map_err(unreachable)?;
            Ok(slots::reserve(&all, &target.name, claim, offered, Time::now())?)
        };
        self.revise_reservations(&cluster_key(&target.cluster), reserve).await
    }

    async fn release_from(&self, key: &str, holder: &str) -> Result<()> {
        let without = |mut all: Reservations| {
            std::future::ready(all.held.remove(holder).map(|_| all).ok_or(None))
        };
        self.revise_reservations(key, without).await.map(drop)
    }
}

impl World for Live {
    fn now(&self) -> Time {
        Time::now()
    }

    async fn commit(&mut self, record: &mut Record) -> Result<()> {
        // No record is stored for a job that has never had a journal entry.
        if *record != self.stored.0 && record.entries > 0 {
            self.store(record).await?;
        }
        if !record.outbox.is_empty() {
            self.replica.bus.append(&record.outbox).await?;
            record.outbox.drain(..).for_each(|entry| report(&entry, &mut self.reported));
            self.store(record).await?;
        }
        Ok(())
    }

    async fn pause_of_all(&mut self) -> Result<Option<Pause>> {
        let all = self.replica.bus.get::<Record>(Bucket::Records, ALL).await?.value;
        Ok(all.and_then(|record| record.pause_at(Time::now())))
    }

    fn ensure_owner(&self) -> Result<()> {
        self.bus().ensure_connected()?;
        ensure!(self.replica.membership.owns(&self.key), "this replica no longer owns the target");
        Ok(())
    }

    async fn claim(&mut self, claim: Claim) -> Result<Option<Blocked>> {
        if let Some(blocked) = self.claim_in_cluster(claim).await? {
            return Ok(Some(blocked));
        }
        self.may_hold_a_claim = true;
        self.claim_among_all_clusters(claim).await
    }

    async fn release(&mut self) -> Result<()> {
        if let Some(target) = self.target.as_ref().filter(|_| self.may_hold_a_claim) {
            self.release_from(&cluster_key(&target.cluster), &target.name).await?;
            if self.config().max_changes_in_flight.is_some() {
                self.release_from(ALL, &self.key).await?;
            }
            self.may_hold_a_claim = false;
        }
        Ok(())
    }

    async fn deployment(&mut self, run_id: &str) -> Result<Option<Deployment>> {
        self.cluster()?.deployment(self.bus(), run_id).await
    }
}
