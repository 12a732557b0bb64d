//! Requests to the REST API.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::ensure;
use config::{Cluster, Secret};
use proto_schemas::printable;
use reqwest::redirect::Policy;
use reqwest::{ClientBuilder, Method, RequestBuilder, StatusCode};
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::connections::{Connections, Lease};
use crate::error::without_query;
use crate::{Error, body, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);
const SLOW_AFTER: Duration = Duration::from_secs(1);
const MOST_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    /// Whether its latest request was slow, or timed out.
    is_slow: Arc<AtomicBool>,
}

struct Shared {
    cluster: Cluster,
    tls: rustls::ClientConfig,
    connections: Connections,
}

impl Client {
    pub fn new(cluster: &Cluster) -> anyhow::Result<Self> {
        let has_password = cluster.password.is_some() || cluster.password_file.is_some();
        ensure!(cluster.username.is_some() || !has_password, "a password needs a username");
        secrets(cluster)?;
        let (tls, connections) = (tls::config(cluster)?, Connections::new());
        let shared = Arc::new(Shared { cluster: cluster.clone(), tls, connections });
        Ok(Self { shared, is_slow: Arc::default() })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.shared.cluster
    }

    /// A client of the same cluster, which is judged slow or prompt by its own requests.
    pub(crate) fn for_one_job(&self) -> Self {
        Self { shared: self.shared.clone(), is_slow: Arc::new(self.is_slow().into()) }
    }

    pub(crate) fn is_slow(&self) -> bool {
        self.is_slow.load(Ordering::Relaxed)
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        let mut lease = self.lease().await?;
        let http = match lease.idle.take() {
            Some(http) => http,
            None => self.build(reqwest::Client::builder().pool_max_idle_per_host(1))?,
        };
        let (reply, was_redirected) =
            self.send(self.request(&http, Method::GET, path)?, path).await;
        // After a redirect the client may hold a second connection, which no lease covers.
        if !was_redirected {
            lease.give_back(http);
        }
        reply
    }

    /// Any redirect but 307 and 308 would turn the write into a read, whose success means nothing.
    pub(crate) async fn write(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(), Error> {
        let redirects = Policy::custom(|attempt| match attempt.status() {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => {
                Policy::limited(MOST_REDIRECTS).redirect(attempt)
            }
            _ => attempt.stop(),
        });
        let _lease = self.lease().await?;
        let http = self.build(reqwest::Client::builder().redirect(redirects))?;
        self.send::<IgnoredAny>(self.request(&http, method, path)?.json(body), path)
            .await
            .0
            .map(drop)
    }

    async fn lease(&self) -> Result<Lease<'_>, Error> {
        let lease = tokio::time::timeout(TIMEOUT, self.shared.connections.lease(self.is_slow()));
        lease.await.map_err(|_| {
            self.unreachable("every connection that `ulimit -n` allows is in use".into())
        })
    }

    fn build(&self, builder: ClientBuilder) -> Result<reqwest::Client, Error> {
        let builder = builder.connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT);
        builder
            .tls_backend_preconfigured(self.shared.tls.clone())
            .build()
            .map_err(|it| self.failed(it))
    }

    fn request(
        &self,
        http: &reqwest::Client,
        method: Method,
        path: &str,
    ) -> Result<RequestBuilder, Error> {
        let cluster = self.cluster();
        let request = http.request(method, format!("{}{path}", cluster.flink.url));
        let (token, password) =
            secrets(cluster).map_err(|error| Error::Unusable(format!("{error:#}")))?;
        Ok(match (token, &cluster.username, &cluster.flink.login) {
            (Some(token), ..) => request.bearer_auth(token.expose()),
            (None, Some(user), _) => {
                request.basic_auth(user, password.as_ref().map(Secret::expose))
            }
            (None, None, Some((user, password))) => {
                request.basic_auth(user, Some(password.expose()))
            }
            (None, None, None) => request,
        })
    }

    /// Also tells whether the reply came from another server.
    async fn send<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        path: &str,
    ) -> (Result<T, Error>, bool) {
        let (base, began) = (&self.cluster().flink.url, Instant::now());
        let url = || format!("{base}{}", without_query(path));
        let mut was_redirected = false;
        let exchange = async {
            let mut response = request.send().await.map_err(|it| self.failed(it))?;
            was_redirected = response.url().authority() != base.authority();
            let body = body::read(&mut response).await.map_err(|it| self.failed(it))?;
            let malformed = |cause| Error::Malformed { url: url(), cause };
            let body = body.ok_or_else(|| malformed("the reply is over 64 MiB".into()))?;
            if !response.status().is_success() {
                return Err(Error::of_reply(
                    url(),
                    response.status(),
                    response.headers(),
                    &body.bytes,
                ));
            }
            parse(&body.bytes).map_err(malformed)
        };
        let reply = exchange.await;
        self.is_slow.store(began.elapsed() > SLOW_AFTER, Ordering::Relaxed);
        (reply, was_redirected)
    }

    fn failed(&self, error: reqwest::Error) -> Error {
        self.unreachable(anyhow::Error::from(error.without_url()).root_cause().to_string())
    }

    fn unreachable(&self, cause: String) -> Error {
        Error::Unreachable { url: self.cluster().flink.url.to_string(), cause }
    }
}

/// The token and the password. Their files are read each time, so that they can be rotated.
fn secrets(cluster: &Cluster) -> anyhow::Result<(Option<Secret>, Option<Secret>)> {
    let token = Secret::or_file(&cluster.token, &cluster.token_file)?;
    Ok((token, Secret::or_file(&cluster.password, &cluster.password_file)?))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    // Tracking the path slows parsing down, so it is done only to name a fault.
    let tracked =
        |_| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
    serde_json::from_slice(body).or_else(tracked).map_err(|error| {
        let cause = if error.inner().is_data() {
            error.to_string()
        } else {
            format!("not JSON ({})", error.inner())
        };
        printable(&cause, 200)
    })
}
