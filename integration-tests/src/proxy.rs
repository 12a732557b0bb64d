//! A reverse proxy in front of Flink, under a path prefix. It records requests, can demand a
//! login and mutual TLS, and can fail, delay or hold a request.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use proto_schemas::Sizes;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use crate::certificates::Certificates;

const PREFIX: &str = "/behind/a-proxy";

#[derive(Default)]
pub struct State {
    pub requests: Vec<(Method, String)>,
    /// The `Authorization` header to demand.
    pub login: Option<&'static str>,
    pub down: bool,
    /// Replies to paths that contain this are cut short.
    pub garbled: Option<String>,
    /// Another address to send requests to, as a load balancer does when it changes its mind.
    pub diverted_to: Option<String>,
    /// Added to each request, half on its way there and half on its way back.
    pub delay: Duration,
    /// Requests for paths that contain any of these are never answered.
    pub hanging: Vec<String>,
    /// The answer that every PUT gets in place of Flink's: a status, a header and a body.
    pub put_answer: Option<(u16, [&'static str; 2], &'static str)>,
    /// When each of those PUTs came.
    pub puts_answered: Vec<Instant>,
    /// The sizes that Flink has accepted.
    pub resizes: Vec<Sizes>,
    trap: Option<(Method, Moment, oneshot::Sender<Held>)>,
}

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
}

/// Where a request is held: before it reaches Flink, or before its reply goes back.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    Before,
    After,
}

/// A request that is being held. If this is dropped, it gets no further.
pub struct Held(oneshot::Sender<()>);

impl Held {
    pub fn let_through(self) {
        let _ = self.0.send(());
    }
}

type Reply = (StatusCode, Bytes);
const BAD_GATEWAY: Reply = (StatusCode::BAD_GATEWAY, Bytes::new());

#[derive(Clone)]
struct Forwarder {
    state: Arc<Mutex<State>>,
    upstream: String,
    http: reqwest::Client,
}

impl Forwarder {
    async fn forward(
        self,
        method: Method,
        path: String,
        headers: HeaderMap,
        body: Bytes,
    ) -> Option<Reply> {
        let garbled = {
            let mut state = self.state.lock().unwrap();
            state.requests.push((method.clone(), path.clone()));
            let login = headers.get("authorization").and_then(|it| it.to_str().ok());
            if state.down || state.login.is_some_and(|wanted| Some(wanted) != login) {
                return (!state.down).then_some((StatusCode::UNAUTHORIZED, Bytes::new()));
            }
            state.garbled.as_ref().is_some_and(|part| path.contains(part))
        };
        let Some(path) = path.strip_prefix(PREFIX) else {
            return Some((StatusCode::OK, "<html>Welcome</html>".into()));
        };
        if self.state.lock().unwrap().hanging.iter().any(|part| path.contains(part)) {
            return std::future::pending().await;
        }
        self.pass(&method, Moment::Before).await?;
        let upstream =
            self.state.lock().unwrap().diverted_to.clone().unwrap_or(self.upstream.clone());
        let request = self.http.request(method.clone(), format!("{upstream}{path}"));
        let reply = request.body(body.clone()).send().await.ok()?;
        if method == Method::PUT && reply.status().is_success() {
            let bounds: BTreeMap<String, serde_json::Value> = serde_json::from_slice(&body).ok()?;
            let size = |(id, it): (String, serde_json::Value)| {
                Some((id, it["parallelism"]["upperBound"].as_u64()? as u32))
            };
            self.state.lock().unwrap().resizes.push(bounds.into_iter().filter_map(size).collect());
        }
        self.pass(&method, Moment::After).await?;
        let (status, body) = (reply.status(), reply.bytes().await.ok()?);
        Some((status, if garbled { body.slice(..body.len() / 2) } else { body }))
    }

    fn own_answer(&self, method: &Method) -> Option<Response> {
        let mut state = self.state.lock().unwrap();
        let (status, [name, value], body) = state.put_answer.filter(|_| method == Method::PUT)?;
        state.puts_answered.push(Instant::now());
        Some((StatusCode::from_u16(status).ok()?, [(name, value)], body).into_response())
    }

    async fn pass(&self, method: &Method, moment: Moment) -> Option<()> {
        let delay = self.state.lock().unwrap().delay;
        tokio::time::sleep(delay / 2).await;
        let trap =
            self.state.lock().unwrap().trap.take_if(|trap| (&trap.0, trap.1) == (method, moment));
        let Some((.., catcher)) = trap else { return Some(()) };
        let (release, released) = oneshot::channel();
        let _ = catcher.send(Held(release));
        released.await.ok()
    }
}

impl Proxy {
    pub async fn start(upstream: &str) -> Result<Self> {
        Self::start_on("127.0.0.1", upstream).await
    }

    pub async fn start_on(address: &str, upstream: &str) -> Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let proxy = Self {
            url: format!("http://{}{PREFIX}", listener.local_addr()?),
            state: Arc::default(),
        };
        let forwarder = Forwarder {
            state: proxy.state.clone(),
            upstream: upstream.into(),
            http: reqwest::Client::builder().no_proxy().build()?,
        };
        // In a task of its own, so that a request goes on when its sender dies, as on a real network.
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            if let Some(answer) = forwarder.own_answer(&method) {
                return answer;
            }
            let reply =
                tokio::spawn(forwarder.forward(method, uri.to_string(), headers, body)).await;
            reply.ok().flatten().unwrap_or(BAD_GATEWAY).into_response()
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handle)).into_future());
        Ok(proxy)
    }

    /// Sets a trap for the next such request. The future gives the request once it is caught.
    pub fn intercept(&self, method: Method, moment: Moment) -> impl Future<Output = Held> + use<> {
        let (catcher, caught) = oneshot::channel();
        self.with(|state| state.trap = Some((method, moment, catcher)));
        let caught = tokio::time::timeout(Duration::from_secs(2 * crate::PATIENCE), caught);
        async { caught.await.expect("no such request came").expect("another trap took its place") }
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
        let Certificates { root, server, server_key } = Certificates::issue(folder)?;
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
