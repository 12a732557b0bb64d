//! One replica's work: from each reading to the ledger, and from a question to its report.

use std::collections::HashMap;

use anyhow::Result;
use proto_schemas::{
    EnergyQuery, Metrics, NodeSnapshot, PowerDraw, Seconds, Snapshot, Target, TierVerdict, Time,
    is_timely,
};
use service_kit::Replica;
use service_kit::bus::Delivery;

use crate::Report;
use crate::attribution::{Powers, of_disks, of_nodes};
use crate::ledger::Ledger;
use crate::meters::Meters;

/// A job's last measurement stands in for it through a restart.
const STANDS_FOR: Seconds = Seconds(60.0);

pub struct Accountant {
    replica: Replica,
    ledger: Ledger,
    meters: Meters,
    /// The latest with measurements, by cluster and name, of the clusters that are this replica's.
    jobs: HashMap<String, HashMap<String, Snapshot>>,
}

impl Accountant {
    pub fn open(replica: &Replica) -> Result<Self> {
        Ok(Self {
            replica: replica.clone(),
            ledger: Ledger::open(replica)?,
            meters: Meters::new(&replica.config().energy)?,
            jobs: HashMap::new(),
        })
    }

    pub fn note_job(&mut self, news: &Delivery) {
        if let Some(snapshot) = news.decode::<Snapshot>().map(|it| it.body)
            && matches!(&snapshot.metrics, Metrics::Measured(it) if it.describes(&snapshot.job))
        {
            let Target { cluster, name, .. } = snapshot.target.clone();
            self.jobs.entry(cluster).or_default().insert(name, snapshot);
        }
    }

    pub async fn book_nodes(&mut self, news: &Delivery) -> Result<()> {
        let nodes = news.decode::<NodeSnapshot>().map(|it| it.body);
        let Some(nodes) = nodes.filter(|it| is_timely(it.at, it.period, Time::now())) else {
            return Ok(());
        };
        let settings = &self.replica.config().energy;
        let metered = self.meters.read(settings, &nodes).await;
        let is_recent = |it: &&Snapshot| nodes.at - it.at < STANDS_FOR + it.period;
        let jobs = self.jobs.get(&nodes.cluster).into_iter().flat_map(HashMap::values);
        let powers = of_nodes(settings, &nodes, &Vec::from_iter(jobs.filter(is_recent)), &metered);
        self.book(news.key(), &nodes.cluster, (nodes.at, nodes.period), powers).await
    }

    pub async fn book_disks(&mut self, news: &Delivery) -> Result<()> {
        let verdict = news.decode::<TierVerdict>().map(|it| it.body);
        let Some(it) =
            verdict.filter(|it| is_timely(it.at, it.period, Time::now()) && !it.dirs.is_empty())
        else {
            return Ok(());
        };
        let powers = of_disks(&it.target, &it.dirs);
        self.book(news.key(), &it.target.cluster, (it.at, it.period), powers).await
    }

    async fn book(
        &mut self,
        account: &str,
        cluster: &str,
        (at, period): (Time, Seconds),
        powers: Powers,
    ) -> Result<()> {
        self.ledger.book(account, cluster, at, period, &powers).await?;
        let (total, from) = (powers.total(), at - period);
        let (watts, basis, jobs) =
            (proto_schemas::Watts(total.total().0), total.basis, powers.dynamic_by_job());
        self.replica
            .bus
            .publish(&PowerDraw { account: account.into(), from, to: at, watts, basis, jobs })
            .await
    }

    pub async fn answer(&mut self, question: &Delivery) -> Result<()> {
        let Some(query) = question.decode::<EnergyQuery>().map(|it| it.body) else { return Ok(()) };
        let mut report = Report::new(&query);
        self.ledger.visit(query.from..query.to, report.detail(), |page| report.add(&page)).await?;
        self.replica.bus.reply(question, &report.finish(&self.replica.config().energy)).await
    }

    pub fn follow_settings(&mut self) -> Result<()> {
        self.meters.follow(&self.replica.config().energy)
    }

    pub async fn close(mut self) {
        self.ledger.close_pages(Time::now() + STANDS_FOR).await;
    }

    pub async fn tidy(&mut self) -> Result<()> {
        let now = Time::now();
        self.jobs.retain(|_, jobs| {
            jobs.retain(|_, it| now - it.at < STANDS_FOR + it.period);
            !jobs.is_empty()
        });
        self.ledger.close_pages(now - STANDS_FOR).await;
        self.meters.forget_old(now);
        self.ledger.tidy().await
    }
}
