//! The polling of one Storm cluster.

use std::collections::{HashMap, HashSet, VecDeque};

use anyhow::{Context, Result};
use engine::{cadence, listing};
use proto_schemas::{ClusterSnapshot, Listing, Seconds, Slots, Snapshot, Target, Time};
use service_kit::{Replica, step};
use tracing::Instrument;

use crate::{Reading, Topology};

/// Storm times few executions, so a shorter window would have too few.
const SHORTEST: Seconds = Seconds(2.0);

pub struct Topologies {
    replica: Replica,
    snapshot: ClusterSnapshot,
    /// Oldest first, and back to just beyond the placer's window.
    readings: VecDeque<Reading>,
    /// By topology id.
    outages: HashMap<String, Outage>,
    /// The ids of the topologies whose spouts have all had a tuple acknowledged.
    acked: HashSet<String>,
}

/// How long a topology's last restart took, to within a period.
struct Outage {
    last_steady: Time,
    incarnation: u32,
    downtime: Option<Seconds>,
}

impl Outage {
    fn steady(&mut self, incarnation: u32, now: Time) -> Option<Seconds> {
        if incarnation != self.incarnation {
            self.downtime = Some(now - self.last_steady);
        }
        (self.last_steady, self.incarnation) = (now, incarnation);
        self.downtime
    }
}

impl Topologies {
    pub fn new(replica: Replica, cluster: &str) -> Self {
        Self {
            replica,
            snapshot: listing::unread(cluster),
            readings: VecDeque::new(),
            outages: HashMap::new(),
            acked: HashSet::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let began = Time::now();
            let mut pause = SHORTEST;
            if self.replica.membership.is_live() {
                let error = self.round().await.err().map(|error| format!("{error:#}"));
                pause = if error.is_none() { self.snapshot.period } else { SHORTEST };
                listing::note_reading(&mut self.snapshot, error);
                // Membership reports a lost bus, and the next round repeats this.
                let _ = self.replica.bus.publish(&self.snapshot).await;
            } else {
                self.readings.clear();
                self.outages.clear();
            }
            tokio::time::sleep((began + pause - Time::now()).duration()).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        let (bus, config) = (&self.replica.bus, self.replica.config());
        let cluster = self.snapshot.cluster.clone();
        let window = config.storm.get(&cluster).context("it is no longer in the settings")?.window;
        let reading = Reading::take(bus, &cluster).await?;
        let target = |it: &Topology| Target::new(&cluster, it.name());
        let objectives = reading.topologies().map(|it| config.policy(&target(&it)).lag_objective);
        let objective = objectives.fold(config.defaults.lag_objective, Seconds::min);
        let period = cadence::period(objective, SHORTEST, false).min(window);
        let previous = self.readings.back();
        for topology in reading.topologies() {
            let before = previous.and_then(|it| it.topology(&topology.report.id));
            let were_acked = self.acked.contains(&topology.report.id);
            let (target, mut job, metrics) =
                (target(&topology), topology.job(were_acked), topology.metrics(before.as_ref()));
            if topology.is_steady() {
                self.acked.extend(topology.spouts_are_acked().then(|| job.run.id.clone()));
                let (incarnation, last_steady) = (job.run.incarnation, reading.at);
                let first = Outage { last_steady, incarnation, downtime: None };
                job.run.downtime = self
                    .outages
                    .entry(job.run.id.clone())
                    .or_insert(first)
                    .steady(incarnation, reading.at);
            }
            let span = step!("snapshot", target, None);
            bus.publish(&Snapshot { target, at: Time::now(), period, job, metrics })
                .instrument(span)
                .await?;
        }
        let old_enough: Vec<_> =
            self.readings.iter().rev().filter(|it| reading.at - it.at >= window * 0.95).collect();
        let (nodes, surplus) = (
            reading.nodes(&cluster, period, previous, &old_enough),
            old_enough.len().saturating_sub(1),
        );
        bus.publish(&nodes).instrument(step!("snapshot", Target::nodes(&cluster), None)).await?;
        let listing = |it: Topology| Listing {
            name: it.name(),
            run_id: it.report.id.clone(),
            namesake: false,
            ended: None,
        };
        let total = nodes.nodes.iter().fold(0, |sum: u32, node| sum.saturating_add(node.slots));
        self.snapshot.slots = Some(Slots { total, free: nodes.free_slots() });
        (self.snapshot.period, self.snapshot.jobs) =
            (period, reading.topologies().map(listing).collect());
        self.outages.retain(|id, _| reading.topology(id).is_some());
        self.acked.retain(|id| reading.topology(id).is_some());
        self.readings.drain(..surplus);
        self.readings.push_back(reading);
        Ok(())
    }
}
