//! Reaching and authenticating to NATS.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr, jetstream};

use super::Bus;
use crate::config::{Nats, Secret};
use crate::retry;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

impl Bus {
    /// Tries for up to `patience`. Once made, the connection mends itself.
    pub async fn connect(settings: &Nats, patience: Duration) -> Result<Self> {
        let urls = settings.url.as_ref().context("no NATS server is named; use --nats")?;
        let servers = urls.expose().split(',').map(|url| url.trim().parse::<ServerAddr>());
        let servers: Vec<_> = servers
            .collect::<Result<_, _>>()
            .map_err(|_| anyhow!("the NATS address is not of the form nats://HOST:PORT"))?;
        let options = options(settings, &servers[0]).await?;
        let unreachable = |error: &ConnectError| {
            use ConnectErrorKind::{Dns, Io, TimedOut};
            matches!(error.kind(), Dns | Io | TimedOut)
        };
        let client = retry::within(patience, unreachable, || options.clone().connect(&servers))
            .await
            .map_err(|error| {
                anyhow!(
                    "cannot connect to NATS at {}:{}: {error}",
                    servers[0].host(),
                    servers[0].port()
                )
            })?;
        let jetstream =
            jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).build(client.clone());
        Ok(Self { client, jetstream, replicas: settings.replicas.get().into() })
    }
}

async fn options(settings: &Nats, server: &ServerAddr) -> Result<ConnectOptions> {
    let mut options = ConnectOptions::new()
        .name("tidegate")
        .ping_interval(Duration::from_secs(5))
        .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.min(10) as u64));
    options = match (server.username(), server.password()) {
        (Some(user), Some(password)) => options.user_and_password(user.into(), password.into()),
        (Some(token), None) => options.token(token.into()),
        _ => options,
    };
    if let Some(token) = Secret::or_file(&settings.token, &settings.token_file)? {
        options = options.token(token.expose().into());
    }
    Ok(options)
}
