//! What a process has used, from `/proc`.

use std::fs;

use anyhow::{Context, Result};

const TICKS_PER_SECOND: f64 = 100.0;

/// User and system time, in seconds.
pub fn cpu(process: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let fields = stat.rsplit_once(") ").context("it has no name")?.1.split(' ');
    let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(ticks / TICKS_PER_SECOND)
}

/// The most that has ever been resident.
pub fn peak_megabytes(process: u32) -> Result<f64> {
    megabytes(process, "VmHWM:")
}

pub fn resident_megabytes(process: u32) -> Result<f64> {
    megabytes(process, "VmRSS:")
}

pub fn open_files(process: u32) -> Result<usize> {
    Ok(fs::read_dir(format!("/proc/{process}/fd"))?.count())
}

fn megabytes(process: u32, label: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(label)).context("it has ended")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
}

/// The NATS server that `tidegate up` has started.
pub fn nats_of(process: u32) -> Result<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))?.flatten();
    let children =
        String::from_iter(threads.flat_map(|it| fs::read_to_string(it.path().join("children"))));
    let is_nats = |id: &&str| {
        fs::read_to_string(format!("/proc/{id}/comm")).is_ok_and(|it| it == "nats-server\n")
    };
    Ok(children.split(' ').find(is_nats).context("it runs no nats-server")?.parse()?)
}

pub fn megabytes_in(folder: &std::path::Path) -> f64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(it) if it.is_dir() => megabytes_in(&entry.path()),
        it => it.map_or(0.0, |it| it.len() as f64 / 1e6),
    };
    entries.map(size).sum()
}
