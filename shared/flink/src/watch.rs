//! Following one job from poll to poll.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use proto_schemas::{
    Gap, Job, JobBlocker, Listing, Metrics, Pin, Run, Seconds, Time, Window, printable,
};
use xxhash_rust::xxh3::xxh3_64;

use crate::counters::{self};
use crate::failures::Failures;
use crate::gauges::Gauges;
use crate::reading::{Counters, Reading};
use crate::replies::{Checkpoints, JobDetails, VertexDetails, between};
use crate::submission::Submission;
use crate::transit::Transit;
use crate::watermarks::Watermarks;
use crate::{Client, Error, Settings, SourceReading, graph};

const VERTICES_AT_ONCE: usize = 4;
/// How much older than two refreshes counters may be, for slow requests and slow starts.
const AGE_SLACK: Seconds = Seconds(5.0);
/// How far apart TaskManagers may answer one refresh.
const SKEW_SLACK: Seconds = Seconds(2.0);
/// From this time for each reply on, a reading takes long enough to set the pace.
pub const SLOW_REPLY: Seconds = Seconds(0.25);

pub struct JobWatch {
    client: Client,
    run_id: String,
    submission: Option<Submission>,
    failures: Failures,
    incarnation: Incarnation,
    /// The most slots that the job has lately used, and when it last did.
    widest: (u32, Time),
}

/// What holds only until the job next restarts.
#[derive(Default)]
struct Incarnation {
    id: Option<u32>,
    gauges: Gauges,
    watermarks: Watermarks,
    transit: Transit,
    latest: Option<Sample>,
}

struct Sample {
    /// When Flink took it.
    at: Time,
    reading: Reading,
    sources: Vec<SourceReading>,
}

impl JobWatch {
    pub fn new(client: Client, run_id: String) -> Self {
        Self {
            client: client.for_one_job(),
            run_id,
            submission: None,
            failures: Failures::default(),
            incarnation: Incarnation::default(),
            widest: (0, Time::default()),
        }
    }

    /// Whether its latest request was slow, or timed out.
    pub fn is_slow(&self) -> bool {
        self.client.is_slow()
    }

    /// When Flink took the latest counters that could be used, and the sources' part of them.
    pub fn latest_sample(&self) -> Option<(Time, &[SourceReading])> {
        self.incarnation.latest.as_ref().map(|it| (it.at, &it.sources[..]))
    }

