//! A reverse proxy in front of Flink, under a path prefix. It records requests, can demand a
//! login and mutual TLS, and can fail.

use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

const PREFIX: &str = "/behind/a-proxy";

#[derive(Default)]
pub struct State {
    pub requests: Vec<(Method, String)>,
    /// The `Authorization` header to demand.
    pub login: Option<&'static str>,
    pub down: bool,
    /// Replies to paths that contain this are cut short.
    pub garbled: Option<String>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub async fn start(upstream: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let proxy = Self {
            url: format!("http://{}{PREFIX}", listener.local_addr()?),
            state: Arc::default(),
        };
        let (state, upstream) = (proxy.state.clone(), upstream.to_owned());
        let http = reqwest::Client::builder().no_proxy().build()?;
        let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let path = uri.to_string();
            let garbled = {
                let mut state = state.lock().unwrap();
                state.requests.push((method.clone(), path.clone()));
                let login = headers.get("authorization").and_then(|it| it.to_str().ok());
                if state.down || state.login.is_some_and(|wanted| Some(wanted) != login) {
                    return (
                        if state.down { StatusCode::BAD_GATEWAY } else { StatusCode::UNAUTHORIZED },
                        Bytes::new(),
                    );
                }
                state.garbled.as_ref().is_some_and(|part| path.contains(part))
            };
            let Some(path) = path.strip_prefix(PREFIX) else {
                return (StatusCode::OK, "<html>Welcome</html>".into());
            };
            let Ok(reply) =
                http.request(method, format!("{upstream}{path}")).body(body).send().await
            else {
                return (StatusCode::BAD_GATEWAY, Bytes::new());
            };
            let (status, body) = (reply.status(), reply.bytes().await.unwrap_or_default());
            (status, if garbled { body.slice(..body.len() / 2) } else { body })
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(forward)).into_future());
        Ok(proxy)
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        action(&mut self.state.lock().unwrap())
    }

    pub fn writes(&self) -> Vec<(Method, String)> {
        self.with(|state| {
            assert!(!state.requests.is_empty(), "nothing went through the proxy");
            state.requests.iter().filter(|(method, _)| method != Method::GET).cloned().collect()
        })
    }

    /// The proxy's URL over mutual TLS. Writes `ca.pem`, `client.pem` and `client.key` to `folder`.
    pub async fn over_mutual_tls(&self, folder: &Path) -> Result<String> {
        let (mut authority, key) = (CertificateParams::default(), KeyPair::generate()?);
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let root = authority.self_signed(&key)?;
        let issuer = Issuer::new(authority, key);
        let issue = || {
            let (mut params, key) =
                (CertificateParams::new(["127.0.0.1".to_owned()])?, KeyPair::generate()?);
            params.distinguished_name.push(rcgen::DnType::CommonName, "leaf");
            anyhow::Ok((params.signed_by(&key, &issuer)?, key))
        };
        let ((server, server_key), (client, client_key)) = (issue()?, issue()?);
        for (name, text) in [
            ("ca.pem", root.pem()),
            ("client.pem", client.pem()),
            ("client.key", client_key.serialize_pem()),
        ] {
            std::fs::write(folder.join(name), text)?;
        }
        let mut roots = RootCertStore::empty();
        roots.add(root.der().clone())?;
        let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?,
            )
            .with_single_cert(vec![server.der().clone()], server_key.into())?;
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await?);
        let url = format!("https://{}{PREFIX}", listener.local_addr()?);
        let plain = self.url.trim_start_matches("http://").trim_end_matches(PREFIX).to_owned();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (handshake, plain) = (acceptor.accept(socket), plain.clone());
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(
                        &mut handshake.await?,
                        &mut tokio::net::TcpStream::connect(plain).await?,
                    )
                    .await
                });
            }
        });
        Ok(url)
    }
}
