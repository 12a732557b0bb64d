//! One day of `nyc_taxi.csv`, from the Numenta Anomaly Benchmark.

use std::path::Path;

use anyhow::{Context, Result};

const DAY: &str = "2014-07-15";

/// The passengers of each half hour.
pub fn taxi_day(path: &Path) -> Result<Vec<f64>> {
    let text =
        std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let rates = text
        .lines()
        .filter(|line| line.starts_with(DAY))
        .map(|line| line.rsplit(',').next()?.parse().ok());
    let rates: Option<Vec<_>> = rates.collect();
    rates
        .filter(|it| it.len() == 48)
        .with_context(|| format!("{} lacks the half hours of {DAY}", path.display()))
}
