//! A stand-in for Flink's REST API, for fleets that no Flink here could run. Its replies have every
//! field of Flink 2.2's, and its metrics refresh as a stock cluster's do.

mod cluster_replies;
mod fleet;
mod job;
mod job_replies;
mod layout;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
pub use fleet::{Manner, StandInFleet};
pub use job::Job;
pub use layout::{Size, id};
use proto_schemas::Time;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use tokio::task::JoinSet;

const REFRESH_MILLIS: i64 = 10_000;
/// The share of the jobs whose load changes in a minute.
const CHURN: f64 = 0.05;
const LOADS: [f64; 3] = [0.5, 1.0, 1.6];

pub struct StandIn {
    pub url: String,
    cluster: Arc<Mutex<Cluster>>,
    _server: JoinSet<std::io::Result<()>>,
}

impl StandIn {
    pub async fn start(size: Size) -> Result<Self> {
        let cluster = Arc::new(Mutex::new(Cluster::new(size, 1)));
        let shared = cluster.clone();
        let answer = async move |method: Method, uri: Uri, body: Bytes| {
            let mut cluster = shared.lock().unwrap_or_else(PoisonError::into_inner);
            as_json(cluster.answer(&method, uri.path(), uri.query(), &body))
        };
        let (url, server) = serve(Router::new().fallback(answer)).await?;
        Ok(Self { url, cluster, _server: server })
    }

    /// From now on, the load changes on 5% of the jobs each minute.
    pub fn churn(&self) {
        self.cluster.lock().unwrap_or_else(PoisonError::into_inner).churning = true;
    }

    /// Sets every job's load, as a multiple of its first.
    pub fn load(&self, load: f64) {
        let mut cluster = self.cluster.lock().unwrap_or_else(PoisonError::into_inner);
        cluster.jobs.iter_mut().for_each(|job| job.load = load);
    }
}

async fn serve(routes: Router) -> Result<(String, JoinSet<std::io::Result<()>>)> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let (url, mut server) = (format!("http://{}", listener.local_addr()?), JoinSet::new());
    server.spawn(axum::serve(listener, routes).into_future());
    Ok((url, server))
}

fn as_json(reply: Option<String>) -> Response {
    let reply = reply.map(|text| ([(header::CONTENT_TYPE, "application/json")], text));
    reply.ok_or(StatusCode::NOT_FOUND).into_response()
}

struct Cluster {
    size: Size,
    jobs: Vec<Job>,
    refreshed: i64,
    /// How many changes of load are due.
    churn: f64,
    churning: bool,
    random: StdRng,
}

/// Gives the job another of the loads.
pub fn change_load(job: &mut Job, random: &mut impl Rng) {
    let others = Vec::from_iter(LOADS.into_iter().filter(|load| *load != job.load));
    job.load = others.choose(random).copied().unwrap_or(job.load);
}

impl Cluster {
    fn new(size: Size, seed: u64) -> Self {
        let (now, mut random) = (Time::now().millis(), StdRng::seed_from_u64(seed));
        let jobs = (0..size.jobs).map(|number| Job::new(number, size.operators, size.width, now));
        // So that small clusters do not all change their loads in the same minute.
        let churn = random.random();
        Self { size, jobs: jobs.collect(), refreshed: 0, churn, churning: false, random }
    }

    fn answer(
        &mut self,
        method: &Method,
        path: &str,
        query: Option<&str>,
        body: &[u8],
    ) -> Option<String> {
        let now = Time::now().millis();
        if now - self.refreshed > REFRESH_MILLIS {
            self.refresh(now);
        }
        let path = Vec::from_iter(path.split('/').skip(1));
        let ["jobs", id, rest @ ..] = &path[..] else { return self.about(&path, now) };
        let Ok(number) = usize::from_str_radix(id.get(..8)?, 16) else {
            return self.about(&path, now);
        };
        let job = self.jobs.get_mut(number)?;
        match (method.as_str(), rest) {
            ("PUT", ["resource-requirements"]) => {
                let bounds: BTreeMap<String, Value> = serde_json::from_slice(body).ok()?;
                let upper = |it: &Value| it["parallelism"]["upperBound"].as_u64()?.try_into().ok();
                job.requested = bounds.values().map(upper).collect::<Option<_>>()?;
            }
            ("POST", ["checkpoints"]) => job.checkpoint(now, &mut self.random),
            _ => {
                return job_replies::about(job, self.size, rest, query.unwrap_or_default(), now);
            }
        }
        Some("{}".into())
    }

    /// Each change of load falls at a moment of its own since the last refresh.
    fn refresh(&mut self, now: i64) {
        self.churn +=
            f64::from(self.churning) * CHURN * self.jobs.len() as f64 * REFRESH_MILLIS as f64
                / 60_000.0;
        while self.churn >= 1.0 {
            self.churn -= 1.0;
            let job = self.random.random_range(0..self.jobs.len());
            let job = &mut self.jobs[job];
            job.advance(self.random.random_range(job.reached()..=now), &mut self.random);
            change_load(job, &mut self.random);
        }
        self.jobs.iter_mut().for_each(|job| job.refresh(now, &mut self.random));
        self.refreshed = now;
    }
}
