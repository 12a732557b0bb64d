//! `make bench-fleet`: what Tidegate costs, from one job to a thousand, against a stand-in for Flink.

mod cost;
mod edges;
mod hard;
mod month;
mod replicas;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "cost,idle,wide,limits,large-replies,frozen-bus,replicas,month,hard"
    )]
    parts: Vec<Part>,
    /// The fleets whose cost is measured
    #[arg(long, value_delimiter = ',', default_value = "100,300,1000")]
    jobs: Vec<usize>,
    /// For how long each is measured, after its first minute
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Write an SVG chart of their cost here
    #[arg(long)]
    chart: Option<PathBuf>,
    #[command(flatten)]
    hard: hard::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Cost,
    Idle,
    Wide,
    Limits,
    LargeReplies,
    FrozenBus,
    Replicas,
    Month,
    Hard,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    for part in &args.parts {
        match part {
            Part::Cost => {
                let chart = cost::run(&args.jobs, args.minutes).await?;
                args.chart.iter().try_for_each(|path| chart.write(path))?;
            }
            Part::Idle => edges::idle().await?,
            Part::Wide => edges::wide().await?,
            Part::Limits => edges::limits().await?,
            Part::LargeReplies => edges::large_replies().await?,
            Part::FrozenBus => edges::frozen_bus().await?,
            Part::Replicas => replicas::run().await?,
            Part::Hard => hard::run(&args.hard).await?,
            Part::Month => month::run().await?,
        }
    }
    Ok(())
}
