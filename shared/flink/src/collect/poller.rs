//! The rounds of one Flink cluster: list its jobs, and start reading those that are due.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::{Client, SLOW_REPLY, Settings};
use config::{Config, Mode};
use engine::{Watcher, cadence, listing};
use proto_schemas::{ClusterSnapshot, Listing, Seconds, Target};
use service_kit::retry::Pauses;
use service_kit::{Replica, step};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::Instrument;

use super::backlog::Logs;
use super::job_reader::{JobReader, Poll, Turns};
use super::nodes;

/// How long TaskManagers usually take to answer a refresh.
const REFRESH_TAKES: Duration = Duration::from_millis(40);
/// Flink refreshes only when strictly more than its interval has passed.
const REFRESH_MARGIN: Duration = Duration::from_millis(5);
const REREAD_SETTINGS_AFTER: Duration = Duration::from_secs(60);

/// The start of the clock that all clusters' rounds keep to.
static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);

pub struct Poller {
    replica: Replica,
    client: Client,
    logs: Logs,
    snapshot: ClusterSnapshot,
    settings: Option<(Instant, Arc<Settings>)>,
    /// By run id.
    jobs: HashMap<String, JobReader>,
    turns: Arc<Turns>,
    rounds: watch::Sender<nodes::Round>,
}

impl Poller {
    pub fn new(watcher: Watcher, cluster: &str, client: Client) -> Self {
        Self {
            replica: watcher.replica,
            client,
            logs: Logs(watcher.clusters),
            snapshot: listing::unread(cluster),
            settings: None,
            jobs: HashMap::new(),
            turns: Arc::default(),
            rounds: watch::Sender::default(),
        }
    }

    pub async fn run(self, delay: Duration) {
        sleep(delay).await;
        let (replica, cluster) = (self.replica.clone(), self.snapshot.cluster.clone());
        let nodes = nodes::run(replica, cluster, self.client.clone(), self.rounds.subscribe());
        tokio::join!(self.repeat(), nodes);
    }

    async fn repeat(mut self) {
        let mut pauses = Pauses::new(Duration::from_secs(1), Duration::from_secs(8));
        loop {
            // Boxed, so that a cluster takes the room of a round only while it is in one.
            let round = Box::pin(self.round()).await;
            listing::note_reading(
                &mut self.snapshot,
                round.as_ref().err().map(ToString::to_string),
            );
            let next = match round {
                Ok(next) => {
                    pauses.reset();
                    next
                }
                Err(error) => {
                    let pause = pauses.after_failure().max(error.retry_after().unwrap_or_default());
                    self.settings = None;
                    self.snapshot.period = cadence::USUAL.max(Seconds(pause.as_secs_f64()));
                    Instant::now() + pause
                }
            };
            if self.replica.membership.is_live() {
                // Membership reports a lost bus, and the next round repeats this.
                let span = step!("survey", self.snapshot.cluster, None);
                let _ = self.replica.bus.publish(&self.snapshot).instrument(span).await;
            }
            sleep_until(next).await;
        }
    }

    /// Starts reading the jobs that are due, and returns the time of the next round.
    async fn round(&mut self) -> Result<Instant, crate::Error> {
        let (config, cluster) = (self.replica.config(), self.snapshot.cluster.clone());
        let settings = self.settings().await?;
        let began = Instant::now();
        self.client.refresh_metrics().await?;
        let refreshed = Instant::now();
        let (listings, slots) = futures::try_join!(self.client.jobs(), self.client.slots())?;
        let (in_pool, pool_acts) = self.stopped_slots(&config).await?;
        let reply = Seconds((refreshed - began).min(refreshed.elapsed()).as_secs_f64());
        sleep_until(refreshed + REFRESH_TAKES).await;

        let refresh = settings.reported.metric_refresh.value;
        let with_period = |listing: &'_ Listing| {
            let target = Target::new(&cluster, &listing.name);
            let is_plain = self.jobs.get(&listing.run_id).is_some_and(JobReader::is_plain);
            let objective = config.policy(&target).lag_objective;
            (cadence::period(objective, refresh, !is_plain), target)
        };
        let live = listings.iter().filter(|listing| listing.ended.is_none());
        let mut live = Vec::from_iter(live.map(|listing| (with_period(listing), listing)));
        let idle_pace = cadence::period(config.defaults.lag_objective, refresh, false);
        let planned_pace =
            live.iter().map(|((period, _), _)| *period).fold(idle_pace, Seconds::min);
        // A round is timed from the reply to its refresh, and cannot end before its list has come.
        let pace = if reply < SLOW_REPLY { planned_pace } else { reply + planned_pace.max(reply) };
        // Another replica may have taken over from one that the bus no longer confirms.
        live.retain(|_| self.replica.membership.is_live());
        // The urgent come first, and each job is read at the same point of every round.
        live.sort_by_key(|((period, _), listing)| (period.duration(), &listing.run_id));

        let (free, count) = (slots.on_offer(self.client.cluster().max_slots), live.len());
        let mut earlier = std::mem::take(&mut self.jobs);
        for (turn, ((period, target), listing)) in (0..).zip(live) {
            let mut job = earlier.remove(&listing.run_id).unwrap_or_else(|| {
                JobReader::new(&self.client, &listing.run_id, &self.logs, &self.turns)
            });
            // A job that can act must not wait for nodes that will only ever be advised.
            let counts = pool_acts || config.policy(&target).mode == Mode::Advise;
            let poll = Poll {
                listing: listing.clone(),
                target,
                period,
                pace,
                offered: free.saturating_add(if counts { in_pool } else { 0 }),
                delay: cadence::gap(period, count).duration() * turn,
                settings: settings.clone(),
            };
            let is_due = job
                .last_read
                .is_none_or(|at| at + period.duration() <= refreshed + pace.duration() / 2);
            if is_due && job.begin(poll, &self.replica.bus) {
                job.last_read = Some(refreshed);
            }
            self.jobs.insert(listing.run_id.clone(), job);
        }
        self.rounds.send_replace((pace, listings.clone()));
        (self.snapshot.period, self.snapshot.slots, self.snapshot.jobs) =
            (pace, Some(slots), listings);
        let due = refreshed + planned_pace.duration() + REFRESH_MARGIN - *ORIGIN;
        Ok(*ORIGIN + cadence::next_tick(Seconds(due.as_secs_f64()), planned_pace).duration())
    }

    /// Those of the pool's nodes that do not run, and whether Tidegate may start them.
    async fn stopped_slots(&self, config: &Config) -> Result<(u32, bool), crate::Error> {
        let cluster = &self.snapshot.cluster;
        let Some(pool) = config.pools.get(cluster) else { return Ok((0, false)) };
        let nodes = self.client.task_managers().await?;
        let stopped = pool.nodes.iter().filter(|name| !nodes.iter().any(|node| node.is(name)));
        let mode = config.mode(&Target::nodes(cluster));
        Ok((pool.slots.saturating_mul(stopped.count() as u32), mode != Mode::Advise))
    }

    async fn settings(&mut self) -> Result<Arc<Settings>, crate::Error> {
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
}
