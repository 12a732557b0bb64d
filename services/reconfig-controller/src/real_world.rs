//! The real [`World`]: a target's record and reservation in NATS, and its engine.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use proto_schemas::wire::{ALL, key_or_all};
use proto_schemas::{
    Deployment, JournalEntry, KeyRouting, Pause, Rebalance, RebalanceReply, Record, Reservations,
    RouterReport, Seconds, Target, Time, Wait, cluster_key, printable,
};
use service_kit::Replica;
use service_kit::bus::Bucket;
use service_kit::config::Config;

use crate::report::report;
use crate::slots::{self, Claim};
use crate::{World, Write, WriteError};

const UNCONFIGURED: &str = "its cluster is not in the reconfig-controller's configuration";

#[derive(Clone)]
pub enum Engine {
    Flink(flink::Client),
    Kafka(kafka::Client),
    /// It is reached through the bus.
    Storm,
}

impl Engine {
    pub fn of(config: &Config, name: &str) -> Result<Option<Self>> {
        let flink = config.clusters.get(name).map(|it| flink::Client::new(it).map(Self::Flink));
        let kafka = config.kafka.get(name).map(|it| kafka::Client::new(it).map(Self::Kafka));
        let storm = config.storm.get(name).map(|_| Ok(Self::Storm));
        flink.or(kafka).or(storm).transpose().with_context(|| format!("cluster {name}"))
    }
}

pub struct RealWorld {
    replica: Replica,
    key: String,
    target: Option<Target>,
    pub engine: Option<Engine>,
    /// The settings that `engine` was made from.
    engine_of: Weak<Config>,
    /// The record as it is stored, and its revision.
    stored: (Record, u64),
    may_hold_slots: bool,
    /// The change in the latest journal entry, and that entry's time.
    reported: Option<(String, Time)>,
}

impl RealWorld {
    pub async fn load(replica: &Replica, target: Option<Target>) -> Result<(Self, Record)> {
        let key = key_or_all(target.as_ref());
        let stored = replica.bus.get::<Record>(Bucket::Records, &key).await?;
        let record = match stored.value {
            Some(record) => record,
            None => {
                let last = replica.bus.latest::<JournalEntry>(&key).await?;
                Record {
                    target: target.clone(),
                    entries: last.map_or(0, |entry| entry.number),
                    ..Record::default()
                }
            }
        };
        let may_hold_slots = target.is_some() && record.entries > 0;
        let reported = record.open.as_ref().map(|change| (change.id.clone(), change.since));
        let stored = (record.clone(), stored.revision);
        Ok((
            Self {
                replica: replica.clone(),
                key,
                target,
                engine: None,
                engine_of: Weak::new(),
                stored,
                may_hold_slots,
                reported,
            },
            record,
        ))
    }

    pub fn has_engine_of(&self, config: &Arc<Config>) -> bool {
        self.engine_of.as_ptr() == Arc::as_ptr(config)
    }

    /// A file that the engine's settings name may have gone. Orders must still be obeyed, so that
    /// leaves the engine as it was.
    pub fn use_engine_of(&mut self, config: &Arc<Config>) {
        let Some(target) = &self.target else { return };
        match Engine::of(config, &target.cluster) {
            Ok(engine) => (self.engine, self.engine_of) = (engine, Arc::downgrade(config)),
            Err(error) => tracing::warn!("{error:#}"),
        }
    }

    async fn store(&mut self, record: &Record) -> Result<()> {
        let swapped =
            self.replica.bus.swap(Bucket::Records, &self.key, record, self.stored.1).await?;
        self.stored = (record.clone(), swapped.context("another replica has changed the record")?);
        Ok(())
    }

    /// An application is reached through the bus, and has its executors to itself.
    fn is_spark(&self) -> bool {
        self.engine.is_none() && self.replica.config().spark
    }

    fn engine(&self) -> Result<&flink::Client, String> {
        match &self.engine {
            Some(Engine::Flink(client)) => Ok(client),
            _ => Err(UNCONFIGURED.into()),
        }
    }

    pub fn broker(&self) -> Result<(kafka::Client, i32), String> {
        match (&self.engine, self.target.as_ref().and_then(Target::broker_id)) {
            (Some(Engine::Kafka(client)), Some(id)) => Ok((client.clone(), id)),
            _ => Err(UNCONFIGURED.into()),
        }
    }

    fn storm(&self) -> Option<&str> {
        Some(
            self.target
                .as_ref()
                .filter(|_| matches!(self.engine, Some(Engine::Storm)))?
                .cluster
                .as_str(),
        )
    }

    /// One that changes nothing yet.
    pub fn rebalance(&self, topology: &str) -> Rebalance {
        let config = self.replica.config();
        let settings = self.storm().and_then(|cluster| config.storm.get(cluster));
        let drain_s = settings.cloned().unwrap_or_default().drain.0.ceil() as u32;
        Rebalance {
            topology: topology.into(),
            drain_s,
            executors: Default::default(),
            workers: Vec::new(),
        }
    }

    pub async fn send_rebalance(&self, request: &Rebalance) -> Result<Result<(), WriteError>> {
        self.ensure_owner()?;
        let error =
            match self.replica.bus.rebalance(self.storm().context(UNCONFIGURED)?, request).await {
                Ok(RebalanceReply { error: None, .. }) => return Ok(Ok(())),
                Ok(RebalanceReply { error: Some(error), refused: true }) => {
                    return Ok(Err(WriteError::Refused(printable(&error, 300))));
                }
                Ok(RebalanceReply { error: Some(error), .. }) => printable(&error, 300),
                Err(error) => format!("{error:#}"),
            };
        tracing::warn!("a write to the engine failed: {error}");
        Ok(Err(WriteError::failed(error)))
    }

