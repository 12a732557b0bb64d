//! Scoring a submitted job from its own records.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use proto_schemas::{Seconds, Time};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Flink, eventually, fetched};

pub struct Submitted {
    pub id: String,
    pub starts: Time,
    pub ends: Time,
    pub(crate) log: PathBuf,
    pub(crate) arguments: Vec<String>,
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
    /// For how long some record had waited longer than the objective.
    pub seconds_over: f64,
}

#[derive(Debug, Deserialize)]
pub struct SkewAudit {
    /// How many keys and windows were checked, against the schedule and against `keyBy`.
    pub results: u64,
    pub wrong: u64,
    pub unlike_key_by: u64,
    pub throughput: f64,
    /// Unknown if the results were still to come.
    pub p99_latency: Option<f64>,
    /// The accumulators that a key had in a window, on average.
    pub copies: Option<f64>,
    /// For each hot key, the seconds from its first record until each instance had had one.
    pub sightings: BTreeMap<String, Vec<f64>>,
}

impl SkewAudit {
    pub fn is_exact(&self) -> bool {
        self.results > 0 && self.wrong == 0 && self.unlike_key_by == 0
    }
}

impl Audit {
    pub fn is_exact(&self) -> bool {
        self.records > 0 && self.missing == 0 && self.wrong_keys == 0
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
        self.run(
            "Audit",
            &["--score-from", &from.0.to_string(), "--objective", &objective.0.to_string()],
        )
        .await
    }

    /// Turns on or off one of the faults that a job or its feed looks for.
    pub fn mark(&self, fault: &str, on: bool) -> Result<()> {
        let marker = self.log.join(fault);
        Ok(if on { std::fs::write(marker, "") } else { std::fs::remove_file(marker) }?)
    }

    /// The second field of each line in the job's logs of one kind, such as `results`.
    pub fn logged(&self, kind: &str) -> Result<Vec<String>> {
        let mut fields = Vec::new();
        for path in self.log.read_dir()?.flatten().map(|entry| entry.path()) {
            if path.extension().is_some_and(|extension| extension == kind) {
                let text = std::fs::read_to_string(path)?;
                let whole = text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
                fields.extend(whole.filter_map(|line| Some(line.split(',').nth(1)?.to_owned())));
            }
        }
        Ok(fields)
    }

    /// Returns when the load ends.
    pub fn end_load(&self) -> Result<Time> {
        // Readers look for this file once a second, and none may have read past the time in it.
        let end = Time::now() + Seconds(3.0);
        std::fs::write(self.log.join("end"), end.millis().to_string())?;
        Ok(end.min(self.ends))
    }

    /// Ends the load of a `SkewJob` early if need be, waits for the job to finish, and checks every result.
    pub async fn finish(&self, flink: &Flink, patience: u64) -> Result<SkewAudit> {
        self.end_load()?;
        let finished = async || {
            let state = flink.get(&format!("jobs/{}", self.id)).await?["state"].take();
            ensure!(state == "FINISHED", "the job is {state}");
            Ok(())
        };
        eventually(patience, finished).await?;
        self.skew_audit(&["--finished", "true"]).await
    }

    /// Scores a `SkewJob` on the results that it has so far.
    pub async fn skew_audit(&self, options: &[&str]) -> Result<SkewAudit> {
        self.run("SkewAudit", options).await
    }

    async fn run<T: DeserializeOwned>(&self, class: &str, options: &[&str]) -> Result<T> {
        let output = tokio::process::Command::new("java")
            .args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"])
            .arg(std::env::join_paths([
                fetched("jvm/workloads/target/workloads.jar")?,
                fetched(".cache/flink-2")?.join("*"),
            ])?)
            .arg(format!("dev.tidegate.workloads.{class}"))
            .args(&self.arguments)
            .args(options)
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
