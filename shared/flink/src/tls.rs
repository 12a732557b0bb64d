//! A cluster's TLS settings. They are built once and shared by its connections.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, bail, ensure};
use config::Cluster;
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

/// Enough for the one server of a cluster.
const SESSIONS: usize = 16;

static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
/// Each copy of the system's roots would take most of a megabyte.
static SYSTEM_ROOTS: LazyLock<Result<Arc<Verifier>, rustls::Error>> =
    LazyLock::new(|| Verifier::new(CRYPTO.clone()).map(Arc::new));

pub fn config(cluster: &Cluster) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()?;
    let mut roots = RootCertStore::empty();
    let builder = match &cluster.ca_file {
        Some(path) => {
            roots.add_parsable_certificates(certificates(path)?);
            builder.with_root_certificates(roots)
        }
        // Spares loading the system's roots, which a small image may not have.
        None if cluster.flink.url.scheme() == "http" => builder.with_root_certificates(roots),
        None => builder.dangerous().with_custom_certificate_verifier(SYSTEM_ROOTS.clone()?),
    };
    let mut config = match (&cluster.cert_file, &cluster.key_file) {
        (Some(certificate), Some(key)) => {
            let key = PrivateKeyDer::from_pem_slice(&read(key)?)
                .with_context(|| format!("{} holds no PEM key", key.display()))?;
            builder.with_client_auth_cert(certificates(certificate)?, key)?
        }
        (None, None) => builder.with_no_client_auth(),
        _ => bail!("cert_file and key_file go together"),
    };
    config.resumption = Resumption::in_memory_sessions(SESSIONS);
    Ok(config)
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all = Vec::from_iter(CertificateDer::pem_slice_iter(&read(path)?).flatten());
    ensure!(!all.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(all)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}
