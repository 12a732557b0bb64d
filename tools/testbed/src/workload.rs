//! Submitting the linear job of `jvm/workloads`, and scoring it from its own records.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use proto_schemas::{Seconds, Time};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::{Flink, eventually, fetched};

/// Records begin to arrive this long after submission, by when the job runs.
const LEAD: Seconds = Seconds(6.0);

#[derive(Clone)]
pub struct Workload {
    /// Phases such as `400:90,400-2000:60`, in records a second and seconds.
    schedule: String,
    options: Vec<String>,
}

pub struct Submitted {
    pub id: String,
    pub starts: Time,
    pub ends: Time,
    arguments: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Audit {
    pub records: u64,
    pub missing: u64,
    pub wrong_keys: u64,
    pub peak_backlog: u64,
    pub peak_lag: f64,
    pub late_records: u64,
    pub slot_seconds: f64,
    pub restarts: u32,
    pub restarts_before_scoring: u32,
    pub first_restart: Option<f64>,
}

impl Audit {
    pub fn is_exact(&self) -> bool {
        self.records > 0 && self.missing == 0 && self.wrong_keys == 0
    }
}

impl Workload {
    pub fn new(schedule: &str) -> Self {
        Self { schedule: schedule.into(), options: Vec::new() }
    }

    /// Sets one of the options of `LinearJob`.
    pub fn with(mut self, option: &str, value: impl ToString) -> Self {
        self.options.extend([format!("--{option}"), value.to_string()]);
        self
    }

    pub async fn submit(&self, flink: &Flink) -> Result<Submitted> {
        let starts = Time::now() + LEAD;
        let lengths = self
            .schedule
            .split(',')
            .map(|phase| phase.rsplit(':').next().unwrap_or_default().parse().map(Seconds));
        let ends =
            starts + lengths.sum::<Result<Seconds, _>>().context("a phase is RATE:SECONDS")?;
        let log: PathBuf = tempfile::tempdir_in(flink.folder())?.keep();
        let mut arguments =
            ["--start", &starts.millis().to_string(), "--schedule", &self.schedule, "--log"]
                .map(String::from)
                .to_vec();
        arguments.push(log.display().to_string());
        arguments.extend(self.options.clone());
        let body =
            json!({"entryClass": "dev.tidegate.workloads.LinearJob", "programArgsList": arguments});
        let reply = flink.send(Method::POST, "jars/workloads.jar/run", Some(body)).await?;
        Ok(Submitted {
            id: reply["jobid"].as_str().context("no job id")?.into(),
            starts,
            ends,
            arguments,
        })
    }
}

impl Submitted {
    /// Waits for the schedule to end and the job to drain, and scores the run from `score_from`.
    /// A run that is still inexact after `patience` seconds is returned as it is.
    pub async fn audit(
        &self,
        score_from: Seconds,
        objective: Seconds,
        patience: u64,
    ) -> Result<Audit> {
        tokio::time::sleep((self.ends + Seconds(1.0) - Time::now()).duration()).await;
        let drained = async || {
            let audit = self.score(score_from, objective).await?;
            ensure!(audit.is_exact());
            Ok(audit)
        };
        match eventually(patience, drained).await {
            Ok(audit) => Ok(audit),
            Err(_) => self.score(score_from, objective).await,
        }
    }

    async fn score(&self, from: Seconds, objective: Seconds) -> Result<Audit> {
        let output = tokio::process::Command::new("java")
            .args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"])
            .arg(fetched("jvm/workloads/target/workloads.jar")?)
            .arg("dev.tidegate.workloads.Audit")
            .args(&self.arguments)
            .args(["--score-from", &from.0.to_string(), "--objective", &objective.0.to_string()])
            .kill_on_drop(true)
            .output()
            .await?;
        ensure!(
            output.status.success(),
            "the audit failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}
