//! The reading of one Flink job, in a task of its own, so that a slow one delays no other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::{Client, JobWatch, Settings};
use proto_schemas::{Gap, Listing, Metrics, Routed, Seconds, Snapshot, Target, Time};
use service_kit::bus::Bus;
use service_kit::step;
use service_kit::telemetry::{KeyValue, note};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};
use tracing::Instrument;

use super::backlog::{Backlogs, Logs};
use engine::cadence;

const PROMPT_JOBS_AT_ONCE: usize = 16;
const SLOW_JOBS_AT_ONCE: usize = 64;
/// A job that was thought prompt, and is still being read after this, gives up its turn.
const TURN_LASTS: Duration = Duration::from_millis(250);

/// Limits how many of a cluster's jobs are read at once. Slow ones wait only for each other.
pub struct Turns {
    prompt: Semaphore,
    slow: Semaphore,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            prompt: Semaphore::new(PROMPT_JOBS_AT_ONCE),
            slow: Semaphore::new(SLOW_JOBS_AT_ONCE),
        }
    }
}

impl Turns {
    async fn take<T>(&self, is_slow: bool, reading: impl Future<Output = T>) -> T {
        if is_slow {
            let _turn = self.slow.acquire().await;
            return reading.await;
        }
        let (turn, mut reading) = (self.prompt.acquire().await, std::pin::pin!(reading));
        let prompt = timeout(TURN_LASTS, &mut reading).await;
        drop(turn);
        if let Ok(read) = prompt { read } else { reading.await }
    }
}

pub struct Poll {
    pub listing: Listing,
    pub target: Target,
    /// How often the job is due, and how often its cluster's rounds come.
    pub period: Seconds,
    pub pace: Seconds,
    pub offered: u32,
    pub delay: Duration,
    pub settings: Arc<Settings>,
}

pub struct JobReader {
    pub last_read: Option<Instant>,
    /// Locked while the job is being read.
    state: Arc<Mutex<State>>,
    /// Set once a running job has been seen to have no routers.
    is_plain: Arc<AtomicBool>,
    turns: Arc<Turns>,
}

struct State {
    watch: JobWatch,
    backlogs: Backlogs,
    /// The time of its latest snapshot.
    published: Time,
    error: Option<String>,
}

impl JobReader {
    pub fn new(client: &Client, run_id: &str, logs: &Logs, turns: &Arc<Turns>) -> Self {
        let (watch, backlogs) =
            (JobWatch::new(client.clone(), run_id.into()), Backlogs::new(logs.clone()));
        let state = State { watch, backlogs, published: Time::default(), error: None };
        Self {
            last_read: None,
            state: Arc::new(Mutex::new(state)),
            is_plain: Arc::default(),
            turns: turns.clone(),
        }
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain.load(Ordering::Relaxed)
    }

    /// Tells whether a reading has begun, which it does not while the last goes on.
    pub fn begin(&self, poll: Poll, bus: &Bus) -> bool {
        let Ok(mut state) = self.state.clone().try_lock_owned() else { return false };
        let (bus, turns, is_plain) = (bus.clone(), self.turns.clone(), self.is_plain.clone());
        let (target, delay) = (poll.target.clone(), poll.delay);
        let task = async move {
            let due = Time::now();
            let snapshot = turns.take(state.watch.is_slow(), state.snapshot(poll, due, &bus)).await;
            if !matches!(snapshot.metrics, Metrics::Missing(Gap::NotRunning { .. })) {
                let mut operators = snapshot.job.operators.iter();
                is_plain.store(operators.all(|it| it.split.is_none()), Ordering::Relaxed);
            }
            if let Err(error) = bus.publish(&snapshot).await {
                tracing::warn!("cannot publish a snapshot: {error:#}");
            }
        };
        tokio::spawn(async move {
            sleep(delay).await;
            task.instrument(step!("snapshot", target, None)).await;
        });
        true
    }
}

impl State {
    async fn snapshot(&mut self, poll: Poll, due: Time, bus: &Bus) -> Snapshot {
        let (mut job, mut metrics) = self.watch.observe(&poll.listing, &poll.settings).await;
        let mut at = Time::now();
        let is_slow = job.slow_replies.is_some() || self.watch.is_slow();
        let took = if is_slow { at - due } else { Seconds::ZERO };
        if let Some((sampled, sources)) = self.watch.latest_sample() {
            let mut window = None;
            if let Metrics::Measured(measured) = &mut metrics {
                job.run.rewind(at - sampled);
                (at, window) = (sampled, Some(measured));
            }
            self.backlogs.measure(&job, sampled, sources, window).await;
        }
        // A snapshot that is no newer than the last would be ignored.
        self.published = at.max(self.published + Seconds(0.001));
        job.cluster_offers = poll.offered;
        for split in job.operators.iter_mut().filter_map(|operator| operator.split.as_mut()) {
            // Without a bus, the snapshot goes nowhere either.
            split.routed =
                Routed::of(&bus.survey(&job.run.id, &split.edge).await.unwrap_or_default());
        }
        note([
            KeyValue::new("slots", i64::from(job.slots())),
            KeyValue::new("slots.offered", i64::from(poll.offered)),
        ]);
        let error = match &metrics {
            Metrics::Missing(Gap::Unreadable { error }) => Some(error.clone()),
            _ => None,
        };
        if let Some(error) = error.as_ref().filter(|_| error != self.error) {
            tracing::warn!("cannot read the job: {error}");
        }
        self.error = error;
        let period = cadence::achieved_period(poll.period, poll.pace, took);
        Snapshot { target: poll.target, at: self.published, period, job, metrics }
    }
}
