//! The latest word on every cluster, job and broker, read from the bus.

mod broker;
mod job;
mod lookup;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
pub use broker::BrokerView;
pub use job::{Health, JobView, Unreachable};
pub use lookup::Unknown;
use proto_schemas::{
    ClusterSnapshot, Diagnosis, Forecast, Listing, Pause, PlaceAdvice, PlaceVerdict, PowerDraw,
    Problem, Record, SkewVerdict, Target, TierVerdict, Time, Verdict, cluster_key, is_stale,
};
use service_kit::Membership;
use service_kit::bus::{Bucket, Bus};
use wording::Wording;

/// The services that Tidegate needs. It works without a console.
pub const SERVICES: [&str; 9] = [
    "metrics-collector",
    "discriminator",
    "scaler",
    "partitioner",
    "receiver-allocator",
    "tier-manager",
    "placer",
    "energy-accountant",
    "reconfig-controller",
];
pub const CONSOLE: &str = "console";

#[derive(Default)]
pub struct Fleet {
    pub at: Time,
    pub clusters: Vec<ClusterSnapshot>,
    pub jobs: Vec<JobView>,
    pub brokers: Vec<BrokerView>,
    pub nodes: Vec<NodesView>,
    pub pause_of_all: Option<Pause>,
    /// The ids of each service's live replicas.
    pub replicas: BTreeMap<&'static str, Vec<String>>,
    /// What is wrong with Tidegate itself.
    pub problems: BTreeSet<Problem>,
    /// Those that are fresh, by account. Empty until [`Fleet::read_power`].
    draws: BTreeMap<String, PowerDraw>,
    /// Targets that have a record and are not listed by any cluster now.
    departed: Vec<Record>,
}

/// What is known of one cluster's nodes now.
pub struct NodesView {
    pub target: Target,
    pub advice: Option<PlaceAdvice>,
    pub record: Record,
}

