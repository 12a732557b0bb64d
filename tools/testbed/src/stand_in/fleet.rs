//! Many stand-in clusters, each under a path of its own, of which some are slow or hang.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, Uri};
use tokio::task::JoinSet;

use super::{Cluster, Size, as_json, id, serve};

/// How a cluster answers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    Prompt,
    Slow(Duration),
    Hangs,
    /// The requests about this many of its first jobs hang.
    JobsHang(usize),
}

type Clusters = Mutex<BTreeMap<usize, (Cluster, Manner)>>;

pub struct StandInFleet {
    url: String,
    clusters: Arc<Clusters>,
    _server: JoinSet<std::io::Result<()>>,
}

impl StandInFleet {
    pub async fn start() -> Result<Self> {
        let clusters = Arc::<Clusters>::default();
        let shared = clusters.clone();
        let handle = async move |method: Method, uri: Uri, body: Bytes| {
            as_json(answer(&shared, &method, &uri, &body).await)
        };
        let (url, server) = serve(Router::new().fallback(handle)).await?;
        Ok(Self { url, clusters, _server: server })
    }

    /// It is named `cluster-NUMBER`. If it is `churning`, its loads change as [`super::StandIn::churn`] has it.
    pub fn add(&self, number: usize, size: Size, manner: Manner, churning: bool) {
        let cluster = Cluster { churning, ..Cluster::new(size, number as u64) };
        lock(&self.clusters).insert(number, (cluster, manner));
    }

    pub fn remove(&self, number: usize) {
        lock(&self.clusters).remove(&number);
    }

    /// The part of a settings file that names the clusters.
    pub fn settings(&self) -> String {
        let section =
            |number| format!("[clusters.cluster-{number}]\nflink = '{}/{number}'\n", self.url);
        lock(&self.clusters).keys().map(section).collect()
    }
}

async fn answer(clusters: &Clusters, method: &Method, uri: &Uri, body: &[u8]) -> Option<String> {
    let (number, path) = uri.path()[1..].split_at(uri.path()[1..].find('/')?);
    let number = number.parse().ok()?;
    let manner = lock(clusters).get(&number)?.1;
    match manner {
        Manner::Slow(delay) => tokio::time::sleep(delay).await,
        Manner::Hangs => std::future::pending().await,
        Manner::JobsHang(count)
            if (0..count).any(|job| path.starts_with(&format!("/jobs/{}", id(job)))) =>
        {
            std::future::pending().await
        }
        Manner::Prompt | Manner::JobsHang(_) => {}
    }
    lock(clusters).get_mut(&number)?.0.answer(method, path, uri.query(), body)
}

fn lock(clusters: &Clusters) -> MutexGuard<'_, BTreeMap<usize, (Cluster, Manner)>> {
    clusters.lock().unwrap_or_else(PoisonError::into_inner)
}
