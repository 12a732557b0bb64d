//! Following one job from poll to poll.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use proto_schemas::{Gap, Job, Listing, Metrics, Obstacle, Run, Seconds, Time, Window, printable};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::enables_autoscaler;
use crate::counters::{self, Counters, Reading};
use crate::replies::{
    CheckpointConfig, Checkpoints, Exceptions, JobDetails, Requirements, VertexDetails, between,
};
use crate::sources::SourceMetrics;
use crate::{Client, Error, Settings, graph};

const CRASH_LOOP_FAILURES: usize = 3;
const CRASH_LOOP_SPAN: Seconds = Seconds(300.0);
const RELIST_SOURCES_AFTER: Seconds = Seconds(60.0);
/// A connector may register its backlog metric only once it has fetched something.
const SOURCES_SETTLE_IN: Seconds = Seconds(30.0);
const VERTICES_AT_ONCE: usize = 4;

pub struct JobWatch {
    client: Client,
    run_id: String,
    /// What is fixed for a submission, with its time.
    fixed: Option<(Time, Vec<Obstacle>)>,
    sources: HashMap<usize, SourceMetrics>,
    sources_listed: Time,
    /// Flink's timestamps of the latest failures.
    failures: Vec<i64>,
    previous: Option<Previous>,
    /// The most slots that the job has lately used, and when it last did.
    widest: (u32, Time),
}

struct Previous {
    incarnation: u32,
    at: Time,
    reading: Reading,
}

impl JobWatch {
    pub fn new(client: Client, run_id: String) -> Self {
        Self {
            client,
            run_id,
            fixed: None,
            sources: HashMap::new(),
            sources_listed: Time::default(),
            failures: Vec::new(),
            previous: None,
            widest: (0, Time::default()),
        }
    }

    /// The job now, and its rates since the last call. A failure becomes a gap that names it.
    pub async fn observe(&mut self, listing: &Listing, settings: &Settings) -> (Job, Metrics) {
        let mut wait = Duration::from_millis(50);
        loop {
            let mut job = Job {
                run: Run { id: self.run_id.clone(), ..Run::default() },
                cooldown: settings.reported.cooldown.value,
                obstacles: Vec::from_iter(listing.namesake.then_some(Obstacle::Namesake)),
                ..Job::default()
            };
            let gap = match self.read(&mut job, settings).await {
                Ok(Ok(window)) => return (job, Metrics::Measured(window)),
                // A refresh may still be on its way from the TaskManagers.
                Ok(Err(Gap::Stale)) if wait < Duration::from_millis(500) => {
                    tokio::time::sleep(wait).await;
                    wait *= 2;
                    continue;
                }
                Ok(Err(gap)) => gap,
                Err(error) => Gap::Unreadable { error: error.to_string() },
            };
            if !matches!(gap, Gap::FirstReading | Gap::Stale) {
                self.previous = None;
            }
            return (job, Metrics::Missing(gap));
        }
    }

    async fn read(
        &mut self,
        job: &mut Job,
        settings: &Settings,
    ) -> Result<Result<Window, Gap>, Error> {
        let path = format!("jobs/{}", self.run_id);
        let details: JobDetails = self.client.get(&path).await?;
        job.run.submitted = Time::from_millis(details.start_time);
        if details.job_type.as_deref() == Some("BATCH") {
            return Ok(Err(Gap::Batch));
        }
        if !details.is_steady() {
            if matches!(details.state.as_str(), "RUNNING" | "RESTARTING" | "CREATED") {
                self.read_failures(&path).await?;
            }
            let state = if details.state == "RUNNING" { "starting" } else { &details.state };
            let state = printable(&state.to_lowercase(), 40);
            return Ok(Err(self.crash_loop(job, details.now).unwrap_or(Gap::NotRunning { state })));
        }
        (job.operators, job.edges) = graph::read(&details)?;
        let (vertices, checkpoints) = futures::try_join!(
            self.read_vertices(job, &path),
            self.client.checkpoints(&self.run_id)
        )?;
        let obstacles = self.fixed_obstacles(job.run.submitted, &path, settings).await?;
        job.obstacles.extend(obstacles);
        describe_run(job, &details, &vertices, checkpoints.as_ref());
        if job.checkpoint.is_none() {
            let on = checkpoints.is_some() && self.takes_checkpoints(&path).await?;
            job.obstacles.push(if on {
                Obstacle::NoCheckpointYet
            } else {
                Obstacle::CheckpointsOff
            });
        }
        self.count_idle_slots(job, settings);
        if self.previous.as_ref().is_none_or(|it| it.incarnation != job.run.incarnation) {
            self.previous = None;
            self.read_failures(&path).await?;
        }
        if let Some(gap) = self.crash_loop(job, details.now) {
            return Ok(Err(gap));
        }
        if checkpoints.is_some_and(|it| it.in_progress(true)) {
            return Ok(Err(Gap::Savepoint));
        }
        let mut reading = Reading::new();
        for (operator, vertex) in job.operators.iter().zip(&vertices) {
            match vertex.subtasks.iter().map(Counters::of).collect::<Option<Vec<_>>>() {
                Some(all) if all.len() == operator.parallelism as usize => reading.push(all),
                _ => return Ok(Err(Gap::Incomplete { operator: operator.name.clone() })),
            }
        }
        if !self.read_sources(job, &path, &mut reading).await? {
            return Ok(Err(Gap::Stale));
        }
        Ok(self.advance(job, reading))
    }

    fn advance(&mut self, job: &Job, reading: Reading) -> Result<Window, Gap> {
        let at = Time::now();
        let window = match &self.previous {
            Some(previous) => counters::window(job, &previous.reading, &reading, at - previous.at),
            None => Err(Gap::FirstReading),
        };
        if window != Err(Gap::Stale) {
            self.previous = Some(Previous { incarnation: job.run.incarnation, at, reading });
        }
        window
    }

