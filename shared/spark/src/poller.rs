//! The polling of the Spark Streaming applications that are on the bus.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use engine::{cadence, listing};
use proto_schemas::{
    AppReport, ClusterSnapshot, JobBlocker, Listing, Seconds, Snapshot, Target, Time, cluster_key,
    printable,
};
use service_kit::{Replica, step};
use tracing::Instrument;

use crate::{app, rates};

const ROUND: Seconds = Seconds(1.0);
/// A batch is counted when it ends, so a window of fewer would swing.
const BATCHES_PER_WINDOW: f64 = 2.0;

pub struct Apps {
    replica: Replica,
    /// The report that each application's window began with, by id.
    previous: HashMap<String, AppReport>,
    /// A cluster whose applications have all gone stays, with none.
    clusters: BTreeMap<String, Vec<Listing>>,
}

impl Apps {
    pub fn new(replica: Replica) -> Self {
        Self { replica, previous: HashMap::new(), clusters: BTreeMap::new() }
    }

    pub async fn run(mut self) {
        let mut rounds = tokio::time::interval(ROUND.duration());
        rounds.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            rounds.tick().await;
            // Membership reports a lost bus, and the next round repeats this.
            let _ = self.round().await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        let apps = self.replica.bus.survey_apps().await?;
        self.previous.retain(|id, _| apps.iter().any(|app| app.id == *id));
        self.clusters.values_mut().for_each(Vec::clear);
        for app in &apps {
            let namesake = apps
                .iter()
                .any(|it| (&it.cluster, &it.name) == (&app.cluster, &app.name) && it.id != app.id);
            let suffix = if namesake { format!("#{}", &app.id[..8]) } else { String::new() };
            let target =
                Target::new(printable(&app.cluster, 120), printable(&app.name, 500) + &suffix);
            let listing = Listing {
                name: target.name.clone(),
                run_id: app.id.clone(),
                namesake,
                ended: None,
            };
            self.clusters.entry(target.cluster.clone()).or_default().push(listing);
            if self.replica.membership.owns(&cluster_key(&target.cluster)) {
                let span = step!("snapshot", target, None);
                self.publish(app, target, namesake).instrument(span).await?;
            }
        }
        for (name, jobs) in &self.clusters {
            if self.replica.membership.owns(&cluster_key(name)) {
                let snapshot = ClusterSnapshot { jobs: jobs.clone(), ..listing::unread(name) };
                self.replica.bus.publish(&snapshot).await?;
            }
        }
        Ok(())
    }

    async fn publish(&mut self, app: &AppReport, target: Target, namesake: bool) -> Result<()> {
        let shortest =
            (Seconds(app.batches.interval_ms as f64 / 1000.0) * BATCHES_PER_WINDOW).max(ROUND);
        let period =
            cadence::period(self.replica.config().policy(&target).lag_objective, shortest, false);
        let before = self.previous.get(&app.id);
        let since =
            before.map(|before| Seconds(app.up_ms.saturating_sub(before.up_ms) as f64 / 1000.0));
        if since.is_some_and(|since| since < period - ROUND / 2.0) {
            return Ok(());
        }
        let (mut job, metrics) = (app::job(app), rates::metrics(before, app));
        job.blockers.extend(namesake.then_some(JobBlocker::Namesake));
        self.previous.insert(app.id.clone(), app.clone());
        self.replica.bus.publish(&Snapshot { target, at: Time::now(), period, job, metrics }).await
    }
}
