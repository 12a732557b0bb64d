//! The settings of a run.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};
use proto_schemas::Seconds;
use testbed::real::Kind;

pub const OBJECTIVE: Seconds = Seconds(60.0);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Part {
    /// Tidegate's lag, backlog and arrival rate against the truth
    Accuracy,
    /// A day of the taxi trace in auto mode
    Day,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Release {
    #[value(name = "2.2")]
    Two,
    #[value(name = "1.20")]
    One,
}

#[derive(Parser)]
pub struct Args {
    #[arg(long, value_delimiter = ',', default_value = "accuracy,day")]
    pub parts: Vec<Part>,
    /// Without it, accuracy runs on both and the day on 2.2
    #[arg(long, value_delimiter = ',')]
    pub flink: Vec<Release>,
    #[arg(long, value_delimiter = ',', default_values_t = Kind::value_variants().to_vec(), value_enum)]
    pub jobs: Vec<Kind>,
    /// The length of each load. Without it, 11 for accuracy and 30 for the day
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    pub minutes: Option<u32>,
    /// The CPU quota of a slot
    #[arg(long, default_value_t = 0.02)]
    pub cores_per_slot: f64,
    /// Records a second that a slot does, for each of the jobs, in place of measuring that
    #[arg(long, value_delimiter = ',')]
    pub capacities: Vec<f64>,
    /// Write each of accuracy's samples beside its truth here, as CSV
    #[arg(long)]
    pub samples: Option<PathBuf>,
    /// nyc_taxi.csv of the Numenta Anomaly Benchmark
    #[arg(long)]
    pub trace: Option<PathBuf>,
    /// The day's records arrive in a burst this often
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    pub burst_ms: u64,
    /// Give the day's Tidegate the broker's address
    #[arg(long)]
    pub kafka: bool,
    /// Print Tidegate's journal of the day
    #[arg(long)]
    pub journal: bool,
}
