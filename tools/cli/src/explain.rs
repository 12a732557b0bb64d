//! `tidegate explain`: the cause, the numbers behind it, and what to do.

use anyhow::Result;
use fleet::{Fleet, JobView, Unknown};
use proto_schemas::{
    Blocked, Cause, Change, Diagnosis, Load, Operator, OperatorLoad, Origin, Pause, Time, grouped,
};
use service_kit::bus::Bus;
use wording::Recipe;
use wording::Wording;

use crate::output::{self, cell};
use crate::shared_args::Format;
use crate::{brokers, hot_keys, nodes, outlook, plans};

pub async fn print(bus: &Bus, name: &str, format: Format) -> Result<()> {
    let mut fleet = Fleet::read(bus).await?;
    let target = &match fleet.target(name).cloned() {
        Ok(target) => target,
        // It may still be the name of a Kafka topic or partition.
        Err(error) => {
            fleet.read_kafka_replicas(bus).await?;
            return brokers::explain_topic(&fleet.brokers, name, format)
                .unwrap_or(Err(error.into()));
        }
    };
    // A job that cannot be reached says so itself.
    let is_told = fleet.jobs.iter().any(|it| it.target == *target && it.unreachable.is_some());
    let cluster_error = fleet.error_of(&target.cluster).filter(|_| !is_told);
    let mut warnings = fleet.problem_lines();
    warnings.extend(cluster_error.map(|error| format!("Cluster {}: {error}", target.cluster)));
    if let Some(broker) = fleet.brokers.iter_mut().find(|broker| broker.target == *target) {
        broker.read_replicas(bus).await?;
        return brokers::explain(broker, warnings, fleet.pause_of_all, format);
    }
    if let Some(view) = fleet.nodes.iter().find(|it| it.target == *target) {
        return nodes::explain(bus, view, warnings, format).await;
    }
    let job = fleet.jobs.iter().find(|job| job.target == *target);
    let job = job.ok_or_else(|| {
        Unknown(format!("no cluster lists {target} now; `tidegate history` has its past"))
    })?;
    let text = paragraphs(job, warnings, fleet.pause_of_all).join("\n\n");
    if !format.json {
        return output::line(text);
    }
    let recipe = job.recipe();
    output::json(&serde_json::json!({
        "target": target,
        "ended": job.ended,
        "stale": job.stale,
        "diagnosis": job.diagnosis,
        "advice": job.advice,
        "plans": job.plans,
        "forecast": job.forecast,
        "skew": job.skew,
        "placement": job.placement,
        "change": job.record.open.as_ref().map(views::change),
        "waiting": job.record.waiting,
        "last_change": job.record.last.as_ref().map(views::change),
        "setting": recipe.as_ref().and_then(Recipe::setting),
        "command": recipe.as_ref().and_then(Recipe::command),
        "unreachable": job.unreachable,
        "owners": fleet.owners(target),
        "text": text,
    }))
}

fn paragraphs(job: &JobView, warnings: Vec<String>, pause_of_all: Option<Pause>) -> Vec<String> {
    let mut text = warnings;
    match (&job.ended, &job.unreachable, &job.diagnosis) {
        (Some(state), ..) => {
            text.push(format!("{} has ended ({state}), so Tidegate leaves it alone.", job.target))
        }
        (_, Some(unreachable), _) => {
            text.push(format!("{}: {}\n{unreachable}", job.target, job.state()))
        }
        (.., None) => text.push(format!("{} has no diagnosis yet.", job.target)),
        (.., Some(diagnosis)) => {
            let age = if job.stale {
                format!(" (as of {}; nothing is changed on stale metrics)", diagnosis.at)
            } else {
                String::new()
            };
            text.push(format!(
                "{}: {}{age}\n{}",
                job.target,
                wording::label(&diagnosis.cause),
                diagnosis.cause.text()
            ));
            text.extend(
                diagnosis
                    .other_causes
                    .iter()
                    .map(|it| format!("Also: {}\n{}", wording::label(it), it.text())),
            );
            text.extend(diagnosis.load.iter().flat_map(|load| numbers(diagnosis, load)));
            text.extend(job.slow_pace());
            text.extend(outlook::paragraph(job));
            text.extend(hot_keys::paragraphs(job));
            text.extend(rerouting(job));
            text.extend(advice(job));
            text.extend(plans::paragraph(&job.plans));
            text.extend(nodes::placement(&job.record, job.placement.as_ref()));
            text.extend(job.restraints(pause_of_all, Time::now()));
        }
    }
    text.extend(
        job.record
            .last
            .iter()
            .map(|change| format!("Last change, at {}: {}", change.since, change.text())),
    );
    text
}

