//! Running services, one or all, until a signal or a failure stops them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::StatusCode;
use clap::ValueEnum;
use service_kit::bus::Bus;
use service_kit::config::Config;
use service_kit::local_nats::LocalNats;
use service_kit::process::cancelled_by_signal;
use service_kit::{CancellationToken, Membership, Replica, telemetry};
use tokio::task::JoinSet;

/// How long to wait for a NATS server that is still starting.
const NATS_PATIENCE: Duration = Duration::from_secs(5);

/// Consumers first, so that they are listening when the first snapshot is published.
#[derive(Clone, Copy, ValueEnum)]
pub enum Service {
    ReconfigController,
    Scaler,
    Discriminator,
    MetricsCollector,
}

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::ReconfigController => reconfig_controller::NAME,
            Self::Scaler => scaler::NAME,
            Self::Discriminator => discriminator::NAME,
            Self::MetricsCollector => metrics_collector::NAME,
        }
    }

    async fn run(self, replica: Replica) -> Result<()> {
        match self {
            Self::ReconfigController => reconfig_controller::run(replica).await,
            Self::Scaler => scaler::run(replica).await,
            Self::Discriminator => discriminator::run(replica).await,
            Self::MetricsCollector => metrics_collector::run(replica).await,
        }
    }
}

pub async fn up(mut config: Config) -> Result<()> {
    telemetry::init();
    let shutdown = cancelled_by_signal()?;
    if config.nats.url.is_some() {
        return run(config, Service::value_variants(), shutdown).await;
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
        result = run(config, Service::value_variants(), shutdown) => result,
        () = keep_alive => Ok(()),
    };
    result.and(nats.stop().await)
}

pub async fn one(mut config: Config, service: Service) -> Result<()> {
    telemetry::init();
    if config.nats.url.is_none() {
        config.nats = LocalNats::address(&config.data_dir)?;
    }
    run(config, &[service], cancelled_by_signal()?).await
}

async fn run(config: Config, services: &[Service], shutdown: CancellationToken) -> Result<()> {
    let bus = Bus::connect(&config.nats, NATS_PATIENCE).await?;
    bus.provision().await?;
    let (config, mut tasks, mut memberships) = (Arc::new(config), JoinSet::new(), Vec::new());
    for &service in services {
        let (membership, presence) = Membership::join(&bus, service.name()).await?;
        memberships.push(membership.clone());
        let replica = Replica {
            service: service.name(),
            bus: bus.clone(),
            config: config.clone(),
            membership,
            shutdown: shutdown.clone(),
        };
        tasks.spawn(async move {
            let result = service.run(replica).await.context(service.name());
            // Without a bus, the replica's entry expires by itself.
            let _ = presence.leave().await;
            result
        });
    }
    if let Some(address) = config.listen {
        tasks.spawn(answer_health_checks(address, memberships, shutdown.clone()));
    }
    let (mode, objective) = (config.defaults.mode, config.defaults.lag_objective);
    tracing::info!(
        "running in {} mode, with a lag objective of {objective}",
        format!("{mode:?}").to_lowercase()
    );
    let mut result = Ok(());
    while let Some(ended) = tasks.join_next().await {
        shutdown.cancel();
        result = result.and(ended.unwrap_or_else(|panic| Err(panic.into())));
    }
    result
}

/// A process is healthy while the bus confirms each of its services as a member.
async fn answer_health_checks(
    address: SocketAddr,
    memberships: Vec<Membership>,
    shutdown: CancellationToken,
) -> Result<()> {
    let health = async move || match memberships.iter().all(Membership::is_live) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "no bus\n"),
    };
    let listener = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}"))?;
    let routes = axum::Router::new().route("/healthz", axum::routing::get(health));
    tokio::select! {
        served = axum::serve(listener, routes).into_future() => Ok(served?),
        () = shutdown.cancelled() => Ok(()),
    }
}
