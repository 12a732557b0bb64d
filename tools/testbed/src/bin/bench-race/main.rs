//! `make bench-race`: Tidegate against the `threshold` policy on real Flink, with the same jobs and loads.

mod pairs;
mod score;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use futures::future::{join_all, try_join_all};
use pairs::{Kind, LEAD_IN, Pair};
use proto_schemas::{Seconds, Time};
use score::Outcome;
use testbed::{Audit, Flink, Kafka, Peer, Setup, Tidegate, Workload, taxi_day};

/// `None` is Tidegate.
const CONTENDERS: [Option<Peer>; 3] = [None, Some(Peer::Tuned), Some(Peer::Fastest)];
/// From a job's submission to its first record.
const LEAD: Seconds = Seconds(12.0);
/// Service times are 16 times those of the step load, to spare the cores. The smallest buffers
/// that Flink allows then hold twice as much work as they do there.
const SMALL_BUFFERS: [&str; 1] = ["taskmanager.memory.segment-size: 4kb"];
const DRAIN_PATIENCE: u64 = 240;

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// How many pairs run at a time; four saturate two cores
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    at_once: u8,
    /// Only these pairs
    #[arg(long, value_delimiter = ',')]
    pairs: Vec<String>,
    /// nyc_taxi.csv of the Numenta Anomaly Benchmark
    #[arg(long)]
    trace: Option<PathBuf>,
    /// Write an SVG chart here
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Print Tidegate's journal
    #[arg(long)]
    journal: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let day = args.trace.as_deref().map(taxi_day).transpose()?;
    if day.is_none() {
        println!("Without TIDEGATE_TEST_DATA, the two pairs on the taxi trace are left out.");
    }
    let mut pairs = pairs::all(day.as_deref());
    pairs.retain(|pair| args.pairs.is_empty() || args.pairs.iter().any(|name| name == pair.name));
    ensure!(pairs.len() >= args.pairs.len(), "--pairs names one that there is not");
    let setup = Setup { slots: 200, sql: true, ..Setup::tuned() }.with(&SMALL_BUFFERS);
    let clusters = try_join_all(CONTENDERS.map(|_| Flink::start(setup.clone()))).await?;
    let heats = Vec::from_iter(
        (1..=args.runs)
            .flat_map(|run| pairs.iter().map(move |pair| (format!("{}-{run}", pair.name), pair))),
    );
    let objectives = heats
        .iter()
        .map(|(name, it)| format!("[jobs.{name}]\nlag_objective = '{}s'\n", it.objective));
    let mut tidegate = Tidegate::up(
        &String::from_iter(objectives),
        &["--flink", &clusters[0].url, "--mode", "auto"],
    )
    .await?;

    // Heats start at even intervals, so that their peaks and restarts do not coincide.
    let longest = pairs.iter().map(Pair::seconds).max().unwrap_or(0);
    let interval = (Seconds(longest.into()) + LEAD) / f64::from(args.at_once);
    let results = (0..).zip(&heats).map(async |(number, (name, pair))| {
        let delay = interval * f64::from(number) + Seconds(rand::random_range(0.0..5.0));
        tokio::time::sleep(delay.duration()).await;
        heat(name, pair, &clusters).await.inspect_err(|error| println!("{name}: {error:#}")).ok()
    });
    let mut outcomes = Vec::from_iter(pairs.iter().map(Outcome::new));
    let results = join_all(results).await;
    for (number, audits) in results.iter().enumerate() {
        audits.iter().for_each(|audits| outcomes[number % pairs.len()].add(audits));
    }
    if args.journal {
        print!("{}", tidegate.run(&["history", "--limit", "10000"]).await?);
    }
    tidegate.stop().await?;
    try_join_all(clusters.into_iter().map(Flink::stop)).await?;
    println!("{}", score::report(&outcomes));
    ensure!(results.iter().all(Option::is_some), "some heats failed, and are left out above");
    println!(
        "Every count was exact. The peer is the `threshold` policy, not Apache's own program."
    );
    args.chart.map_or(Ok(()), |path| score::chart(&outcomes).write(&path))
}

/// One pair, on every contender's cluster at the same moment.
async fn heat(name: &str, pair: &Pair, clusters: &[Flink]) -> Result<Vec<Audit>> {
    let (schedule, mut kafka) = (pair.schedule(), None);
    let workload = match pair.kind {
        Kind::Linear => Workload::new(&schedule),
        Kind::Join => Workload::joining(&schedule, kafka.insert(Kafka::for_a_join().await?)),
        Kind::Sql => Workload::in_sql(&schedule),
    };
    let options = pair.options().into_iter();
    let workload =
        options.fold(workload.with("name", name), |it, (name, value)| it.with(name, value));
    let starts = Time::now() + LEAD;
    let jobs =
        try_join_all(clusters.iter().map(|flink| workload.submit_for(flink, starts))).await?;
    kafka.iter_mut().try_for_each(|kafka| kafka.feed(&jobs[0]))?;
    let runs = CONTENDERS.into_iter().zip(clusters).zip(&jobs).map(async |((peer, flink), job)| {
        let audit = job.audit(Seconds(LEAD_IN.into()), Seconds(pair.objective), DRAIN_PATIENCE);
        let audit = match peer {
            Some(peer) => peer.control_until(&flink.url, &job.id, audit).await?,
            None => audit.await?,
        };
        flink.cancel(&job.id).await?;
        ensure!(audit.is_exact(), "the counts are wrong under {peer:?}: {audit:?}");
        Ok(audit)
    });
    let audits = Result::<Vec<_>>::from_iter(join_all(runs).await)?;
    let scores =
        audits.iter().map(|it| (it.slot_seconds.round(), it.restarts, it.seconds_over.round()));
    println!("{name}, from {starts}: {:?}", Vec::from_iter(scores));
    Ok(audits)
}