fn numbers(diagnosis: &Diagnosis, load: &Load) -> [String; 2] {
    let mut summary = format!(
        "Over the last {}, {} arrived and {} were processed. ",
        load.window, load.arrival, load.throughput
    );
    if diagnosis.causes().any(|cause| matches!(cause, Cause::StuckPartition { .. })) {
        summary += "These figures leave out what is stuck. ";
    }
    summary += &match load.backlog.zip(load.lag) {
        Some((backlog, lag)) => {
            format!(
                "{} records wait. Lag is {lag}, against an objective of {}.",
                grouped(backlog),
                diagnosis.objective
            )
        }
        None => {
            "No source reports a backlog, so lag is unknown and the job is scaled on utilisation."
                .into()
        }
    };
    let operators = || diagnosis.job.operators.iter().zip(&load.operators);
    for (operator, own) in operators() {
        let evidence = own.lag_evidence.iter();
        summary
            .extend(evidence.map(|it| format!("\nThe lag of \"{}\" {}", operator.name, it.text())));
        if !own.stale_backlogs.is_empty() {
            let readers = Vec::from_iter(own.stale_backlogs.iter().map(u32::to_string)).join(", ");
            summary += &format!(
                "\n\"{}\" reports a backlog that never changes for readers that idle ({readers}). \
                 It is stale, and is not counted.",
                operator.name
            );
        }
    }
    let row = |(operator, own): (&Operator, &OperatorLoad)| {
        let capacity = own.service_time.filter(|it| it.is_within(0.5)).and_then(|service| {
            Some(format!(
                "{} ±{:.0}%",
                service.rate()?,
                100.0 * service.error.over(service.likely)?
            ))
        });
        let instances = operator.parallelism.to_string();
        [
            operator.name.clone(),
            instances,
            own.demand.to_string(),
            cell(own.busy),
            own.backpressured.to_string(),
            cell(capacity),
        ]
    };
    let (part, copies) = if diagnosis.job.engine.is_flink() {
        ("VERTEX", "SUBTASKS")
    } else {
        ("OPERATOR", "INSTANCES")
    };
    let header = [part, copies, "DEMAND", "BUSY", "BACKPRESSURED", "CAPACITY OF ONE"];
    let mut table = output::table(header, operators().map(row));
    for (operator, own) in operators().filter(|(_, own)| own.spread.hot_share.is_some()) {
        if let Some(factor) = own.partition_factor.filter(|factor| factor.fires()) {
            table += &format!(
                "\nImbalance adds about {:.1} ms to a record's wait at \"{}\". Flink does not report how \
                 arrival gaps and service times vary, so both coefficients of variation are taken as 1.",
                factor.extra_wait.0 * 1000.0,
                operator.name
            );
        }
    }
    [summary, table]
}

fn advice(job: &JobView) -> Option<String> {
    let Some((rescale, rationale, change)) = job.plan() else {
        return job.hold().map(|hold| format!("No change: {hold}"));
    };
    let purpose = rationale
        .map(|it| it.motive.text())
        .or(change.map(|it| it.origin.text()))
        .unwrap_or_default();
    let mut lines = vec![match change {
        Some(change) => {
            format!("Change {}, {}: {}, {purpose}.", change.id, change.stage, rescale.text())
        }
        None => format!("Advice: {}, {purpose}.", rescale.text()),
    }];
    lines.extend(rationale.and_then(|it| it.evidence.expected).map(|it| it.text()));
    lines.extend(rationale.map(|it| format!("Predicted: {}", it.prediction.text())));
    lines.extend(rationale.and_then(|it| it.limit.as_ref()).map(Wording::text));
    lines.extend(change.into_iter().flat_map(|change| progress(job, change)));
    if !change.is_some_and(|it| it.reason.is_some() || it.origin == Origin::Repair) {
        lines.extend(job.recipe().map(|recipe| recipe.to_string()));
    }
    Some(lines.join("\n"))
}

fn rerouting(job: &JobView) -> Option<String> {
    let change = job.record.open.as_ref()?;
    let heading = format!(
        "Change {}, {}: {}, {}.",
        change.id,
        change.stage,
        change.action.reroute()?.text(),
        change.origin.text()
    );
    Some(progress(job, change).fold(heading, |text, line| format!("{text}\n{line}")))
}

/// How the open change is going, and what it waits for.
fn progress(job: &JobView, change: &Change) -> impl Iterator<Item = String> {
    let waiting = match &job.record.waiting {
        Some(Blocked::Approval) => {
            Some(format!("To let it go ahead: tidegate approve {}", change.id))
        }
        // These are among the job's restraints, which have paragraphs of their own.
        Some(
            Blocked::Job { .. }
            | Blocked::Paused { .. }
            | Blocked::StandingBack { .. }
            | Blocked::OtherAutoscaler { .. }
            | Blocked::HarmedByRescale { .. },
        )
        | None => None,
        Some(wait) => Some(wait.text()),
    };
    let observed = change.effect.map(|effect| format!("Observed: {}", effect.text()));
    [
        change.power.map(|power| power.text()),
        observed,
        change.reason.as_ref().map(Wording::text),
        waiting,
    ]
    .into_iter()
    .flatten()
}
