//! One target's task: each input goes to its desk, and the desk's next step to the world.

use anyhow::Result;
use proto_schemas::wire::key_or_all;
use proto_schemas::{
    Command, Diagnosis, Draw, PlaceVerdict, Seconds, SkewVerdict, Stage, Target, TierVerdict, Time,
    Verdict, Wait, cluster_key,
};
use service_kit::Replica;
use service_kit::bus::Delivery;
use service_kit::config::{Config, Policy};
use service_kit::step;
use service_kit::telemetry::current_trace;
use tokio::sync::mpsc;
use tracing::Instrument;

use crate::intake::FORGOTTEN_AFTER;
use crate::real_world::RealWorld;
use crate::report::logging_for;
use crate::{Desk, World, advance, advance_moves};

pub enum Input {
    Diagnosis(Box<Diagnosis>),
    Verdict(Verdict),
    Skew(SkewVerdict),
    Tiers(Box<TierVerdict>),
    Place(PlaceVerdict),
    Command(Command, Delivery),
    Tick,
}

impl Input {
    fn may_propose(&self) -> bool {
        match self {
            Self::Verdict(verdict) => matches!(verdict.advice, proto_schemas::Advice::Propose(_)),
            Self::Tiers(verdict) => verdict.proposal.is_some(),
            Self::Place(verdict) => !matches!(verdict.advice, proto_schemas::PlaceAdvice::Hold(_)),
            Self::Skew(_) | Self::Command(..) => true,
            Self::Diagnosis(_) | Self::Tick => false,
        }
    }
}

/// An input, and the `traceparent` that it came with. It is boxed because each target's inbox
/// allocates room for dozens at once.
pub type Traced = Box<(Input, Option<String>)>;

