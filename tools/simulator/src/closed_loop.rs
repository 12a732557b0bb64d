//! One job's services without NATS. They are the live services' own code: each says what it listens
//! to, and this only hands the messages round.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use anyhow::Result;
use config::{Config, Policy};
use discriminator::{Discriminator, History};
use futures::FutureExt;
use partitioner::{Partitioner, Surveys, Watches};
use planning::{Incoming, Link, Service};
use proto_schemas::wire::{self, Envelope, Message};
use proto_schemas::{Record, RouterReport, Snapshot, Target, Time};
use receiver_allocator::{ReceiverAllocator, Sources};
use reconfig_controller::{News, Reconciler};
use scaler::{Learned, Scaler};

pub struct ClosedLoop {
    pub config: Config,
    pub bus: LocalBus,
    pub history: History,
    pub learned: Learned,
    pub sources: Sources,
    pub watches: Watches,
    pub reconciler: Reconciler,
}

#[derive(Default)]
pub struct LocalBus {
    /// What the job's routers would answer.
    pub routers: Surveys,
    /// The names of the services that hear nothing.
    pub down: Vec<&'static str>,
    /// Each message goes through the real encoding, which refuses NaN and infinity.
    pub encodes: bool,
    now: Time,
    queue: VecDeque<Posted>,
    /// By kind.
    latest: BTreeMap<&'static str, Posted>,
}

#[derive(Clone)]
struct Posted(Arc<dyn Any + Send + Sync>);

impl Incoming for Posted {
    fn open<M: Message>(&self) -> Option<Envelope<M>> {
        Some(Envelope {
            format: wire::FORMAT,
            trace: None,
            body: self.0.downcast_ref::<M>()?.clone(),
        })
    }
}

impl ClosedLoop {
    pub fn new(target: Target, policy: Policy, now: Time) -> Self {
        let record = Record { target: Some(target), ..Record::default() };
        Self {
            reconciler: Reconciler::new(record, policy.clone(), "simulator", now),
            config: Config { defaults: policy, ..Config::default() },
            bus: LocalBus::default(),
            history: History::default(),
            learned: Learned::default(),
            sources: Sources::default(),
            watches: Watches::default(),
        }
    }

    /// Hands round a snapshot and all that follows from it. Reconciling is left to the caller.
    pub fn observe(&mut self, snapshot: Snapshot) -> Result<()> {
        let Self { config, bus, reconciler, .. } = self;
        (bus.now, reconciler.state.now) = (snapshot.at, snapshot.at);
        bus.handle::<Discriminator>(config, Some(snapshot), &mut self.history)?;
        while let Some(posted) = bus.queue.pop_front() {
            News::of(&posted).into_iter().for_each(|(news, _)| reconciler.receive(news));
            // On NATS these work side by side, so the scaler has the forecast before last.
            bus.deliver::<Scaler>(config, &posted, &mut self.learned)?;
            bus.deliver::<ReceiverAllocator>(config, &posted, &mut self.sources)?;
            bus.deliver::<Partitioner>(config, &posted, &mut self.watches)?;
        }
        Ok(())
    }
}

impl LocalBus {
    pub fn last<M: Message>(&self) -> Option<&M> {
        self.latest.get(M::KIND)?.0.downcast_ref()
    }

    fn deliver<S: Service>(
        &mut self,
        config: &Config,
        posted: &Posted,
        learned: &mut S::Learned,
    ) -> Result<()> {
        let input = posted.0.downcast_ref::<S::Input>().filter(|it| S::concerns(it));
        self.handle::<S>(config, input.cloned(), learned)
    }

    fn handle<S: Service>(
        &mut self,
        config: &Config,
        input: Option<S::Input>,
        learned: &mut S::Learned,
    ) -> Result<()> {
        let Some(input) = input.filter(|_| !self.down.contains(&S::NAME)) else { return Ok(()) };
        S::handle(config, input, learned, self).now_or_never().expect("this bus never waits")
    }
}

impl Link for LocalBus {
    fn now(&self) -> Time {
        self.now
    }

    async fn publish<M: Message>(&mut self, mut message: M) -> Result<()> {
        if self.encodes {
            message = wire::decode(&wire::encode(&message, None)?)?.body;
        }
        let posted = Posted(Arc::new(message));
        self.latest.insert(M::KIND, posted.clone());
        self.queue.push_back(posted);
        Ok(())
    }

    async fn latest<M: Message>(&mut self, _: &Target) -> Option<M> {
        self.last().cloned()
    }

    async fn missed<M: Message>(&mut self, _: &Target) -> Vec<M> {
        Vec::new()
    }

    async fn survey(&mut self, _: &str, edge: &str) -> Result<Vec<RouterReport>> {
        Ok(self.routers.get(edge).cloned().unwrap_or_default())
    }

    async fn records(&mut self) -> Result<Vec<Record>> {
        Ok(Vec::new())
    }
}
