//! `make bench-real`: six jobs that do real work on real Kafka, judged from the broker's records.

mod accuracy;
mod args;
mod day;
mod idle;
mod rig;
mod samples;

use anyhow::{Context, Result, ensure};
use args::{Args, Part, Release};
use clap::{Parser, ValueEnum};
use rig::Rig;
use service_kit::process::cancelled_by_signal;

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
