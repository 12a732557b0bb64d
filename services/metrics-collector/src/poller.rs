//! The polling of one cluster. Each job is read in a task of its own, so a slow one delays no other.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use flink::{Client, JobWatch, Settings};
use proto_schemas::{
    ClusterSnapshot, Gap, Listing, Metrics, Routed, Seconds, Snapshot, Target, Time, cluster_key,
};
use service_kit::bus::Bus;
use service_kit::config::Mode;
use service_kit::retry::Pauses;
use service_kit::telemetry::{KeyValue, note};
use service_kit::{Replica, step};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;

use crate::backlog::{Backlogs, Logs};
use crate::{cadence, inspect};

/// How long TaskManagers usually take to answer a refresh.
const REFRESH_TAKES: Duration = Duration::from_millis(40);
/// Flink refreshes only when strictly more than its interval has passed.
const REFRESH_MARGIN: Duration = Duration::from_millis(5);
const REREAD_SETTINGS_AFTER: Duration = Duration::from_secs(60);
const JOBS_AT_ONCE: usize = 16;

pub struct Poller {
    replica: Replica,
    client: Client,
    logs: Logs,
    snapshot: ClusterSnapshot,
    settings: Option<(Instant, Arc<Settings>)>,
    /// By run id.
    jobs: HashMap<String, Watched>,
    turns: Arc<Semaphore>,
}

struct Watched {
    last_read: Option<Instant>,
    /// Locked while the job is being read.
    reader: Arc<Mutex<Reader>>,
    /// Set once a running job has been seen to have no routers.
    is_plain: Arc<AtomicBool>,
}

struct Reader {
    watch: JobWatch,
    backlogs: Backlogs,
    /// The time of its latest snapshot.
    published: Time,
    error: Option<String>,
}

impl Poller {
    pub fn new(replica: Replica, cluster: String, client: Client, logs: Logs) -> Self {
        let turns = Arc::new(Semaphore::new(JOBS_AT_ONCE));
        Self {
            replica,
            client,
            logs,
            snapshot: inspect::unread(&cluster),
            settings: None,
            jobs: HashMap::new(),
            turns,
        }
    }

    pub async fn run(mut self) {
        let mut pauses = Pauses::new(Duration::from_secs(1), Duration::from_secs(8));
        loop {
            let round = self.round().await;
            let error = round.as_ref().err().map(ToString::to_string);
            inspect::note_reading(&mut self.snapshot, error);
            if self.replica.membership.owns(&cluster_key(&self.snapshot.cluster)) {
                // Membership reports a lost bus, and the next round repeats this.
                let span = step!("survey", self.snapshot.cluster, None);
                let _ = self.replica.bus.publish(&self.snapshot).instrument(span).await;
            }
            match round {
                Ok(next) => {
                    pauses.reset();
                    sleep_until(next).await;
                }
                Err(_) => {
                    self.settings = None;
                    self.snapshot.period = Seconds(10.0);
                    sleep(pauses.after_failure()).await;
                }
            }
        }
    }