    /// The job now, and its rates since the last call. A failure becomes a gap that names it.
    pub async fn observe(&mut self, listing: &Listing, settings: &Settings) -> (Job, Metrics) {
        let mut wait = Duration::from_millis(50);
        loop {
            let mut job = Job {
                run: Run { id: self.run_id.clone(), ..Run::default() },
                cooldown: settings.reported.cooldown.value,
                ignores_overrides: settings.release.ignores_overrides(),
                rescales_on_checkpoint: settings.release.rescales_on_checkpoint(),
                under_operator: settings.under_operator,
                blockers: Vec::from_iter(listing.namesake.then_some(JobBlocker::Namesake)),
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
                self.incarnation.latest = None;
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
        let began = Time::now();
        let details: JobDetails = self.client.get(&path).await?;
        let detailed = Time::now();
        job.run.submitted = Time::from_millis(details.start_time);
        if details.job_type.as_deref() == Some("BATCH") {
            return Ok(Err(Gap::Batch));
        }
        if !details.is_steady() {
            if matches!(details.state.as_str(), "RUNNING" | "RESTARTING" | "CREATED") {
                self.failures = Failures::read(&self.client, &path).await?;
            }
            let state = if details.state == "RUNNING" { "starting" } else { &details.state };
            let state = printable(&state.to_lowercase(), 40);
            return Ok(Err(self
                .failures
                .describe(&mut job.run, details.now)
                .unwrap_or(Gap::NotRunning { state })));
        }
        (job.operators, job.edges) = graph::read(&details)?;
        let ((vertices, answered), checkpoints) = futures::try_join!(
            self.read_vertices(job, &path),
            self.client.checkpoints(&self.run_id)
        )?;
        let reply_time = (detailed - began).min(Time::now() - detailed);
        job.slow_replies = Some(reply_time).filter(|it| *it >= SLOW_REPLY);
        describe_run(job, &details, &vertices, checkpoints.as_ref());
        let submission = match self.submission.take().filter(|it| it.at == job.run.submitted) {
            Some(known) => known,
            None => {
                Submission::read(&self.client, &path, job.run.submitted, checkpoints.is_some())
                    .await?
            }
        };
        self.submission.insert(submission).describe(job, &details, settings);
        self.count_idle_slots(job, settings);
        if self.incarnation.id != Some(job.run.incarnation) {
            self.failures = Failures::read(&self.client, &path).await?;
            self.incarnation =
                Incarnation { id: Some(job.run.incarnation), ..Incarnation::default() };
        }
        if let Some(gap) = self.failures.describe(&mut job.run, details.now) {
            return Ok(Err(gap));
        }
        if checkpoints.as_ref().is_some_and(|it| it.in_progress(true)) {
            return Ok(Err(Gap::Savepoint));
        }
        let sample = match self.sample(job, &path, &vertices, &answered, settings).await? {
            Ok(sample) => sample,
            Err(gap) => return Ok(Err(gap)),
        };
        self.guard_legacy_sources(job, &path, &sample, checkpoints.as_ref()).await?;
        let mut window = match self.advance(job, sample) {
            // Flink refreshes no faster than this, so its subtasks had only just begun to count.
            Ok(window) if window.length < settings.reported.metric_refresh.value / 2.0 => {
                return Ok(Err(Gap::FirstReading));
            }
            Ok(window) => window,
            gap => return Ok(gap),
        };
        self.incarnation.transit.describe(&self.client, &path, job, &mut window).await?;
        if reads_records(job, &window) {
            let watermarks = &mut self.incarnation.watermarks;
            job.stalled_watermark =
                watermarks.stalled(&self.client, &path, job, window.length).await?;
        }
        Ok(Ok(window))
    }

    async fn sample(
        &mut self,
        job: &mut Job,
        path: &str,
        vertices: &[VertexDetails],
        answered: &[Time],
        settings: &Settings,
    ) -> Result<Result<Sample, Gap>, Error> {
        let mut reading = Reading::default();
        for (operator, vertex) in job.operators.iter().zip(vertices) {
            match vertex.subtasks.iter().map(Counters::of).collect::<Option<Vec<_>>>() {
                Some(all) if all.len() == operator.parallelism as usize => {
                    reading.subtasks.push(all)
                }
                _ => return Ok(Err(Gap::Incomplete { operator: operator.name.clone() })),
            }
        }
        let (newest, oldest) = reading.ages();
        let refresh = settings.reported.metric_refresh.value;
        // Flink refreshes while a slow reading goes on, and its counters age between the requests.
        let slowness = job.slow_replies.map_or(Seconds::ZERO, |reply| refresh + reply * 3.0);
        // Behind a load balancer, one reading can be pieced together from several JobManagers' copies.
        if oldest > refresh * 2.0 + AGE_SLACK + slowness
            || oldest - newest > refresh / 2.0 + SKEW_SLACK + slowness
        {
            return Ok(Err(Gap::Stale));
        }
        let sources = self.incarnation.gauges.read(&self.client, path, job, &mut reading).await?;
        let dated_by = sources.first().map_or(0, |source| source.operator);
        let at = answered[dated_by] - reading.age_of(dated_by).unwrap_or(newest);
        Ok(Ok(Sample { at, reading, sources }))
    }

    /// Flink does not know whether a legacy source may run in parallel, or can replay.
    async fn guard_legacy_sources(
        &mut self,
        job: &mut Job,
        path: &str,
        sample: &Sample,
        checkpoints: Option<&Checkpoints>,
    ) -> Result<(), Error> {
        let has_no_busy_time = |operator: &usize| {
            sample.reading.subtasks[*operator].iter().any(|it| it.busy.is_none())
        };
        let running = sample.sources.iter().map(|source| source.operator);
        let legacy = running.filter(|it| self.incarnation.gauges.is_legacy_source(*it));
        let legacy = Vec::from_iter(legacy.filter(has_no_busy_time));
        for &source in &legacy {
            let operator = &mut job.operators[source];
            // One that divides partitions among its subtasks is made to run in parallel.
            if operator.parallelism == 1 && operator.partitions.is_none() {
                operator.pin = Some(Pin::NonParallelSource);
            }
        }
        let completed = checkpoints.and_then(|it| it.latest.completed.as_ref());
        if let (Some(submission), Some(checkpoint)) = (&mut self.submission, completed) {
            submission.check_replay(&self.client, path, job, &legacy, checkpoint.id).await?;
        }
        Ok(())
    }

    fn advance(&mut self, job: &Job, sample: Sample) -> Result<Window, Gap> {
        let window = match &self.incarnation.latest {
            Some(earlier) => {
                counters::window(job, &earlier.reading, &sample.reading, sample.at - earlier.at)
            }
            None => Err(Gap::FirstReading),
        };
        if window != Err(Gap::Stale) {
            self.incarnation.latest = Some(sample);
        }
        window
    }

    /// With the time of each reply.
    async fn read_vertices(
        &self,
        job: &Job,
        path: &str,
    ) -> Result<(Vec<VertexDetails>, Vec<Time>), Error> {
        let paths: Vec<_> =
            job.operators.iter().map(|it| format!("{path}/vertices/{}", it.id)).collect();
        let read = |path: String| async move { Ok((self.client.get(&path).await?, Time::now())) };
        futures::stream::iter(paths).map(read).buffered(VERTICES_AT_ONCE).try_collect().await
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
    job.failed_checkpoints = checkpoints.and_then(Checkpoints::failed);
    job.checkpointing_for = checkpoints.and_then(|it| it.in_progress_for(details.now));
}

fn reads_records(job: &Job, window: &Window) -> bool {
    let sources = window.operators.iter().enumerate().filter(|(index, _)| job.is_source(*index));
    sources.flat_map(|(_, source)| &source.input).any(|rate| rate.0 > 0.0)
}
