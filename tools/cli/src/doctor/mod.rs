//! `tidegate doctor`: what keeps Tidegate from acting, or from acting in time.

mod jobs;
mod kafka;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fleet::Fleet;
use jobs::{Patient, examine};
use proto_schemas::Cause;
use serde::Serialize;
use service_kit::bus::Bus;
use service_kit::config::Config;

use crate::args::Format;
use crate::output;

#[derive(Serialize)]
pub struct Finding {
    subject: String,
    level: Level,
    message: String,
    /// The line of Flink configuration that mends it.
    setting: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Ok,
    Warning,
    Problem,
}

/// Reads the clusters itself, so it needs no running Tidegate.
pub async fn from_clusters(config: &Config) -> Vec<Finding> {
    let inspections =
        config.clusters.iter().map(|(name, cluster)| metrics_collector::inspect(name, cluster));
    let (clusters, jobs): (Vec<_>, Vec<_>) =
        futures::future::join_all(inspections).await.into_iter().unzip();
    let patient = |(target, job, gap)| Patient {
        objective: config.policy(&target).lag_objective,
        target,
        job,
        gap,
    };
    let patients: Vec<_> = jobs.into_iter().flatten().map(patient).collect();
    let mut findings = examine(config, &clusters, &patients);
    for (name, settings) in &config.kafka {
        findings.extend(kafka::from_cluster(name, settings).await);
    }
    findings
}

/// Takes what a running Tidegate has read.
pub async fn from_bus(bus: &Bus, config: &Config) -> Result<Vec<Finding>> {
    let fleet = Fleet::read(bus).await?;
    ensure!(
        !fleet.clusters.is_empty(),
        "no metrics-collector has reported yet; name a cluster with --flink URL or --kafka ADDR"
    );
    let patients = fleet.jobs.into_iter().filter_map(|job| job.diagnosis).map(|it| {
        let gap = if let Cause::NotEnoughData { gap } = it.cause { Some(gap) } else { None };
        Patient { target: it.target, job: it.job, gap, objective: it.objective }
    });
    let mut findings = examine(config, &fleet.clusters, &patients.collect::<Vec<_>>());
    findings.extend(fleet.brokers.iter().flat_map(kafka::from_view));
    findings.extend(fleet.problems.iter().map(|problem| Finding {
        subject: "Tidegate".into(),
        level: Level::Problem,
        message: problem.to_string(),
        setting: None,
    }));
    Ok(findings)
}

/// Fails if there is a problem, as opposed to a warning.
pub fn print(findings: Vec<Finding>, format: Format) -> Result<()> {
    if format.json {
        output::json(&findings)?;
    } else {
        for group in findings.chunk_by(|a, b| a.subject == b.subject) {
            output::line(&group[0].subject)?;
            for Finding { level, message, .. } in group {
                output::line(format!(
                    "  {:<8} {message}",
                    serde_json::to_value(level)?.as_str().unwrap_or_default()
                ))?;
            }
        }
        let settings: BTreeSet<_> =
            findings.iter().filter_map(|it| it.setting.as_deref()).collect();
        if !settings.is_empty() {
            output::line(format!(
                "\nSettings to change in Flink's configuration:\n  {}",
                Vec::from_iter(settings).join("\n  ")
            ))?;
        }
    }
    let problems = findings.iter().filter(|finding| finding.level == Level::Problem).count();
    ensure!(problems == 0, "problems found: {problems}");
    Ok(())
}
