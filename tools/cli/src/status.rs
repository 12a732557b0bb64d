//! `tidegate status`.

use std::io::IsTerminal;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use fleet::{Fleet, Health, JobView};
use proto_schemas::{Blocked, JobBlocker, Pause, RecordsPerSec, Seconds, Target, Time};
use serde::Serialize;
use serde_json::{Value, json};
use service_kit::bus::Bus;
use wording::Wording;

use crate::output::{self, cell};
use crate::shared_args::Format;
use crate::{brokers, nodes};

const WATCH_EVERY: Duration = Duration::from_secs(2);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Serialize)]
struct Row<'a> {
    target: &'a Target,
    state: &'a str,
    health: Health,
    lag: Option<Seconds>,
    objective: Option<Seconds>,
    arrival: Option<RecordsPerSec>,
    slots: Option<u32>,
    /// The time between its measurements.
    period: Option<Seconds>,
    #[serde(rename = "obstacles")]
    blockers: &'a [JobBlocker],
    pause: Option<Pause>,
    change: Option<views::Change>,
    waiting: Option<&'a Blocked>,
}

pub async fn print(bus: &Bus, format: Format) -> Result<()> {
    let fleet = read(bus).await?;
    if format.json { output::json(&json(&fleet)) } else { output::painted(text(&fleet)) }
}

/// An outage is shown, and outlasted.
pub async fn watch(bus: &Bus, format: Format) -> Result<()> {
    loop {
        let fleet = read(bus).await.map_err(|error| format!("{error:#}"));
        if format.json {
            output::line(fleet.map_or_else(|error| json!({"error": error}), |it| json(&it)))?;
        } else {
            let text = fleet.map_or_else(|error| format!("error: {error}"), |it| text(&it));
            output::line(if std::io::stdout().is_terminal() { CLEAR_SCREEN } else { "" })?;
            output::painted(format!("{}\n\n{text}", Time::now()))?;
        }
        tokio::time::sleep(WATCH_EVERY).await;
    }
}

async fn read(bus: &Bus) -> Result<Fleet> {
    let mut fleet = Fleet::read(bus).await?;
    fleet.read_kafka_replicas(bus).await?;
    Ok(fleet)
}

fn json(fleet: &Fleet) -> Value {
    let clusters = fleet.clusters.iter();
    let clusters =
        clusters.map(|it| json!({"name": it.cluster, "error": it.error, "slots": it.slots}));
    json!({
        "clusters": Vec::from_iter(clusters),
        "pause": fleet.pause_of_all,
        "replicas": fleet.replicas,
        "problems": fleet.problem_lines(),
        "jobs": Vec::from_iter(fleet.jobs.iter().map(row)),
        "brokers": Vec::from_iter(fleet.brokers.iter().map(brokers::json)),
        "nodes": Vec::from_iter(fleet.nodes.iter().map(nodes::json)),
    })
}

fn text(fleet: &Fleet) -> String {
    let mut tables = Vec::from_iter((!fleet.jobs.is_empty()).then(|| jobs(&fleet.jobs)));
    if !fleet.brokers.is_empty() {
        tables.extend(brokers::status(&fleet.brokers));
    }
    let mut lines = vec![match (tables.is_empty(), fleet.clusters.is_empty()) {
        (true, true) => "No metrics-collector has reported yet.".into(),
        (true, false) => "No jobs are known.".into(),
        _ => tables.join("\n\n"),
    }];
    lines.extend(fleet.nodes.iter().filter_map(nodes::status));
    let pause = fleet.pause_of_all.map(|Pause { until }| Blocked::Paused { until });
    lines.extend(pause.map(|pause| format!("All jobs: {}", pause.text())));
    lines.extend(fleet.absent_services().map(|service| format!("No {service} is running.")));
    for cluster in &fleet.clusters {
        lines.extend(cluster.error.iter().map(|it| format!("Cluster {}: {it}", cluster.cluster)));
    }
    let slow = |job: &JobView| Some(format!("Job {}: {}", job.target, job.slow_pace()?));
    lines.extend(fleet.jobs.iter().filter_map(slow));
    lines.extend(fleet.problem_lines());
    lines.join("\n")
}

fn jobs(jobs: &[JobView]) -> String {
    let cells = |job| {
        let Row { target, state, lag, objective, arrival, slots, .. } = row(job);
        [
            target.to_string(),
            state.into(),
            cell(lag),
            cell(objective),
            cell(arrival),
            cell(slots),
            change(job),
        ]
    };
    let header = ["JOB", "STATE", "LAG", "OBJECTIVE", "ARRIVING", "SLOTS", "CHANGE"];
    let style = |job: &JobView| match job.health() {
        Health::Late => AnsiColor::Red.on_default(),
        Health::AtRisk => AnsiColor::Yellow.on_default(),
        Health::Unknown | Health::Ended => Style::new().dimmed(),
        Health::Fine => Style::new(),
    };
    let styles = [Style::new().bold()].into_iter().chain(jobs.iter().map(style));
    let table = output::table(header, jobs.iter().map(cells));
    let lines = table.lines().zip(styles).map(|(line, style)| format!("{style}{line}{style:#}"));
    Vec::from_iter(lines).join("\n")
}

fn row(job: &JobView) -> Row<'_> {
    Row {
        target: &job.target,
        state: job.state(),
        health: job.health(),
        lag: job.load().and_then(|load| load.lag),
        objective: job.fresh().map(|it| it.objective),
        arrival: job.load().map(|load| load.arrival),
        slots: job.slots(),
        period: job.fresh().map(|it| it.period),
        blockers: job.fresh().map_or(&[], |it| &it.job.blockers),
        pause: job.record.pause,
        change: job.record.open.as_ref().map(views::change),
        waiting: job.record.waiting.as_ref(),
    }
}

fn change(job: &JobView) -> String {
    let row = row(job);
    let notes = [
        job.record.open.as_ref().map(|it| {
            format!(
                "{} {}: {}",
                it.id,
                wording::standing(it, row.waiting),
                wording::gist(&it.action)
            )
        }),
        row.pause.map(|_| "paused".into()),
        row.blockers.first().map(|_| "advice only".into()),
    ];
    output::joined(notes.into_iter().flatten(), "; ")
}
