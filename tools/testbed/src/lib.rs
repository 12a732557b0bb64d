//! Real NATS, Flink and Tidegate processes on loopback, for the demo, the tests and the benchmarks.
//! Each ends when its handle is dropped. `make` fetches what they run.

mod audit;
pub mod chart;
mod crowd;
pub mod docker;
mod flink;
mod journal;
mod kafka;
mod peer;
pub mod real;
mod spark;
pub mod stand_in;
mod storm;
mod taxi;
mod tidegate;
mod tier_load;
pub mod usage;
mod workload;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use self::flink::{Flink, Setup, Sizes};
use anyhow::{Context, Result, bail, ensure};
pub use audit::{Audit, SkewAudit, Submitted};
pub use crowd::crowded_broker;
pub use journal::stored_change;
pub use kafka::{Kafka, KafkaSetup, kafka_client};
pub use peer::Peer;
use rustix::process::{Pid, Signal, kill_process};
use service_kit::process::Tethered;
pub use spark::{SparkApp, SparkAudit};
pub use stand_in::{Manner, Size, StandIn, StandInFleet};
pub use storm::{Storm, StormAudit};
pub use taxi::taxi_day;
pub use tidegate::Tidegate;
pub use tier_load::TierLoad;
pub use workload::Workload;

/// A file or folder of the checkout that `make` produces.
pub fn fetched(relative: &str) -> Result<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative);
    ensure!(path.exists(), "{relative} is missing; `make test` fetches and builds it");
    Ok(path.canonicalize()?)
}

/// A small JVM that works in `folder`. Its classpath is of fetched jars and folders of jars.
fn java(folder: &Path, classpath: &[&str]) -> Result<tokio::process::Command> {
    let entry =
        |it: &&str| fetched(it).map(|path| if path.is_dir() { path.join("*") } else { path });
    let mut command = Tethered::command("java");
    command
        .args([
            "-Xmx512m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "--add-opens=java.base/java.util=ALL-UNNAMED",
            "-cp",
        ])
        .arg(std::env::join_paths(classpath.iter().map(entry).collect::<Result<Vec<_>>>()?)?)
        .arg(format!("-Djava.io.tmpdir={}", folder.display()))
        .current_dir(folder);
    Ok(command)
}

/// SIGKILL, as in a crash.
async fn kill(process: &mut Tethered) -> Result<()> {
    signal(process.id().context("it has ended")?, Signal::KILL)?;
    Ok(process.ended().await.map(drop)?)
}

pub fn signal(process: u32, signal: Signal) -> Result<()> {
    Ok(kill_process(Pid::from_raw(process.cast_signed()).context("it is no process")?, signal)?)
}

/// It is below the range that the system gives out, so no connection takes it before its server does.
pub fn free_port() -> Result<u16> {
    let mut ports = (0..100).map(|_| rand::random_range(10_000..32_000));
    ports
        .find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .context("no port is free")
}

/// Repeats `probe` until it succeeds. After `seconds`, fails with what it last said.
pub async fn eventually<T, F: Future<Output = Result<T>>>(
    seconds: u64,
    mut probe: impl FnMut() -> F,
) -> Result<T> {
    let began = Instant::now();
    loop {
        match probe().await {
            Ok(found) => return Ok(found),
            Err(error) if began.elapsed().as_secs() >= seconds => {
                bail!("after {seconds} s: {error:#}")
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(400)).await,
        }
    }
}
