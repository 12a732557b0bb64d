//! A broker and a cluster with CPU quotas, and what one slot of each job can do there.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use proto_schemas::{RecordsPerSec, Seconds, Time};
use testbed::real::{self, Feed, Kind, RealJob, Truth};
use testbed::{Flink, Kafka, Setup};

use crate::args::{Args, Release};
use crate::idle::IdleMeter;

const TRIAL_PARALLELISM: u32 = 3;
/// For each core of quota. At 50 µs a record, they last a slot a minute.
const TRIAL_RECORDS: f64 = 1_200_000.0;
/// The pace is taken between these shares of the backlog: at first the code is cold and the
/// state is small, and at last some slots have finished.
const TRIAL_SPAN: [f64; 2] = [0.5, 0.1];

pub struct Rig {
    pub release: &'static str,
    pub flink: Flink,
    pub kafka: Kafka,
    pub jobs: Vec<RealJob>,
    /// Of one slot, for each of the jobs.
    pub capacities: Vec<RecordsPerSec>,
}

impl Rig {
    pub async fn start(release: Release, args: &Args) -> Result<Self> {
        let (release, major) = match release {
            Release::Two => ("2.2", 2),
            Release::One => ("1.20", 1),
        };
        let setup = Setup { cores_per_slot: Some(args.cores_per_slot), ..Setup::real(major) };
        let (flink, kafka) = futures::try_join!(Flink::start(setup), Kafka::with_transactions())?;
        println!("\nFlink {release} is at {}, and Kafka at {}.", flink.url, kafka.address);
        let jobs = args.jobs.iter().map(|kind| RealJob::new(&kind.name(), *kind)).collect();
        let capacities = args.capacities.iter().copied().map(RecordsPerSec).collect();
        let mut rig = Self { release, flink, kafka, jobs, capacities };
        if rig.capacities.is_empty() {
            rig.capacities = rig.measure_capacities(args.cores_per_slot).await?;
        }
        Ok(rig)
    }

    /// Each job drains a backlog flat out, in topics of its own.
    async fn measure_capacities(&self, cores_per_slot: f64) -> Result<Vec<RecordsPerSec>> {
        let trial = |job: &RealJob| RealJob::new(&format!("trial-{}", job.name), job.kind);
        let trials = Vec::from_iter(self.jobs.iter().map(trial));
        let records = (TRIAL_RECORDS * cores_per_slot * f64::from(TRIAL_PARALLELISM)) as u64;
        for job in &trials {
            // Half of an interval join's work is to clear its state, as event time passes.
            let span = Seconds(if job.kind == Kind::IntervalJoin { 600.0 } else { 60.0 });
            real::backfill(&self.kafka, &[(job, records)], span).await?;
        }
        // An empty feed closes the top-N's windows.
        let nothing = Vec::from_iter(trials.iter().map(|job| (job, "0:1".to_owned())));
        Feed::start(&self.kafka, &nothing).await?.ended().await?;
        let (began, idle) = (Time::now(), IdleMeter::start()?);
        let ids = self.submit(&trials, TRIAL_PARALLELISM).await?;
        let mut capacities = Vec::new();
        for ((job, truth), id) in trials.iter().zip(self.judge(&trials, began).await?).zip(ids) {
            ensure!(truth.is_exact(), "{}: {truth}", job.name);
            self.flink.cancel(&id).await?;
            capacities.push(drain_rate(&truth)? / f64::from(TRIAL_PARALLELISM));
        }
        let figures = Vec::from_iter(capacities.iter().map(|it| format!("{:.0}", it.0)));
        println!(
            "Records a second in a slot of {cores_per_slot} cores, draining a backlog at parallelism \
             {TRIAL_PARALLELISM}: --capacities {} (idle CPU {:.0}%).",
            figures.join(","),
            100.0 * idle.share()?
        );
        Ok(capacities)
    }

    pub async fn submit(&self, jobs: &[RealJob], parallelism: u32) -> Result<Vec<String>> {
        try_join_all(jobs.iter().map(|job| job.submit(&self.flink, &self.kafka, parallelism))).await
    }

    /// One at a time, to spare the cores for jobs that are still draining.
    pub async fn judge(&self, jobs: &[RealJob], from: Time) -> Result<Vec<Truth>> {
        let mut truths = Vec::new();
        for job in jobs {
            truths.push(job.judge(&self.kafka, from).await?);
        }
        self.flink.ensure_quotas_hold()?;
        Ok(truths)
    }

    /// Plays each job the schedule that is made for the capacity of its slots.
    pub async fn feed(
        &self,
        tick: Duration,
        schedule: impl Fn(RecordsPerSec) -> String,
    ) -> Result<Feed> {
        let schedules = self.capacities.iter().copied().map(schedule);
        Feed::in_bursts(&self.kafka, &Vec::from_iter(self.jobs.iter().zip(schedules)), tick).await
    }
}

fn drain_rate(truth: &Truth) -> Result<RecordsPerSec> {
    let [first, last] = TRIAL_SPAN
        .map(|share| truth.moments().find(|it| it.backlog as f64 <= share * truth.records as f64));
    let (first, last) = first.zip(last).context("the backlog was not drained")?;
    ensure!(last.at > first.at, "the backlog was drained at once, so the quota does not hold");
    Ok(RecordsPerSec((first.backlog - last.backlog) as f64 / (last.at - first.at).0))
}
