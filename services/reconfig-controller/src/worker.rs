//! One task for each target, so that a slow engine holds up only its own jobs.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use proto_schemas::wire::key_or_all;
use proto_schemas::{Diagnosis, Order, Record, Seconds, Target, Time, Verdict, Wait};
use service_kit::Replica;
use service_kit::bus::{Bucket, Delivery};
use service_kit::telemetry::continuing;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::intake::FORGOTTEN_AFTER;
use crate::ledger::Ledger;
use crate::{Desk, World, advance};

const INBOX: usize = 32;

pub enum Input {
    Diagnosis(Box<Diagnosis>),
    Verdict(Verdict, Option<String>),
    Order(Order, Delivery),
    Tick,
}

pub struct Workers {
    replica: Replica,
    engines: HashMap<String, flink::Client>,
    inboxes: HashMap<Option<Target>, mpsc::Sender<Input>>,
    tasks: JoinSet<()>,
}

impl Workers {
    pub fn new(replica: &Replica) -> Result<Self> {
        let mut engines = HashMap::new();
        for (name, cluster) in &replica.config.clusters {
            engines.insert(
                name.clone(),
                flink::Client::new(cluster).with_context(|| format!("cluster {name}"))?,
            );
        }
        Ok(Self {
            replica: replica.clone(),
            engines,
            inboxes: HashMap::new(),
            tasks: JoinSet::new(),
        })
    }

    /// An input that finds the inbox full is dropped. News is repeated, and an order times out.
    pub fn send(&mut self, target: Option<Target>, input: Input) {
        if self.inboxes.get(&target).is_none_or(mpsc::Sender::is_closed) {
            let (sender, inbox) = mpsc::channel(INBOX);
            let engine =
                target.as_ref().and_then(|target| self.engines.get(&target.cluster)).cloned();
            self.tasks.spawn(work(self.replica.clone(), target.clone(), engine, inbox));
            self.inboxes.insert(target.clone(), sender);
        }
        let _ = self.inboxes[&target].try_send(input);
    }

    /// Picks up unfinished business, even for a job that no longer sends news.
    pub async fn sweep(&mut self) {
        self.inboxes.retain(|_, inbox| !inbox.is_closed());
        while self.tasks.try_join_next().is_some() {}
        for record in self.replica.bus.values::<Record>(Bucket::Records).await.unwrap_or_default() {
            let unfinished = record.open.is_some() || !record.outbox.is_empty();
            if unfinished && self.replica.membership.owns(&key_or_all(record.target.as_ref())) {
                self.send(record.target, Input::Tick);
            }
        }
    }

    /// Lets each worker end the step that it is in. Changes in flight are resumed from their records.
    pub async fn finish(mut self) -> Result<()> {
        self.inboxes.clear();
        let _ = tokio::time::timeout(Duration::from_secs(3), self.tasks.join_all()).await;
        Ok(())
    }
}

async fn work(
    replica: Replica,
    target: Option<Target>,
    engine: Option<flink::Client>,
    mut inbox: mpsc::Receiver<Input>,
) {
    let key = key_or_all(target.as_ref());
    let mut loaded: Option<(Desk, Ledger)> = None;
    loop {
        let patience = loaded.as_ref().map_or(Seconds(1.0), |(desk, _)| patience(desk));
        let Some(input) = tokio::time::timeout(patience.duration(), inbox.recv())
            .await
            .unwrap_or(Some(Input::Tick))
        else {
            return;
        };
        let forgotten = loaded.as_ref().is_some_and(|(desk, _)| {
            desk.record.open.is_none() && Time::now() - desk.heard > FORGOTTEN_AFTER
        });
        if !replica.membership.owns(&key) || forgotten && matches!(input, Input::Tick) {
            return;
        }
        let step = async {
            let (mut desk, mut ledger) = match loaded.take() {
                Some(loaded) => loaded,
                None => load(&replica, target.clone(), engine.clone()).await?,
            };
            handle(&replica, &mut desk, &mut ledger, input).await?;
            anyhow::Ok((desk, ledger))
        };
        loaded = step
            .await
            .inspect_err(|error| tracing::warn!("nothing is changed for {key}: {error:#}"))
            .ok();
    }
}

async fn load(
    replica: &Replica,
    target: Option<Target>,
    engine: Option<flink::Client>,
) -> Result<(Desk, Ledger)> {
    let policy = target
        .as_ref()
        .map_or(&replica.config.defaults, |target| replica.config.policy(target))
        .clone();
    let (ledger, record) = Ledger::load(replica, target, engine).await?;
    let diagnosis = replica.bus.latest::<Diagnosis>(&key_or_all(record.target.as_ref())).await?;
    let mut desk = Desk::new(record, policy, replica.membership.id(), Time::now());
    diagnosis.into_iter().for_each(|diagnosis| desk.diagnosed(diagnosis));
    Ok((desk, ledger))
}

async fn handle(
    replica: &Replica,
    desk: &mut Desk,
    ledger: &mut Ledger,
    input: Input,
) -> Result<()> {
    desk.now = Time::now();
    match input {
        Input::Diagnosis(diagnosis) => desk.diagnosed(*diagnosis),
        Input::Verdict(verdict, trace) => desk.advised(verdict, trace),
        Input::Order(order, delivery) => {
            let reply = desk.obey(order);
            ledger.commit(&mut desk.record).await?;
            replica.bus.reply(&delivery, &reply).await?;
        }
        Input::Tick => {}
    }
    let trace = desk
        .record
        .open
        .as_ref()
        .or(desk.record.last.as_ref())
        .and_then(|change| change.trace.clone());
    advance(desk, ledger)
        .instrument(continuing(trace.as_deref(), tracing::info_span!("control")))
        .await
}

/// How long to go without news before looking again.
fn patience(desk: &Desk) -> Seconds {
    match (&desk.record.attempt, &desk.record.waiting) {
        (Some(attempt), None) => {
            ((desk.now - attempt.began) / 10.0).max(Seconds(0.2)).min(Seconds(2.0))
        }
        (Some(_), _) | (_, Some(Wait::Cooldown | Wait::ClusterBusy { .. })) => Seconds(1.0),
        _ => Seconds(30.0),
    }
}
