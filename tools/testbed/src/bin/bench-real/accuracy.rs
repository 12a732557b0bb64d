//! The jobs at a fixed size go through a backfill and an overload, while two Tidegates watch.

use std::time::Duration;

use anyhow::Result;
use planning::Incoming;
use proto_schemas::{Diagnosis, Seconds, Time};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::Tidegate;
use testbed::real::{self, Feed, Moment};
use tokio::task::JoinHandle;

use crate::args::OBJECTIVE;
use crate::idle::IdleMeter;
use crate::rig::Rig;
use crate::samples::{self, Evidence, Phase, Sample};

const PARALLELISM: u32 = 3;
const BACKFILL_AGE: Seconds = Seconds(3.0 * 3600.0);
/// The share of the run that the backfill would take if nothing else arrived.
const BACKFILL_WORK: f64 = 0.11;
/// Loads, as shares of the job's capacity.
const USUAL_LOAD: f64 = 0.4;
const OVERLOAD: f64 = 1.8;
/// The shares of the run at which the overload begins and ends.
const OVERLOAD_SPAN: [f64; 2] = [0.38, 0.53];
/// Outside the overload, a job with less lag than this is steady.
const CAUGHT_UP: Seconds = Seconds(3.0);

/// Adds to `all`, prints the scores, and tells whether every job's results were exact.
pub async fn run(rig: &Rig, minutes: u32, all: &mut Vec<Sample>) -> Result<bool> {
    let (length, slots) = (f64::from(60 * minutes), f64::from(PARALLELISM));
    let backlogs = rig.capacities.iter().map(|it| (it.0 * slots * length * BACKFILL_WORK) as u64);
    real::backfill(&rig.kafka, &Vec::from_iter(rig.jobs.iter().zip(backlogs)), BACKFILL_AGE)
        .await?;
    let watchers =
        [Watcher::start(rig, Evidence::Kafka).await?, Watcher::start(rig, Evidence::Flink).await?];

    let [rise, fall] = OVERLOAD_SPAN.map(|share| (share * length).round());
    let feed = rig.feed(Feed::SMOOTH, |capacity| {
        let [usual, high] =
            [USUAL_LOAD, OVERLOAD].map(|share| (capacity.0 * slots * share).round());
        format!("{usual}:{rise},{high}:{},{usual}:{}", fall - rise, length - fall)
    });
    let feed = feed.await?;
    let (starts, idle) = (feed.starts, IdleMeter::start()?);
    let ids = rig.submit(&rig.jobs, PARALLELISM).await?;
    let mut running_from = Vec::new();
    for id in &ids {
        running_from.push(first_running(rig, id).await?);
    }
    feed.ended().await?;
    let (ends, idle) = (starts + Seconds(length), idle.share()?);
    let mut seen = Vec::new();
    for watcher in watchers {
        seen.extend(watcher.stop().await?);
    }

    let phase = |truth: &Moment| match truth.at - starts {
        elapsed if truth.lag > elapsed + CAUGHT_UP => Phase::Backfilling,
        elapsed if (rise..fall).contains(&elapsed.0) => Phase::Overloaded,
        _ if truth.lag > CAUGHT_UP => Phase::CatchingUp,
        _ => Phase::Steady,
    };
    // A diagnosis's window may reach back to before the feed.
    let truths = rig.judge(&rig.jobs, starts - OBJECTIVE).await?;
    let earlier = all.len();
    for ((job, truth), from) in rig.jobs.iter().zip(&truths).zip(running_from) {
        println!("{}: {truth}", job.name);
        let own = seen
            .iter()
            .filter(|(_, it)| it.target.name == job.name && from <= it.at && it.at <= ends);
        all.extend(own.filter_map(|(evidence, diagnosis)| {
            Sample::new(rig.release, *evidence, diagnosis, truth, starts, phase)
        }));
    }
    println!("{}", samples::report(&all[earlier..]));
    println!("Idle CPU: {:.0}%.", 100.0 * idle);
    Ok(truths.iter().all(real::Truth::is_exact))
}

/// When the last of the job's vertices began to run.
async fn first_running(rig: &Rig, id: &str) -> Result<Time> {
    let job = rig.flink.get(&format!("jobs/{id}")).await?;
    let mut latest = 0;
    for vertex in
        job["vertices"].as_array().into_iter().flatten().filter_map(|it| it["id"].as_str())
    {
        let times = rig.flink.get(&format!("jobs/{id}/vertices/{vertex}/subtasktimes")).await?;
        let subtasks = times["subtasks"].as_array().into_iter().flatten();
        latest =
            subtasks.filter_map(|it| it["timestamps"]["RUNNING"].as_i64()).fold(latest, i64::max);
    }
    Ok(Time::from_millis(latest))
}

/// A Tidegate that only advises, and each diagnosis that it makes.
struct Watcher {
    evidence: Evidence,
    tidegate: Tidegate,
    listener: JoinHandle<()>,
    diagnoses: std::sync::mpsc::Receiver<Diagnosis>,
}

impl Watcher {
    async fn start(rig: &Rig, evidence: Evidence) -> Result<Self> {
        let objective = format!("{}s", OBJECTIVE.0);
        let mut arguments = vec!["--flink", &rig.flink.url, "--lag-objective", &objective];
        if evidence == Evidence::Kafka {
            arguments.extend(["--kafka", &rig.kafka.address]);
        }
        let tidegate = Tidegate::up("", &arguments).await?;
        println!("To look around: tidegate --data-dir {} status", tidegate.folder().display());
        let bus =
            Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
        let mut subscription = bus.subscribe::<Diagnosis>().await?;
        let (sender, diagnoses) = std::sync::mpsc::channel();
        let listener = tokio::spawn(async move {
            let _connection = bus;
            while let Ok(delivery) = subscription.next().await {
                if let Some(envelope) = delivery.open::<Diagnosis>() {
                    let _ = sender.send(envelope.body);
                }
            }
        });
        Ok(Self { evidence, tidegate, listener, diagnoses })
    }

    async fn stop(mut self) -> Result<Vec<(Evidence, Diagnosis)>> {
        self.listener.abort();
        self.tidegate.stop().await?;
        Ok(self.diagnoses.try_iter().map(|it| (self.evidence, it)).collect())
    }
}
