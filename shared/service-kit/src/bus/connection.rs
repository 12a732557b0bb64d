//! Reaching and authenticating to NATS.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_nats::jetstream::stream::Compression;
use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, Event, ServerAddr, jetstream};
use futures::StreamExt;

use super::{Bus, REQUEST_TIMEOUT, layout};
use crate::retry;
use config::{Nats, Secret};

const ANSWERS_WITHIN: Duration = Duration::from_secs(1);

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
        Ok(Self {
            client,
            jetstream,
            replicas: settings.replicas.map_or(1, |count| count.get().into()),
            abandoned: Default::default(),
            problems: Default::default(),
        })
    }

    /// Creates whichever streams and buckets are missing.
    pub async fn provision(&self) -> Result<()> {
        self.ensure_connected()?;
        for config in layout::streams() {
            let name = config.name.clone();
            let config = jetstream::stream::Config { num_replicas: self.replicas, ..config };
            let stream = self.jetstream.get_or_create_stream(config).await.with_context(|| {
                format!("cannot create the stream {name}; NATS must run with JetStream (`-js`)")
            })?;
            self.stop_compressing(&stream.cached_info().config).await?;
        }
        Ok(())
    }

    /// A bus from format 1 compresses its journal. In a NATS cluster, a node that has crashed can
    /// corrupt a compressed stream as it recovers (seen on 2.15.3).
    async fn stop_compressing(&self, config: &jetstream::stream::Config) -> Result<()> {
        if config.compression == Some(Compression::S2) {
            let plain = jetstream::stream::Config {
                compression: Some(Compression::None),
                ..config.clone()
            };
            let updated = self.jetstream.update_stream(plain).await;
            updated
                .with_context(|| format!("cannot turn off the compression of {}", config.name))?;
        }
        Ok(())
    }

    /// Returns once the server fails to answer, and makes every later request fail at once. It is
    /// for a process that is stopping, which must not wait out a timeout for each thing it saves.
    pub async fn abandon_once_silent(&self) {
        while self.answers().await {
            tokio::time::sleep(ANSWERS_WITHIN / 4).await;
        }
        self.abandoned.cancel();
    }

    /// Whether a message that this client sends to itself comes back promptly.
    pub(super) async fn answers(&self) -> bool {
        let echo = async {
            let inbox = self.client.new_inbox();
            let mut messages = self.client.subscribe(inbox.clone()).await.ok()?;
            self.client.publish(inbox, bytes::Bytes::new()).await.ok()?;
            messages.next().await
        };
        matches!(tokio::time::timeout(ANSWERS_WITHIN, echo).await, Ok(Some(_)))
    }
}

async fn options(settings: &Nats, server: &ServerAddr) -> Result<ConnectOptions> {
    let mut options = ConnectOptions::new()
        .name("tidegate")
        .event_callback(|event| async move {
            match event {
                Event::Disconnected => tracing::error!(
                    "the connection to NATS is lost; nothing is changed until it is back"
                ),
                Event::SlowConsumer(_) => tracing::warn!(
                    "messages came faster than they were handled, and some were dropped"
                ),
                _ => {}
            }
        })
        .ping_interval(Duration::from_secs(2))
        .reconnect_delay_callback(|attempts| Duration::from_millis(100 * attempts.min(10) as u64));
    options = match (server.username(), server.password()) {
        (Some(user), Some(password)) => options.user_and_password(user.into(), password.into()),
        (Some(token), None) => options.token(token.into()),
        _ => options,
    };
    if let Some(token) = Secret::or_file(&settings.token, &settings.token_file)? {
        options = options.token(token.expose().into());
    }
    match (&settings.username, Secret::or_file(&settings.password, &settings.password_file)?) {
        (Some(user), Some(password)) => {
            options = options.user_and_password(user.clone(), password.expose().into())
        }
        (None, None) => {}
        _ => bail!("in [nats], a username and a password go together"),
    }
    if let Some(path) = &settings.credentials_file {
        options = options
            .credentials_file(path)
            .await
            .with_context(|| format!("cannot use {}", path.display()))?;
    }
    for path in [&settings.ca_file, &settings.cert_file, &settings.key_file].into_iter().flatten() {
        std::fs::File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        // Whoever names a certificate must never be talked down to plain text.
        options = options.require_tls(true);
    }
    if let Some(path) = &settings.ca_file {
        options = options.add_root_certificates(path.clone());
    }
    match (&settings.cert_file, &settings.key_file) {
        (Some(certificate), Some(key)) => {
            Ok(options.add_client_certificate(certificate.clone(), key.clone()))
        }
        (None, None) => Ok(options),
        _ => bail!("in [nats], cert_file and key_file go together"),
    }
}
