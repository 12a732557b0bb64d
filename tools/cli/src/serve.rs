//! Running services, one or all, until a signal or a failure stops them.

use std::time::Duration;

use crate::engines::ENGINES;
use anyhow::{Context, Result};
use axum::Router;
use clap::ValueEnum;
use config::{Config, Nats, Sources};
use discriminator::Discriminator;
use partitioner::Partitioner;
use placer::Placer;
use planning::Service as _;
use receiver_allocator::ReceiverAllocator;
use scaler::Scaler;
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use service_kit::process::cancelled_by_signal;
use service_kit::telemetry::Telemetry;
use service_kit::{CancellationToken, Membership, Replica, retry, serve, step};
use tier_manager::TierManager;
use tokio::task::JoinSet;

use crate::health;
use crate::reload::Reloader;

/// How long to wait for a NATS server that is still starting.
const NATS_PATIENCE: Duration = Duration::from_secs(5);
/// A new cluster of servers elects a leader for itself and for each stream, and until then its
/// requests time out.
const ELECTION_PATIENCE: Duration = Duration::from_secs(60);
/// How long the services have to save what they have learned.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
/// What they have once the bus has gone silent: the time in which a request in flight times out.
const WITHOUT_A_BUS: Duration = Duration::from_millis(3100);
/// A NATS server has confirmed only what it has written, so it can be killed after this.
const NATS_STOPS_IN: Duration = Duration::from_millis(500);

/// Consumers first, so that they are listening when the first snapshot is published.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Service {
    ReconfigController,
    Scaler,
    Partitioner,
    ReceiverAllocator,
    TierManager,
    Placer,
    EnergyAccountant,
    Console,
    Discriminator,
    MetricsCollector,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReconfigController => reconfig_controller::NAME,
            Self::Scaler => Scaler::NAME,
            Self::Partitioner => Partitioner::NAME,
            Self::ReceiverAllocator => ReceiverAllocator::NAME,
            Self::TierManager => TierManager::NAME,
            Self::Placer => Placer::NAME,
            Self::EnergyAccountant => energy_accountant::NAME,
            Self::Console => console::NAME,
            Self::Discriminator => Discriminator::NAME,
            Self::MetricsCollector => metrics_collector::NAME,
        }
    }

    /// Fails on settings that the service could not work with.
    fn check(self, config: &Config) -> Result<()> {
        match self {
            Self::MetricsCollector => metrics_collector::check(ENGINES, config),
            Self::ReconfigController => engine::Registry::connect(ENGINES, config).map(drop),
            Self::Console => console::check(config),
            _ => Ok(()),
        }
    }

    async fn run(self, replica: Replica, health: Router) -> Result<()> {
        match self {
            Self::ReconfigController => reconfig_controller::run(replica, ENGINES).await,
            Self::Scaler => serve::<Scaler>(replica, |job, trace| step!("plan", job, trace)).await,
            Self::Partitioner => {
                serve::<Partitioner>(replica, |job, trace| step!("partition", job, trace)).await
            }
            Self::ReceiverAllocator => {
                serve::<ReceiverAllocator>(replica, |job, trace| step!("forecast", job, trace))
                    .await
            }
            Self::TierManager => {
                serve::<TierManager>(replica, |job, trace| step!("tier", job, trace)).await
            }
            Self::Placer => serve::<Placer>(replica, |job, trace| step!("place", job, trace)).await,
            Self::EnergyAccountant => energy_accountant::run(replica).await,
            Self::Console => console::run(replica, health).await,
            Self::Discriminator => {
                serve::<Discriminator>(replica, |job, trace| step!("diagnose", job, trace)).await
            }
            Self::MetricsCollector => metrics_collector::run(replica, ENGINES).await,
        }
    }
}

pub async fn up(sources: Sources, config: Config) -> Result<()> {
    let telemetry = Telemetry::for_services("tidegate")?;
    let (shutdown, all) = (cancelled_by_signal()?, Service::value_variants());
    let reloader = Reloader::new(sources, config.clone())?;
    if config.nats.url.is_some() {
        return run(&config.nats, reloader, all, telemetry, shutdown).await;
    }
    let mut nats = LocalNats::start(&config.data_dir).await?;
    let address = LocalNats::address(&config.data_dir)?;
    let keep_alive = async {
        loop {
            if let Err(error) = nats.revive().await {
                tracing::error!("{error:#}");
            }
        }
    };
    let result = tokio::select! {
        result = run(&address, reloader, all, telemetry, shutdown) => result,
        () = keep_alive => Ok(()),
    };
    result.and(nats.stop(NATS_STOPS_IN).await)
}