    async fn read_vertices(&self, job: &Job, path: &str) -> Result<Vec<VertexDetails>, Error> {
        let paths: Vec<_> =
            job.operators.iter().map(|it| format!("{path}/vertices/{}", it.id)).collect();
        let read = |path: String| async move { self.client.get(&path).await };
        futures::stream::iter(paths).map(read).buffered(VERTICES_AT_ONCE).try_collect().await
    }

    /// `false` if the sources' counters are not from the same refresh as the rest.
    async fn read_sources(
        &mut self,
        job: &mut Job,
        path: &str,
        reading: &mut Reading,
    ) -> Result<bool, Error> {
        let now = Time::now();
        if self.previous.is_none() || now - self.sources_listed > RELIST_SOURCES_AFTER {
            self.sources.clear();
            self.sources_listed = now;
        } else if job.run.up_for < SOURCES_SETTLE_IN {
            self.sources.retain(|_, metrics| metrics.has_backlog);
        }
        for (operator, instances) in reading.iter_mut().enumerate() {
            if !job.is_source(operator) {
                continue;
            }
            let path = format!("{path}/vertices/{}", job.operators[operator].id);
            let metrics = match self.sources.remove(&operator) {
                Some(metrics) => metrics,
                None => SourceMetrics::list(&self.client, &path).await?,
            };
            let metrics = self.sources.entry(operator).or_insert(metrics);
            if !metrics.fill(&self.client, &path, instances).await? {
                return Ok(false);
            }
            job.operators[operator].partitions = metrics.partitions;
        }
        Ok(true)
    }

    async fn fixed_obstacles(
        &mut self,
        submitted: Time,
        path: &str,
        settings: &Settings,
    ) -> Result<Vec<Obstacle>, Error> {
        if let Some((_, obstacles)) = self.fixed.as_ref().filter(|(at, _)| *at == submitted) {
            return Ok(obstacles.clone());
        }
        let mut obstacles = Vec::from_iter(settings.reactive.then_some(Obstacle::ReactiveMode));
        // Nothing else in the API tells which scheduler a job has.
        match self.client.get::<Requirements>(&format!("{path}/resource-requirements")).await {
            Err(Error::Status { detail, .. })
                if detail.contains("UnsupportedOperationException") =>
            {
                obstacles.push(Obstacle::DefaultScheduler);
            }
            other => drop(other?),
        }
        let config: serde_json::Value = self.client.get(&format!("{path}/config")).await?;
        let mut parameters =
            config["execution-config"]["user-config"].as_object().into_iter().flatten();
        if settings.autoscaler
            || parameters
                .any(|(key, value)| enables_autoscaler(key, value.as_str().unwrap_or_default()))
        {
            obstacles.push(Obstacle::OtherAutoscaler);
        }
        self.fixed = Some((submitted, obstacles.clone()));
        Ok(obstacles)
    }

    /// Flink 2 shows a job without checkpoints as one with an endless interval.
    async fn takes_checkpoints(&self, path: &str) -> Result<bool, Error> {
        let config: CheckpointConfig =
            self.client.get(&format!("{path}/checkpoints/config")).await?;
        Ok(config.interval < i64::MAX)
    }

    async fn read_failures(&mut self, path: &str) -> Result<(), Error> {
        let exceptions: Exceptions =
            self.client.get(&format!("{path}/exceptions?maxExceptions=5")).await?;
        self.failures =
            exceptions.exception_history.entries.iter().map(|it| it.timestamp).collect();
        Ok(())
    }

    fn crash_loop(&self, job: &mut Job, now: i64) -> Option<Gap> {
        job.run.failures_ago = self.failures.iter().map(|at| between(*at, now)).collect();
        let recent = job.run.failures_ago.iter().filter(|ago| **ago < CRASH_LOOP_SPAN).count();
        (recent >= CRASH_LOOP_FAILURES).then_some(Gap::CrashLoop { failures: recent as u32 })
    }

    /// For a while after a scale-down, Flink counts the job's spare slots as in use.
    fn count_idle_slots(&mut self, job: &mut Job, settings: &Settings) {
        let (now, (slots, at)) = (Time::now(), self.widest);
        if job.slots() >= slots || now - at > settings.slot_idle_timeout {
            self.widest = (job.slots(), now);
        }
        job.idle_slots = self.widest.0 - job.slots();
    }
}

fn describe_run(
    job: &mut Job,
    details: &JobDetails,
    vertices: &[VertexDetails],
    checkpoints: Option<&Checkpoints>,
) {
    let subtasks =
        || vertices.iter().flat_map(|vertex| vertex.subtasks.iter().map(|it| (vertex.now, it)));
    let attempts: u64 = subtasks().map(|(_, it)| u64::from(it.attempt)).sum();
    let began = details.timestamps.get("RUNNING");
    job.run.incarnation = xxh3_64(format!("{began:?}/{attempts}").as_bytes()) as u32;
    let running = || subtasks().filter(|(_, it)| it.status == "RUNNING");
    let starts = running().map(|(_, it)| between(it.status_duration.running, it.duration));
    job.run.start_took = starts.reduce(Seconds::max);
    let up_since = running()
        .map(|(now, it)| now.saturating_sub(it.status_duration.running))
        .max()
        .unwrap_or(details.now);
    job.run.up_for = between(up_since, details.now);
    job.run.downtime =
        checkpoints.and_then(Checkpoints::restored_from).map(|at| between(at, up_since));
    job.checkpoint = checkpoints.and_then(|it| it.completed(details.now));
}
