//! `tidegate doctor`: what keeps Tidegate from acting, or from acting in time.

mod finding;
mod jobs;
mod kafka;

use std::collections::BTreeSet;

use crate::engines::ENGINES;
use anyhow::{Result, ensure};
use config::Config;
use engine::{Inspection, Registry, UNNAMED};
use finding::{Finding, Level};
use fleet::Fleet;
use jobs::{CheckedJob, examine};
use proto_schemas::Cause;
use service_kit::bus::Bus;
use wording::Wording;

use crate::output;
use crate::shared_args::Format;

/// Reads the clusters itself, so it needs no running Tidegate. `None` if the settings name none, or
/// one that is reached only through the bus.
pub async fn from_clusters(config: &Config) -> Result<Option<Vec<Finding>>> {
    let clusters = Registry::connect(ENGINES, config)?;
    let named = clusters.iter().filter(|(name, _)| *name != UNNAMED);
    let inspections = futures::future::join_all(named.map(|(_, cluster)| cluster.inspect())).await;
    let inspections: Option<Vec<_>> = inspections.into_iter().collect();
    let Some(inspections) = inspections.filter(|all| !all.is_empty()) else { return Ok(None) };
    let (mut snapshots, mut checked_jobs, mut of_brokers) = (Vec::new(), Vec::new(), Vec::new());
    for Inspection { snapshot, jobs, brokers } in inspections {
        checked_jobs.extend(jobs.into_iter().map(|(target, job, gap)| CheckedJob {
            objective: config.policy(&target).lag_objective,
            target,
            job,
            gap,
        }));
        match config.kafka.get(&snapshot.cluster).filter(|_| snapshot.error.is_none()) {
            Some(settings) => {
                of_brokers.extend(kafka::from_brokers(&snapshot.cluster, settings, &brokers))
            }
            None => snapshots.push(snapshot),
        }
    }
    Ok(Some(examine(config, &snapshots, &checked_jobs).into_iter().chain(of_brokers).collect()))
}

/// Takes what a running Tidegate has read.
pub async fn from_bus(bus: &Bus, config: &Config) -> Result<Vec<Finding>> {
    let fleet = Fleet::read(bus).await?;
    ensure!(
        !fleet.clusters.is_empty(),
        "no metrics-collector has reported yet; name a cluster with --flink URL or --kafka ADDR"
    );
    let checked_jobs = fleet.jobs.into_iter().filter_map(|job| job.diagnosis).map(|it| {
        let gap = if let Cause::NotEnoughData { gap } = it.cause { Some(gap) } else { None };
        CheckedJob { target: it.target, job: it.job, gap, objective: it.objective }
    });
    let mut findings = examine(config, &fleet.clusters, &checked_jobs.collect::<Vec<_>>());
    findings.extend(fleet.brokers.iter().flat_map(kafka::from_view));
    findings.extend(fleet.problems.iter().map(|problem| Finding {
        subject: "Tidegate".into(),
        level: Level::Problem,
        message: problem.text(),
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