pub async fn one(sources: Sources, config: Config, service: Service) -> Result<()> {
    let telemetry = Telemetry::for_services(&format!("tidegate-{}", service.name()))?;
    let nats = match config.nats.url {
        Some(_) => config.nats.clone(),
        None => LocalNats::address(&config.data_dir)?,
    };
    run(&nats, Reloader::new(sources, config)?, &[service], telemetry, cancelled_by_signal()?).await
}

async fn run(
    nats: &Nats,
    reloader: Reloader,
    services: &[Service],
    telemetry: Telemetry,
    shutdown: CancellationToken,
) -> Result<()> {
    exit_if_stopping_hangs(shutdown.clone());
    let settings = reloader.settings();
    let config = settings.borrow().clone();
    let check = |config: &Config| services.iter().try_for_each(|it| it.check(config));
    check(&config)?;
    let bus = Bus::connect(nats, NATS_PATIENCE).await?;
    let is_cluster = nats.replicas.is_some_and(|it| it.get() > 1);
    let patience = if is_cluster { ELECTION_PATIENCE } else { NATS_PATIENCE };
    retry::within(patience, |_| true, || bus.provision()).await?;
    telemetry.follow_journal(&bus).await?;
    let mut tasks = JoinSet::new();
    let join = async |service: &Service| {
        retry::within(patience, |_| true, || Membership::join(&bus, service.name())).await
    };
    let joined = futures::future::try_join_all(services.iter().map(join)).await?;
    let memberships = joined.iter().map(|(membership, _)| membership.clone()).collect();
    let health = health::route(memberships, bus.problems.clone());
    for (&service, (membership, presence)) in services.iter().zip(joined) {
        let health = health.clone();
        let replica = Replica {
            service: service.name(),
            bus: bus.clone(),
            settings: settings.clone(),
            membership,
            shutdown: shutdown.clone(),
        };
        tasks.spawn(async move {
            let result = service.run(replica, health).await.context(service.name());
            // Without a bus, the replica's entry expires by itself.
            let _ = presence.leave().await;
            result
        });
    }
    if let Some(address) = config.listen.filter(|_| !services.contains(&Service::Console)) {
        tasks.spawn(health::answer(address, health, shutdown.clone()));
    }
    let (mode, objective) = (config.defaults.mode, config.defaults.lag_objective);
    tracing::info!(
        "running; the default mode is {}, and the default lag objective {objective}",
        format!("{mode:?}").to_lowercase()
    );
    let mut failure = None;
    let all_end = async {
        while let Some(ended) = tasks.join_next().await {
            shutdown.cancel();
            ended.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(|error| {
                failure.get_or_insert(error);
            });
        }
    };
    let stops_without_a_bus = async {
        shutdown.cancelled().await;
        bus.abandon_once_silent().await;
        tracing::warn!("NATS does not answer, so Tidegate stops without it");
        tokio::time::sleep(WITHOUT_A_BUS).await;
    };
    tokio::select! {
        () = all_end => {}
        () = stops_without_a_bus => {}
        never = reloader.run(bus.problems.clone(), check) => match never {},
        never = health::watch_disk(&config.data_dir, &bus.problems) => match never {},
    }
    telemetry.close();
    failure.map_or(Ok(()), Err)
}

/// sled can block for good once its folder is gone.
/// This has a thread of its own, since the runtime's may be the ones that are blocked.
fn exit_if_stopping_hangs(shutdown: CancellationToken) {
    std::thread::spawn(move || {
        futures::executor::block_on(shutdown.cancelled());
        std::thread::sleep(STOP_PATIENCE);
        tracing::error!(
            "stopping took over {} s, so the rest is left undone",
            STOP_PATIENCE.as_secs()
        );
        std::process::exit(1);
    });
}
