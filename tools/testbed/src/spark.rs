//! The queue application of `jvm/spark-workload`, on unmodified Spark with two executor processes.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use service_kit::process::Tethered;
use tempfile::TempDir;

use crate::{Tidegate, fetched, java};

pub struct SparkApp {
    driver: Tethered,
    folder: TempDir,
}

#[derive(Debug, Deserialize)]
pub struct SparkAudit {
    pub records: u64,
    pub missing: u64,
    pub doubled: u64,
    /// Seconds from a record's arrival to its batch's output.
    pub mean_delay: f64,
    pub p99_delay: f64,
    /// Of the receivers.
    pub core_seconds: f64,
    pub most_readers: u32,
    pub last_readers: u32,
}

impl SparkApp {
    pub fn start(tidegate: &Tidegate, schedule: &str, options: &[&str]) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("tidegate-spark-").tempdir()?;
        // Executors work in a folder under Spark's home, so each run has a home of its own.
        std::os::unix::fs::symlink(fetched(".cache/spark/jars")?, folder.path().join("jars"))?;
        let log = File::create(folder.path().join("driver.log"))?;
        let mut command = java(
            folder.path(),
            &["jvm/spark-workload/target/spark-workload.jar", ".cache/spark/jars"],
        )?;
        command
            .args(
                ["sun.nio.ch", "java.nio", "java.lang.invoke"]
                    .map(|it| format!("--add-opens=java.base/{it}=ALL-UNNAMED")),
            )
            .args([
                "dev.tidegate.workloads.QueueApp",
                "--log",
                ".",
                "--schedule",
                schedule,
                "--data-dir",
            ])
            .arg(tidegate.folder())
            .args(options)
            .env("SPARK_HOME", folder.path())
            .envs([("SPARK_SCALA_VERSION", "2.13"), ("SPARK_LOCAL_IP", "127.0.0.1")])
            .stdout(log.try_clone()?)
            .stderr(log);
        Ok(Self { driver: Tethered::spawn(&mut command)?, folder })
    }

    /// It has the driver's log, and the executors' under `work/`.
    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    /// The executor's process id for each receiver that is connected to the queue, oldest first.
    pub fn readers(&self) -> Vec<i32> {
        let text = fs::read_to_string(self.folder.path().join("readers")).unwrap_or_default();
        text.lines().filter_map(|line| line.parse().ok()).collect()
    }

    pub fn kill_newest_readers_executor(&self) -> Result<()> {
        let id =
            self.readers().pop().and_then(Pid::from_raw).context("no receiver is connected")?;
        Ok(kill_process(id, Signal::KILL)?)
    }

    /// Waits for the schedule to end and the application to stop.
    pub async fn audit(&mut self) -> Result<SparkAudit> {
        let ended = self.driver.ended().await?;
        let read = |name| fs::read_to_string(self.folder.path().join(name));
        ensure!(ended.success(), "the driver failed:\n{}", read("driver.log")?);
        Ok(serde_json::from_str(&read("audit.json")?)?)
    }
}