pub async fn work(replica: Replica, target: Option<Target>, mut inbox: mpsc::Receiver<Traced>) {
    let key = key_or_all(target.as_ref());
    let job = target.as_ref().map_or("all jobs".into(), ToString::to_string);
    let mut loaded: Option<(Box<Desk>, RealWorld)> = None;
    loop {
        let patience = loaded.as_ref().map_or(Seconds(1.0), |(desk, _)| patience(desk));
        let (input, trace) = match tokio::time::timeout(patience.duration(), inbox.recv()).await {
            Ok(Some(traced)) => *traced,
            Ok(None) => return,
            Err(_) => (Input::Tick, None),
        };
        let forgotten = loaded.as_ref().is_some_and(|(desk, _)| {
            desk.record.open.is_none() && Time::now() - desk.heard > FORGOTTEN_AFTER
        });
        if !replica.membership.owns(&key) || forgotten && matches!(input, Input::Tick) {
            return;
        }
        let span = match input {
            Input::Tick => {
                logging_for(loaded.as_ref().and_then(|(desk, _)| desk.record.open.as_ref()))
            }
            _ => step!("control", job, trace.as_deref()),
        };
        let step = async {
            let (mut desk, mut world) = match loaded.take() {
                Some(loaded) => loaded,
                None => load(&replica, target.clone()).await?,
            };
            let config = replica.config();
            if let Some(target) = target.as_ref().filter(|_| !world.has_engine_of(&config)) {
                desk.policy = policy_of(&config, target);
                world.use_engine_of(&config);
            }
            handle(&replica, &mut desk, &mut world, input).await?;
            anyhow::Ok((desk, world))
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

async fn load(replica: &Replica, target: Option<Target>) -> Result<(Box<Desk>, RealWorld)> {
    let config = replica.config();
    let policy = target.as_ref().map_or(config.defaults.clone(), |it| policy_of(&config, it));
    let (world, record) = RealWorld::load(replica, target).await?;
    // This only saves waiting for the next one.
    let diagnosis = replica
        .bus
        .latest::<Diagnosis>(&key_or_all(record.target.as_ref()))
        .await
        .unwrap_or_default();
    let mut desk = Desk::new(record, policy, replica.membership.id(), Time::now());
    diagnosis.into_iter().for_each(|diagnosis| desk.diagnosed(diagnosis));
    Ok((Box::new(desk), world))
}

fn policy_of(config: &Config, target: &Target) -> Policy {
    Policy { mode: config.mode(target), ..config.policy(target).clone() }
}

async fn handle(
    replica: &Replica,
    desk: &mut Desk,
    world: &mut RealWorld,
    input: Input,
) -> Result<()> {
    (desk.now, desk.trace) = (Time::now(), current_trace());
    if let Some(target) =
        desk.record.target.as_ref().filter(|_| desk.record.open.is_some() || input.may_propose())
    {
        desk.drew(read_draw(replica, target).await);
    }
    match input {
        Input::Diagnosis(diagnosis) => desk.diagnosed(*diagnosis),
        Input::Verdict(verdict) => desk.advised(verdict),
        Input::Skew(verdict) => desk.advised_on_skew(verdict),
        Input::Tiers(verdict) => desk.advised_on_tiers(*verdict),
        Input::Place(verdict) => desk.advised_on_placement(verdict),
        Input::Command(command, delivery) => {
            let reply = desk.obey(command.order, command.sent);
            if !reply.accepted {
                tracing::warn!("turned down a command: {}", reply.message);
            }
            world.commit(&mut desk.record).await?;
            replica.bus.reply(&delivery, &reply).await?;
        }
        Input::Tick => {}
    }
    let Some(target) = desk
        .record
        .target
        .clone()
        .filter(|_| desk.record.open.as_ref().is_some_and(|it| it.rescale.is_empty()))
    else {
        return advance(desk, world).await;
    };
    desk.pause_of_all = world.pause_of_all().await?;
    if desk.relocation().is_some() {
        advance_moves::relocate(desk, world).await
    } else if desk.shift().is_some() {
        advance_moves::shift(replica, &target.cluster, desk, world).await
    } else {
        advance_moves::rearrange(replica, &target.cluster, desk, world).await
    }
}

/// Without an energy-accountant, changes go on and say nothing of power.
async fn read_draw(replica: &Replica, target: &Target) -> Option<Draw> {
    let is_broker = replica.config().kafka.contains_key(&target.cluster);
    let account = if is_broker { target.key() } else { cluster_key(&target.cluster) };
    replica.bus.latest(&account).await.unwrap_or_default()
}

/// How long to go without news before looking again.
fn patience(desk: &Desk) -> Seconds {
    let with_routers =
        desk.is_rerouting() && matches!(desk.stage(), Some(Stage::Applying | Stage::RollingBack));
    if let Some(transfer) = &desk.record.transfer {
        let began = transfer.copy.map(|copy| copy.began).or(transfer.held_since);
        let waited = began.or(desk
            .record
            .open
            .as_ref()
            .map(|it| it.since)
            .filter(|_| desk.record.waiting.is_some()));
        return (waited.map_or(Seconds::ZERO, |at| desk.now - at) / 10.0)
            .max(Seconds(0.5))
            .min(Seconds(5.0));
    }
    let is_placing =
        desk.record.open.as_ref().is_some_and(|it| it.rescale.is_empty() && !it.stage.is_pending());
    match (&desk.record.attempt, &desk.record.waiting) {
        _ if is_placing => Seconds(if desk.shift().is_some() { 0.5 } else { 2.0 }),
        _ if with_routers => Seconds(0.5),
        (Some(attempt), None) => {
            ((desk.now - attempt.began) / 10.0).max(Seconds(0.2)).min(Seconds(2.0))
        }
        (_, Some(Wait::WriteFailed { retry_at, .. })) => {
            (*retry_at - desk.now).max(Seconds(0.2)).min(Seconds(10.0))
        }
        (Some(_), _) | (_, Some(Wait::Cooldown | Wait::ClusterBusy { .. })) => Seconds(1.0),
        _ => Seconds(30.0),
    }
}
