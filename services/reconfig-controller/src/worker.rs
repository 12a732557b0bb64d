//! One target's task: it gives each input to the target's reconciler, and then reconciles.

use std::sync::{Arc, Weak};

use anyhow::Result;
use config::{Config, Policy};
use engine::Clusters;
use proto_schemas::wire::key_or_all;
use proto_schemas::{
    Command, Diagnosis, PowerDraw, Seconds, Target, TargetKind, Time, cluster_key,
};
use service_kit::bus::Delivery;
use service_kit::telemetry::current_trace;
use service_kit::{Replica, step};
use tokio::sync::{mpsc, watch};
use tracing::Instrument;

use crate::live::Live;
use crate::report::logging_for;
use crate::stages::FORGOTTEN_AFTER;
use crate::{News, Reconciler, World};

pub enum Input {
    News(News),
    Command(Command, Delivery),
    Tick,
}

/// An input, and the `traceparent` that it came with. It is boxed because each target's inbox
/// allocates room for dozens at once.
pub type Traced = Box<(Input, Option<String>)>;

/// A target whose record is in memory.
struct Loaded {
    reconciler: Reconciler,
    world: Live,
    /// The settings that its policy is from.
    settings: Weak<Config>,
}

pub async fn work(
    replica: Replica,
    clusters: watch::Receiver<Clusters>,
    target: Option<Target>,
    mut inbox: mpsc::Receiver<Traced>,
) {
    let key = key_or_all(target.as_ref());
    let job = target.as_ref().map_or("all jobs".into(), ToString::to_string);
    let mut loaded: Option<Box<Loaded>> = None;
    loop {
        let patience = loaded.as_ref().map_or(Seconds(1.0), |it| it.reconciler.look_again_in());
        let (input, trace) = match tokio::time::timeout(patience.duration(), inbox.recv()).await {
            Ok(Some(traced)) => *traced,
            Ok(None) => return,
            Err(_) => (Input::Tick, None),
        };
        let state = loaded.as_ref().map(|it| &it.reconciler.state);
        let is_forgotten = state
            .is_some_and(|it| it.record.open.is_none() && Time::now() - it.heard > FORGOTTEN_AFTER);
        if !replica.membership.owns(&key) || is_forgotten && matches!(input, Input::Tick) {
            return;
        }
        let span = match input {
            Input::Tick => logging_for(state.and_then(|it| it.record.open.as_ref())),
            _ => step!("control", job, trace.as_deref()),
        };
        let step = async {
            let mut it = match loaded.take() {
                Some(loaded) => loaded,
                None => Loaded::load(&replica, clusters.clone(), target.clone()).await?,
            };
            it.handle(input).await?;
            anyhow::Ok(it)
        };
        // Boxed, so that a target takes the room of a step only while it is in one.
        let result = Box::pin(step.instrument(span.clone())).await;
        loaded = result
            .inspect_err(
                |error| tracing::warn!(parent: &span, job, "nothing is changed: {error:#}"),
            )
            .ok();
    }
}

impl Loaded {
    async fn load(
        replica: &Replica,
        clusters: watch::Receiver<Clusters>,
        target: Option<Target>,
    ) -> Result<Box<Self>> {
        let (config, key) = (replica.config(), key_or_all(target.as_ref()));
        let policy = policy_of(&config, target.as_ref());
        let (world, record) = Live::load(replica, clusters, target).await?;
        // Reading the latest diagnosis only saves waiting for the next one.
        let diagnosis = replica.bus.latest::<Diagnosis>(&key).await.unwrap_or_default();
        let mut reconciler = Reconciler::new(record, policy, replica.membership.id(), Time::now());
        diagnosis.into_iter().for_each(|diagnosis| reconciler.receive(diagnosis));
        Ok(Box::new(Self { reconciler, world, settings: Arc::downgrade(&config) }))
    }

    async fn handle(&mut self, input: Input) -> Result<()> {
        let Self { reconciler, world, settings } = self;
        let (config, state) = (world.config(), &mut reconciler.state);
        if settings.as_ptr() != Arc::as_ptr(&config) {
            (state.policy, *settings) =
                (policy_of(&config, state.record.target.as_ref()), Arc::downgrade(&config));
        }
        (state.now, state.trace) = (Time::now(), current_trace());
        let may_propose = match &input {
            Input::News(news) => news.may_propose(),
            Input::Command(..) => true,
            Input::Tick => false,
        };
        if may_propose || state.record.open.is_some() {
            reconciler.note_power(read_power(world).await);
        }
        match input {
            Input::News(news) => reconciler.receive(news),
            Input::Command(command, delivery) => {
                let reply = reconciler.obey(command.order, command.sent);
                if !reply.accepted {
                    tracing::warn!("turned down a command: {}", reply.message);
                }
                world.commit(&mut reconciler.state.record).await?;
                world.bus().reply(&delivery, &reply).await?;
            }
            Input::Tick => {}
        }
        world.engine = reconciler.state.diagnosis.as_ref().map(|it| it.job.engine.clone());
        reconciler.reconcile(world).await
    }
}

fn policy_of(config: &Config, target: Option<&Target>) -> Policy {
    let Some(target) = target else { return config.defaults.clone() };
    Policy { mode: config.mode(target), ..config.policy(target).clone() }
}

/// Without an energy-accountant, changes go on and say nothing of power.
async fn read_power(world: &Live) -> Option<PowerDraw> {
    let target = world.target().ok()?;
    let account =
        if target.kind == TargetKind::Broker { target.key() } else { cluster_key(&target.cluster) };
    world.bus().latest(&account).await.unwrap_or_default()
}
