//! `make bench-real`: six jobs that do real work on real Kafka, judged from the broker's records.

mod accuracy;
mod day;
mod idle;
mod rig;
mod samples;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use proto_schemas::Seconds;
use rig::Rig;
use service_kit::process::cancelled_by_signal;
use testbed::real::Kind;

const OBJECTIVE: Seconds = Seconds(60.0);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Tidegate's lag, backlog and arrival rate against the truth
    Accuracy,
    /// A day of the taxi trace in auto mode
    Day,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Release {
    #[value(name = "2.2")]
    Two,
    #[value(name = "1.20")]
    One,
}

#[derive(Parser)]
struct Args {
    #[arg(long, value_delimiter = ',', default_value = "accuracy,day")]
    parts: Vec<Part>,
    /// Without it, accuracy runs on both and the day on 2.2
    #[arg(long, value_delimiter = ',')]
    flink: Vec<Release>,
    #[arg(long, value_delimiter = ',', default_values_t = Kind::value_variants().to_vec(), value_enum)]
    jobs: Vec<Kind>,
    /// The length of each load. Without it, 11 for accuracy and 30 for the day
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: Option<u32>,
    /// The CPU quota of a slot
    #[arg(long, default_value_t = 0.02)]
    cores_per_slot: f64,
    /// Records a second that a slot does, for each of the jobs, in place of measuring that
    #[arg(long, value_delimiter = ',')]
    capacities: Vec<f64>,
    /// Write each of accuracy's samples beside its truth here, as CSV
    #[arg(long)]
    samples: Option<PathBuf>,
    /// nyc_taxi.csv of the Numenta Anomaly Benchmark
    #[arg(long)]
    trace: Option<PathBuf>,
    /// The day's records arrive in a burst this often
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    burst_ms: u64,
    /// Give the day's Tidegate the broker's address
    #[arg(long)]
    kafka: bool,
    /// Print Tidegate's journal of the day
    #[arg(long)]
    journal: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(args.cores_per_slot >= 0.02, "--cores-per-slot is at least 0.02, the kernel's least");
    ensure!(
        [0, args.jobs.len()].contains(&args.capacities.len())
            && args.capacities.iter().all(|it| *it > 0.0),
        "--capacities needs a positive figure for each of the {} jobs",
        args.jobs.len()
    );
    // An interrupted run still removes its cgroups, as it is dropped.
    cancelled_by_signal()?.run_until_cancelled(run(&args)).await.context("interrupted")?
}

async fn run(args: &Args) -> Result<()> {
    let trace = args.parts.contains(&Part::Day).then(|| {
        let path = args.trace.as_deref();
        testbed::taxi_day(path.context("the day needs --trace, or TIDEGATE_TEST_DATA for `make`")?)
    });
    let trace = trace.transpose()?;
    let releases =
        |usual: &[Release]| if args.flink.is_empty() { usual } else { &args.flink }.to_vec();
    let mut exact = true;
    if args.parts.contains(&Part::Accuracy) {
        let mut all = Vec::new();
        for release in releases(Release::value_variants()) {
            let rig = Rig::start(release, args).await?;
            exact &= accuracy::run(&rig, args.minutes.unwrap_or(11), &mut all).await?;
            if let Some(path) = &args.samples {
                std::fs::write(path, samples::csv(&all))
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            rig.flink.stop().await?;
        }
    }
    if let Some(trace) = trace {
        for release in releases(&[Release::Two]) {
            let rig = Rig::start(release, args).await?;
            exact &= day::run(&rig, &trace, args).await?;
            rig.flink.stop().await?;
        }
    }
    ensure!(exact, "some results were lost, doubled or wrong");
    Ok(())
}
