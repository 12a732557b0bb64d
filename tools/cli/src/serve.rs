//! Running services, one or all, until a signal or a failure stops them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use clap::ValueEnum;
use service_kit::bus::Bus;
use service_kit::config::Config;
use service_kit::local_nats::LocalNats;
use service_kit::process::cancelled_by_signal;
use service_kit::telemetry::Telemetry;
use service_kit::{CancellationToken, Membership, Replica, retry};
use tokio::task::JoinSet;

use crate::health;

/// How long to wait for a NATS server that is still starting.
const NATS_PATIENCE: Duration = Duration::from_secs(5);
/// A new cluster of servers elects a leader for itself and for each stream, and until then its
/// requests time out.
const ELECTION_PATIENCE: Duration = Duration::from_secs(60);
/// How long the services have to save what they have learned.
const STOP_PATIENCE: Duration = Duration::from_secs(30);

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
            Self::Scaler => scaler::NAME,
            Self::Partitioner => partitioner::NAME,
            Self::ReceiverAllocator => receiver_allocator::NAME,
            Self::TierManager => tier_manager::NAME,
            Self::Placer => placer::NAME,
            Self::EnergyAccountant => energy_accountant::NAME,
            Self::Console => console::NAME,
            Self::Discriminator => discriminator::NAME,
            Self::MetricsCollector => metrics_collector::NAME,
        }
    }

    async fn run(self, replica: Replica, health: Router) -> Result<()> {
        match self {
            Self::ReconfigController => reconfig_controller::run(replica).await,
            Self::Scaler => scaler::run(replica).await,
            Self::Partitioner => partitioner::run(replica).await,
            Self::ReceiverAllocator => receiver_allocator::run(replica).await,
            Self::TierManager => tier_manager::run(replica).await,
            Self::Placer => placer::run(replica).await,
            Self::EnergyAccountant => energy_accountant::run(replica).await,
            Self::Console => console::run(replica, health).await,
            Self::Discriminator => discriminator::run(replica).await,
            Self::MetricsCollector => metrics_collector::run(replica).await,
        }
    }
}

pub async fn up(mut config: Config) -> Result<()> {
    let telemetry = Telemetry::for_services("tidegate")?;
    let shutdown = cancelled_by_signal()?;
    if config.nats.url.is_some() {
        return run(config, Service::value_variants(), telemetry, shutdown).await;
    }
    let mut nats = LocalNats::start(&config.data_dir).await?;
    config.nats = LocalNats::address(&config.data_dir)?;
    let keep_alive = async {
        loop {
            if let Err(error) = nats.revive().await {
                tracing::error!("{error:#}");
            }
        }
    };
    let result = tokio::select! {
        result = run(config, Service::value_variants(), telemetry, shutdown) => result,
        () = keep_alive => Ok(()),
    };
    result.and(nats.stop().await)
}

pub async fn one(mut config: Config, service: Service) -> Result<()> {
    let telemetry = Telemetry::for_services(&format!("tidegate-{}", service.name()))?;
    if config.nats.url.is_none() {
        config.nats = LocalNats::address(&config.data_dir)?;
    }
    run(config, &[service], telemetry, cancelled_by_signal()?).await
}

async fn run(
    config: Config,
    services: &[Service],
    telemetry: Telemetry,
    shutdown: CancellationToken,
) -> Result<()> {
    exit_if_stopping_hangs(shutdown.clone());
    let bus = Bus::connect(&config.nats, NATS_PATIENCE).await?;
    let is_cluster = config.nats.replicas.is_some_and(|it| it.get() > 1);
    let patience = if is_cluster { ELECTION_PATIENCE } else { NATS_PATIENCE };
    retry::within(patience, |_| true, || bus.provision()).await?;
    telemetry.follow_journal(&bus).await?;
    let (config, mut tasks) = (Arc::new(config), JoinSet::new());
    let join = async |service: &Service| {
        retry::within(patience, |_| true, || Membership::join(&bus, service.name())).await
    };
    let joined = futures::future::try_join_all(services.iter().map(join)).await?;
    let health = health::route(joined.iter().map(|(membership, _)| membership.clone()).collect());
    for (&service, (membership, presence)) in services.iter().zip(joined) {
        let health = health.clone();
        let replica = Replica {
            service: service.name(),
            bus: bus.clone(),
            config: config.clone(),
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
    let mut result = Ok(());
    while let Some(ended) = tasks.join_next().await {
        shutdown.cancel();
        result = result.and(ended.unwrap_or_else(|panic| Err(panic.into())));
    }
    telemetry.close();
    result
}

/// sled can block for good once its folder is gone, and so can a flush to a bus that has just died.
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
