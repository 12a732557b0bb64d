//! Connecting, and the two things that Tidegate writes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use config::{Kafka, Sasl, Secret};
use engine::WriteError;
use krafka::admin::{AdminClient, ConfigOp, ConfigResource, TopicPartitionReplica};
use krafka::auth::{AuthConfig, TlsConfig};
use krafka::error::KrafkaError;
use proto_schemas::{Partition, printable};
use tokio::sync::Mutex;

pub const THROTTLE: &str = "replica.alter.log.dirs.io.max.bytes.per.second";
const TIMEOUT: Duration = Duration::from_secs(10);

/// It connects at first use, and again after a failure, so that rotated secrets are picked up.
#[derive(Clone)]
pub struct Client {
    pub settings: Arc<Kafka>,
    admin: Arc<Mutex<Option<Arc<AdminClient>>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// `None` removes the broker's own value.
    Throttle(Option<u64>),
    /// Naming the directory that the replica is in cancels its copy.
    Move { partition: Partition, to: String },
}

impl Client {
    /// Fails on settings that could never connect.
    pub fn new(settings: &Kafka) -> Result<Self> {
        security(settings)?;
        Ok(Self { settings: Arc::new(settings.clone()), admin: Arc::default() })
    }

    pub(crate) async fn with_admin<T, F: Future<Output = Result<T, KrafkaError>>>(
        &self,
        action: impl FnOnce(Arc<AdminClient>) -> F,
    ) -> Result<T> {
        let result = action(self.connected().await?).await;
        if result.is_err() {
            *self.admin.lock().await = None;
        }
        result.map_err(|error| anyhow!(describe(&error)))
    }

    async fn connected(&self) -> Result<Arc<AdminClient>> {
        let mut admin = self.admin.lock().await;
        if let Some(admin) = &*admin {
            return Ok(admin.clone());
        }
        let builder = krafka::Kafka::builder(&self.settings.brokers)
            .client_id("tidegate")
            .security(security(&self.settings)?)
            .allow_auto_create_topics(false)
            .connect_timeout(TIMEOUT / 2)
            .request_timeout(TIMEOUT);
        let kafka = builder.connect().await.map_err(|error| {
            anyhow!(
                "cannot connect to {} ({}); check the address, `tls`, `sasl` and the login",
                self.settings.brokers,
                describe(&error)
            )
        })?;
        Ok(admin.insert(Arc::new(kafka.admin().default_api_timeout(TIMEOUT))).clone())
    }

    pub async fn write(&self, broker: i32, write: &Write) -> Result<(), WriteError> {
        let send = |admin: Arc<AdminClient>| async move {
            match write {
                Write::Throttle(limit) => {
                    let edit = limit.map_or(ConfigOp::delete(THROTTLE), |limit| {
                        ConfigOp::set(THROTTLE, limit.to_string())
                    });
                    let edits = [(ConfigResource::broker(broker), vec![edit])];
                    admin.incremental_alter_configs(edits, Default::default()).await.map(only)
                }
                Write::Move { partition: Partition { topic, number }, to } => {
                    let moves =
                        [(TopicPartitionReplica::new(&**topic, *number, broker), to.clone())];
                    admin.alter_replica_log_dirs(moves, Default::default()).await.map(only)
                }
            }
        };
        match self.with_admin(send).await {
            Ok(Ok(())) => Ok(()),
            Ok(Err(error @ KrafkaError::Broker { .. })) if !error.is_retriable() => {
                Err(WriteError::Refused(describe(&error)))
            }
            Ok(Err(error)) => Err(WriteError::failed(describe(&error))),
            Err(error) => Err(WriteError::failed(error.to_string())),
        }
    }
}

/// The answer to a request about one thing.
pub(crate) fn only<K, T>(answers: HashMap<K, Result<T, KrafkaError>>) -> Result<T, KrafkaError> {
    answers.into_values().next().unwrap_or_else(|| Err(KrafkaError::timeout("the request")))
}

pub(crate) fn describe(error: &KrafkaError) -> String {
    printable(&error.to_string(), 300)
}

fn security(settings: &Kafka) -> Result<AuthConfig> {
    let read = |path: &std::path::PathBuf| {
        std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    let mut tls = match &settings.ca_file {
        Some(path) => TlsConfig::new().with_ca_cert_pem(read(path)?),
        None => TlsConfig::new().with_native_roots(),
    };
    match (&settings.cert_file, &settings.key_file) {
        (Some(certificate), Some(key)) => {
            tls = tls.with_client_cert_pem(read(certificate)?, read(key)?)
        }
        (None, None) => {}
        _ => bail!("`cert_file` and `key_file` go together"),
    }
    let password = Secret::or_file(&settings.password, &settings.password_file)?;
    let login = match (settings.sasl, &settings.username, password.as_ref().map(Secret::expose)) {
        (None, None, None) => AuthConfig::plaintext(),
        (Some(Sasl::Plain), Some(user), Some(it)) => AuthConfig::sasl_plain(user, it),
        (Some(Sasl::ScramSha256), Some(user), Some(it)) => AuthConfig::sasl_scram_sha256(user, it),
        (Some(Sasl::ScramSha512), Some(user), Some(it)) => AuthConfig::sasl_scram_sha512(user, it),
        _ => bail!("`sasl`, `username` and `password` or `password_file` go together"),
    };
    let encrypted = settings.tls || settings.ca_file.is_some() || settings.cert_file.is_some();
    Ok(if encrypted { login.with_tls(tls) } else { login })
}