    /// Engines take no fencing token, so this is the last chance to stop a stale replica.
    pub fn ensure_owner(&self) -> Result<()> {
        self.replica.bus.ensure_connected()?;
        ensure!(self.replica.membership.owns(&self.key), "this replica no longer owns the target");
        Ok(())
    }

    /// Repeats `revise` until its result is stored, or it has none to store.
    async fn revise_reservations<F: Future<Output = Result<Reservations, Option<Wait>>>>(
        &self,
        target: &Target,
        revise: impl Fn(Reservations) -> F,
    ) -> Result<Option<Wait>> {
        let (bus, key) = (&self.replica.bus, cluster_key(&target.cluster));
        loop {
            let stored = bus.get::<Reservations>(Bucket::Reservations, &key).await?;
            let revised = match revise(stored.value.unwrap_or_default()).await {
                Ok(revised) => revised,
                Err(wait) => return Ok(wait),
            };
            if bus.swap(Bucket::Reservations, &key, &revised, stored.revision).await?.is_some() {
                return Ok(None);
            }
        }
    }

    async fn try_claim(
        &self,
        all: Reservations,
        target: &Target,
        claim: Claim,
    ) -> Result<Reservations, Wait> {
        let unreachable = |error| Wait::EngineUnreachable { error };
        let engine = self.engine().map_err(unreachable)?;
        let cluster = engine.cluster();
        slots::check_room(
            &all,
            &target.name,
            claim,
            cluster.max_changes_in_flight.get(),
            Time::now(),
        )?;
        let slots = engine.slots().await.map_err(|error| unreachable(error.to_string()))?;
        slots::reserve(&all, &target.name, claim, slots.on_offer(cluster.max_slots), Time::now())
    }
}

impl World for RealWorld {
    fn now(&self) -> Time {
        Time::now()
    }

    async fn commit(&mut self, record: &mut Record) -> Result<()> {
        // A job that Tidegate has never had anything to say about leaves nothing behind.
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

    async fn admit(&mut self, claim: Claim) -> Result<Result<(), Wait>> {
        // Receivers and executors take no slots from other jobs.
        if self.is_spark() || self.storm().is_some() {
            return Ok(Ok(()));
        }
        let target = self.target.as_ref().context("only a target can have a change")?;
        let world = &*self;
        let claim = |all| async move { world.try_claim(all, target, claim).await.map_err(Some) };
        let refusal = self.revise_reservations(target, claim).await?;
        self.may_hold_slots |= refusal.is_none();
        Ok(refusal.map_or(Ok(()), Err))
    }

    async fn release(&mut self) -> Result<()> {
        if let Some(target) = self.target.as_ref().filter(|_| self.may_hold_slots) {
            let without = |mut all: Reservations| {
                std::future::ready(all.held.remove(&target.name).map(|_| all).ok_or(None))
            };
            self.revise_reservations(target, without).await?;
            self.may_hold_slots = false;
        }
        Ok(())
    }

    async fn read(&mut self, run_id: &str) -> Result<Option<Deployment>, String> {
        if self.is_spark() {
            let app =
                self.replica.bus.read_app(run_id).await.map_err(|error| format!("{error:#}"))?;
            return Ok(app.as_ref().map(spark::deployment));
        }
        if let Some(cluster) = self.storm() {
            let reading = storm::Reading::take(&self.replica.bus, cluster).await;
            return Ok(reading
                .map_err(|error| format!("{error:#}"))?
                .topology(run_id)
                .map(|it| it.deployment()));
        }
        self.engine()?.deployment(run_id).await.map_err(|error| error.to_string())
    }

    async fn survey(&mut self, run_id: &str, edge: &str) -> Result<Vec<RouterReport>> {
        self.replica.bus.survey(run_id, edge).await
    }

    async fn send_routing(&mut self, run_id: &str, edge: &str, routing: &KeyRouting) -> Result<()> {
        self.replica.bus.send_routing(run_id, edge, routing).await
    }

    async fn write(&mut self, run_id: &str, write: &Write) -> Result<Result<(), WriteError>> {
        self.ensure_owner()?;
        if let (true, Write::Resize(sizes)) = (self.is_spark(), write) {
            let receivers = *sizes.get(spark::RECEIVERS).context("the job has no receivers")?;
            let sent = self.replica.bus.resize_app(run_id, receivers).await;
            let unanswered = |error| {
                tracing::warn!("a write to the engine failed: {error:#}");
                WriteError::failed(error)
            };
            return Ok(sent.map_err(unanswered));
        }
        if let (Some(_), Write::Resize(sizes)) = (self.storm(), write) {
            return self
                .send_rebalance(&Rebalance { executors: sizes.clone(), ..self.rebalance(run_id) })
                .await;
        }
        let engine = self.engine().map_err(anyhow::Error::msg)?;
        let result = match write {
            Write::Resize(sizes) => engine.resize(run_id, sizes).await,
            Write::Checkpoint => engine.trigger_checkpoint(run_id).await,
        };
        Ok(result.map_err(|error| {
            tracing::warn!("a write to the engine failed: {error}");
            if error.is_refusal() {
                WriteError::Refused(error.to_string())
            } else {
                let retry_after = error.retry_after().map(|it| Seconds(it.as_secs_f64()));
                WriteError::Failed { error: error.to_string(), retry_after }
            }
        }))
    }
}
