//! How idle the machine is. On a saturated one, a slot does not get its quota.

use anyhow::{Context, Result};
use proto_schemas::{Seconds, Time};

pub struct IdleMeter {
    idle: u64,
    all: u64,
}

impl IdleMeter {
    pub fn start() -> Result<Self> {
        let stat = std::fs::read_to_string("/proc/stat")?;
        let cores = stat.lines().next().context("/proc/stat is empty")?;
        // User, nice, system, idle, waiting for a disk, two kinds of interrupt, and stolen.
        let ticks = cores.split_whitespace().skip(1).take(8).map(str::parse);
        let ticks = Result::<Vec<u64>, _>::from_iter(ticks)?;
        Ok(Self { idle: ticks.iter().skip(3).take(2).sum(), all: ticks.iter().sum() })
    }

    /// Of all cores' time since the start.
    pub fn share(&self) -> Result<f64> {
        let now = Self::start()?;
        Ok(now.idle.saturating_sub(self.idle) as f64 / (now.all - self.all) as f64)
    }
}

/// The least idle share of any minute from now on.
pub async fn in_busiest_minute(until: Time) -> Result<f64> {
    let mut least = 1.0_f64;
    while Time::now() < until {
        let minute = IdleMeter::start()?;
        tokio::time::sleep((until - Time::now()).min(Seconds(60.0)).duration()).await;
        least = least.min(minute.share()?);
    }
    Ok(least)
}