    /// Starts reading the jobs that are due, and returns the time of the next round.
    async fn round(&mut self) -> Result<Instant, flink::Error> {
        let settings = self.settings().await?;
        self.client.refresh_metrics().await?;
        let refreshed = Instant::now();
        let (listings, slots) = futures::try_join!(self.client.jobs(), self.client.slots())?;
        sleep_until(refreshed + REFRESH_TAKES).await;

        let (config, cluster) = (self.replica.config.clone(), self.snapshot.cluster.clone());
        let refresh = settings.reported.metric_refresh.value;
        let mut earlier = std::mem::take(&mut self.jobs);
        let plain = earlier.iter().filter(|(_, job)| job.is_plain.load(Ordering::Relaxed));
        let plain: HashSet<_> = plain.map(|(run_id, _)| run_id.clone()).collect();
        let period_of = |listing: &Listing, target: &Target| {
            cadence::period(
                config.policy(target).lag_objective,
                refresh,
                self.replica.membership.owns(&target.key()) && !plain.contains(&listing.run_id),
            )
        };
        let live = listings.iter().filter(|listing| listing.ended.is_none());
        let mut live: Vec<_> =
            live.map(|listing| (listing, Target::new(&cluster, &listing.name))).collect();
        let idle_pace = cadence::period(config.defaults.lag_objective, refresh, false);
        let pace = live
            .iter()
            .map(|(listing, target)| period_of(listing, target))
            .fold(idle_pace, Seconds::min);
        live.retain(|(_, target)| self.replica.membership.owns(&target.key()));

        let free = slots.on_offer(config.clusters[&cluster].max_slots);
        let (in_pool, pool_acts) = self.stopped_slots().await?;
        // The urgent come first, and each job is read at the same point of every round.
        live.sort_by_cached_key(|(listing, target)| {
            (period_of(listing, target).duration(), &listing.run_id)
        });
        let count = live.len();
        for (turn, (listing, target)) in (0..).zip(live) {
            let mut watched = earlier.remove(&listing.run_id).unwrap_or_else(|| {
                let watch = JobWatch::new(self.client.clone(), listing.run_id.clone());
                let backlogs = Backlogs::new(self.logs.clone());
                let reader = Reader { watch, backlogs, published: Time::default(), error: None };
                Watched {
                    last_read: None,
                    reader: Arc::new(Mutex::new(reader)),
                    is_plain: Arc::default(),
                }
            });
            let period = period_of(listing, &target);
            // A job that can act must not wait for nodes that will only ever be advised.
            let counts = pool_acts || config.policy(&target).mode == Mode::Advise;
            let offered = free.saturating_add(if counts { in_pool } else { 0 });
            if watched
                .last_read
                .is_none_or(|at| at + period.duration() <= refreshed + pace.duration() / 2)
            {
                watched.last_read = Some(refreshed);
                self.read(
                    &watched,
                    Poll {
                        listing: listing.clone(),
                        target,
                        period,
                        offered,
                        delay: cadence::gap(period, count).duration() * turn,
                    },
                    &settings,
                );
            }
            self.jobs.insert(listing.run_id.clone(), watched);
        }
        (self.snapshot.period, self.snapshot.slots, self.snapshot.jobs) =
            (pace, Some(slots), listings);
        Ok(refreshed + pace.duration() + REFRESH_MARGIN)
    }

    /// Those of the pool's nodes that do not run, and whether Tidegate may start them.
    async fn stopped_slots(&self) -> Result<(u32, bool), flink::Error> {
        let (config, cluster) = (&self.replica.config, &self.snapshot.cluster);
        let Some(pool) = config.pools.get(cluster) else { return Ok((0, false)) };
        let nodes = self.client.task_managers().await?;
        let stopped = pool.nodes.iter().filter(|name| !nodes.iter().any(|node| node.is(name)));
        let mode = config.mode(&Target::nodes(cluster));
        Ok((pool.slots.saturating_mul(stopped.count() as u32), mode != Mode::Advise))
    }

    async fn settings(&mut self) -> Result<Arc<Settings>, flink::Error> {
        if let Some((_, settings)) =
            self.settings.as_ref().filter(|(read, _)| read.elapsed() < REREAD_SETTINGS_AFTER)
        {
            return Ok(settings.clone());
        }
        let settings = Arc::new(self.client.settings().await?);
        if self.snapshot.settings.is_none() {
            tracing::info!(
                "watching cluster {}: Flink {}",
                self.snapshot.cluster,
                settings.reported.version
            );
        }
        self.snapshot.settings = Some(settings.reported.clone());
        self.settings = Some((Instant::now(), settings.clone()));
        Ok(settings)
    }

    fn read(&self, watched: &Watched, poll: Poll, settings: &Arc<Settings>) {
        let Ok(mut reader) = watched.reader.clone().try_lock_owned() else { return };
        let (replica, settings, turns) =
            (self.replica.clone(), settings.clone(), self.turns.clone());
        let is_plain = watched.is_plain.clone();
        let (target, delay) = (poll.target.clone(), poll.delay);
        let task = async move {
            let _turn = turns.acquire().await;
            let snapshot = reader.snapshot(poll, &settings, &replica.bus).await;
            if !matches!(snapshot.metrics, Metrics::Missing(Gap::NotRunning { .. })) {
                let mut operators = snapshot.job.operators.iter();
                is_plain.store(operators.all(|it| it.split.is_none()), Ordering::Relaxed);
            }
            if let Err(error) = replica.bus.publish(&snapshot).await {
                tracing::warn!("cannot publish a snapshot: {error:#}");
            }
        };
        tokio::spawn(async move {
            sleep(delay).await;
            task.instrument(step!("snapshot", target, None)).await;
        });
    }
}

struct Poll {
    listing: Listing,
    target: Target,
    period: Seconds,
    offered: u32,
    delay: Duration,
}

impl Reader {
    async fn snapshot(&mut self, poll: Poll, settings: &Settings, bus: &Bus) -> Snapshot {
        let (mut job, mut metrics) = self.watch.observe(&poll.listing, settings).await;
        let mut at = Time::now();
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
        Snapshot { target: poll.target, at: self.published, period: poll.period, job, metrics }
    }
}