impl Fleet {
    pub async fn read(bus: &Bus) -> Result<Self> {
        let members = SERVICES
            .into_iter()
            .chain([CONSOLE])
            .map(async |service| anyhow::Ok((service, Membership::of(bus, service).await?)));
        let (
            mut clusters,
            diagnoses,
            verdicts,
            skews,
            forecasts,
            tiers,
            places,
            records,
            replicas,
            problems,
        ) = futures::try_join!(
            bus.kept::<ClusterSnapshot>("*"),
            bus.kept::<Diagnosis>("*"),
            bus.kept::<Verdict>("*"),
            bus.kept::<SkewVerdict>("*"),
            bus.kept::<Forecast>("*"),
            bus.kept::<TierVerdict>("*"),
            bus.kept::<PlaceVerdict>("*"),
            bus.values::<Record>(Bucket::Records),
            futures::future::try_join_all(members),
            Membership::problems(bus),
        )?;
        let now = Time::now();
        let mut diagnoses = by(diagnoses, |it| it.target.clone());
        let mut verdicts = by(verdicts, |it| it.target.clone());
        let mut skews = by(skews, |it| it.target.clone());
        let mut forecasts = by(forecasts, |it| it.target.clone());
        let mut tiers = by(tiers, |it| it.target.clone());
        let mut records = by(records, |it| it.target.clone());
        let places = places.into_iter().filter(|it| !is_stale(it.at, it.period, now));
        let mut places = by(places, |it| it.target.clone());
        let mut record_of = |target: Option<&Target>| {
            let mut record = records.remove(&target.cloned()).unwrap_or_default();
            record.pause = record.pause_at(now);
            record
        };
        clusters.sort_by(|a, b| a.cluster.cmp(&b.cluster));
        for cluster in clusters.iter_mut().filter(|it| is_stale(it.at, it.period, now)) {
            cluster.error =
                Some(format!("no metrics-collector has reported on it since {}", cluster.at));
            cluster.error_since = None;
        }
        let listings = clusters.iter().flat_map(|it| it.jobs.iter().map(move |job| (it, job)));
        let view = |(cluster, listing): (&ClusterSnapshot, &Listing)| {
            let target = Target::new(&cluster.cluster, &listing.name);
            let unreachable = cluster.error_since.zip(cluster.error.clone());
            let diagnosis = diagnoses
                .remove(&target)
                .filter(|it| listing.ended.is_none() && it.job.run.id == listing.run_id);
            // A planner may fall silent, as the partitioner does once there is no skew.
            let answers = |at| diagnosis.as_ref().is_some_and(|it| !is_stale(at, it.period, it.at));
            let skew = skews.remove(&target).filter(|it| answers(it.at));
            let verdict = verdicts.remove(&target).filter(|_| diagnosis.is_some());
            let (advice, plans) = verdict.map(|it| (it.advice, it.plans)).unzip();
            JobView {
                skew: skew.map(|skew| skew.operators).unwrap_or_default(),
                forecast: forecasts.remove(&target).filter(|it| answers(it.at)),
                placement: places.remove(&target).map(|it| it.advice),
                ended: listing.ended.clone(),
                stale: diagnosis
                    .as_ref()
                    .is_some_and(|it| unreachable.is_some() || is_stale(it.at, it.period, now)),
                unreachable: unreachable.map(|(since, error)| Unreachable { since, error }),
                advice,
                plans: plans.unwrap_or_default(),
                diagnosis,
                record: record_of(Some(&target)),
                target,
            }
        };
        let mut jobs: Vec<_> = listings.map(view).collect();
        jobs.sort_by(|a, b| (a.ended.is_some(), &a.target).cmp(&(b.ended.is_some(), &b.target)));
        let ids = clusters
            .iter()
            .flat_map(|it| it.brokers.iter().flatten().map(|id| Target::broker(&it.cluster, *id)));
        let view = |target: Target| {
            let verdict = tiers.remove(&target);
            let stale = verdict.as_ref().is_some_and(|it| is_stale(it.at, it.period, now));
            let record = record_of(Some(&target));
            BrokerView { target, stale, verdict, replicas: Vec::new(), record }
        };
        let brokers = ids.map(view).collect();
        let view = |cluster: &ClusterSnapshot| {
            let target = Target::nodes(&cluster.cluster);
            let advice = places.remove(&target).map(|it| it.advice);
            NodesView { advice, record: record_of(Some(&target)), target }
        };
        let nodes = clusters.iter().filter(|it| it.slots.is_some()).map(view).collect();
        Ok(Self {
            at: now,
            clusters,
            jobs,
            brokers,
            nodes,
            pause_of_all: record_of(None).pause,
            replicas: replicas.into_iter().collect(),
            problems,
            draws: BTreeMap::new(),
            departed: records.into_values().collect(),
        })
    }

    /// These are many, so they are read only when they are wanted.
    pub async fn read_kafka_replicas(&mut self, bus: &Bus) -> Result<()> {
        let readings = self.brokers.iter_mut().map(|broker| broker.read_replicas(bus));
        futures::future::try_join_all(readings).await.map(drop)
    }

    /// Until this is read, no cluster or broker has a draw.
    pub async fn read_power(&mut self, bus: &Bus) -> Result<()> {
        let draws = bus.kept::<PowerDraw>("*").await?.into_iter();
        let fresh = draws.filter(|it| !is_stale(it.to, it.to - it.from, self.at));
        self.draws = by(fresh, |it| it.account.clone());
        Ok(())
    }

    pub fn absent_services(&self) -> impl Iterator<Item = &'static str> {
        SERVICES.into_iter().filter(|service| self.replicas.get(service).is_none_or(Vec::is_empty))
    }

    /// A sentence for each of Tidegate's own problems.
    pub fn problem_lines(&self) -> Vec<String> {
        self.problems.iter().map(Wording::text).collect()
    }

    pub fn error_of(&self, cluster: &str) -> Option<&str> {
        self.clusters.iter().find(|it| it.cluster == cluster)?.error.as_deref()
    }

    pub fn draw_of_cluster(&self, cluster: &str) -> Option<&PowerDraw> {
        self.draws.get(&cluster_key(cluster))
    }

    pub fn draw_of_disks(&self, broker: &Target) -> Option<&PowerDraw> {
        self.draws.get(&broker.key())
    }
}

fn by<K: Ord, T>(all: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> BTreeMap<K, T> {
    all.into_iter().map(|it| (key(&it), it)).collect()
}
