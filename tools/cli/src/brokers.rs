//! What `status` and `explain` say of Kafka brokers.

use anyhow::Result;
use fleet::BrokerView;
use proto_schemas::Action;
use proto_schemas::{
    Blocked, Bytes, Change, LogDir, MoveReplicas, Pause, Placed, Seconds, Stage, Target, grouped,
    printable,
};
use serde_json::{Value, json};
use wording::Wording;

use crate::output::{self, cell};
use crate::shared_args::Format;

/// `status` is a summary. `explain` lists every replica.
const HOTTEST_IN_STATUS: usize = 20;

pub fn json(broker: &BrokerView) -> Value {
    let BrokerView { target, stale, verdict, replicas, record } = broker;
    json!({
        "target": target,
        "stale": stale,
        "verdict": verdict,
        "replicas": replicas,
        "pause": record.pause,
        "change": record.open.as_ref().map(views::change),
        "waiting": record.waiting,
        "progress": record.transfer.as_ref().and_then(|it| it.copy),
        "last_change": record.last.as_ref().map(views::change),
    })
}

fn change(broker: &BrokerView) -> String {
    let record = &broker.record;
    let change = record.open.as_ref().map(|change| {
        let what = broker.progress().unwrap_or(wording::gist(&change.action));
        format!("{} {}: {what}", change.id, wording::standing(change, record.waiting.as_ref()))
    });
    let notes = change.into_iter().chain(record.pause.map(|_| "paused".into()));
    output::joined(notes, "; ")
}

pub fn status(brokers: &[BrokerView]) -> Vec<String> {
    let row = |it: &BrokerView| {
        let verdict = it.verdict.as_ref();
        [
            it.target.to_string(),
            it.state().into(),
            cell(verdict.map(|it| grouped(it.replicas as u64))),
            cell(verdict.and_then(|it| it.traffic)),
            cell(verdict.and_then(|it| it.on_ssd)),
            change(it),
        ]
    };
    let header = ["BROKER", "STATE", "REPLICAS", "TRAFFIC", "ON SSD", "CHANGE"];
    let mut text = vec![output::table(header, brokers.iter().map(row))];
    let mut all: Vec<_> = brokers
        .iter()
        .flat_map(|it| it.replicas.iter().map(|replica| (&it.target, replica)))
        .collect();
    all.sort_by(|a, b| b.1.heat.unwrap_or_default().0.total_cmp(&a.1.heat.unwrap_or_default().0));
    if !all.is_empty() {
        let row = |(target, replica): &(&Target, &Placed)| {
            let [partition, _, _, heat, tier, reason] = replica_cells(replica);
            [partition, target.to_string(), heat, tier, reason]
        };
        let header = ["PARTITION", "BROKER", "HEAT", "TIER", "BECAUSE"];
        text.push(output::table(header, all.iter().take(HOTTEST_IN_STATUS).map(row)));
    }
    if let Some(more @ 1..) = all.len().checked_sub(HOTTEST_IN_STATUS) {
        text.push(format!(
            "{} more are cooler. `tidegate explain` lists those of a broker or a topic.",
            grouped(more as u64)
        ));
    }
    for broker in brokers {
        let blockers = broker.verdict.iter().flat_map(|it| &it.blockers);
        text.extend(blockers.map(|blocker| format!("{}: {}", broker.target, blocker.text())));
    }
    text
}

fn replica_cells(replica: &Placed) -> [String; 6] {
    let arrow = replica.moves_to.map(|tier| format!(" → {tier}")).unwrap_or_default();
    [
        replica.partition.to_string(),
        if replica.leader { "leader" } else { "follower" }.into(),
        replica.size.to_string(),
        cell(replica.heat),
        cell(replica.tier) + &arrow,
        replica.reason.text(),
    ]
}

pub fn explain(
    broker: &BrokerView,
    warnings: Vec<String>,
    pause_of_all: Option<Pause>,
    format: Format,
) -> Result<()> {
    let mut text = warnings;
    text.push(format!("{}: {}", broker.target, broker.state()));
    if let Some(verdict) = &broker.verdict {
        text.extend(verdict.blockers.iter().map(Wording::text));
        let served = verdict.traffic.zip(verdict.on_ssd);
        text.extend(served.map(|(traffic, share)| {
            format!("Its traffic is {traffic}, and {share} of that is on SSD.")
        }));
        text.extend((!verdict.dirs.is_empty()).then(|| directories(&verdict.dirs)));
    }
    if !broker.replicas.is_empty() {
        let header = ["PARTITION", "ROLE", "SIZE", "HEAT", "TIER", "BECAUSE"];
        text.push(output::table(header, broker.replicas.iter().map(replica_cells)));
    }
    let record = &broker.record;
    if let Some(change @ Change { action: Action::MoveReplicas(moves), .. }) = &record.open {
        text.push(open_change(change, moves));
        text.extend(broker.progress().map(|progress| format!("Now at {progress}.")));
    }
    let pause = record.pause.or(pause_of_all).map(|Pause { until }| Blocked::Paused { until });
    text.extend(record.waiting.clone().or(pause).map(|wait| wait.text()));
    text.extend(
        record
            .last
            .as_ref()
            .map(|last| format!("The last change ended at {}: {}", last.since, last.text())),
    );
    if !format.json {
        return output::line(text.join("\n\n"));
    }
    let mut value = json(broker);
    value["text"] = text.join("\n\n").into();
    output::json(&value)
}

/// The replicas of a topic or of one partition, if any broker has one.
pub fn explain_topic(brokers: &[BrokerView], name: &str, format: Format) -> Option<Result<()>> {
    let is_named = |it: &&Placed| *it.partition.topic == *name || it.partition.to_string() == name;
    let mut found: Vec<_> = brokers
        .iter()
        .flat_map(|it| it.replicas.iter().filter(is_named).map(|replica| (&it.target, replica)))
        .collect();
    found.sort_by_key(|(target, replica)| (&target.cluster, &replica.partition));
    found.first()?;
    if format.json {
        let row = |(target, replica): &(_, _)| json!({"target": target, "replica": replica});
        return Some(output::json(&json!({"replicas": Vec::from_iter(found.iter().map(row))})));
    }
    let row = |(target, replica): &(&Target, &Placed)| {
        let [partition, role, size, heat, tier, reason] = replica_cells(replica);
        [partition, target.to_string(), role, size, heat, tier, reason]
    };
    let header = ["PARTITION", "BROKER", "ROLE", "SIZE", "HEAT", "TIER", "BECAUSE"];
    Some(output::line(output::table(header, found.iter().map(row))))
}

fn directories(dirs: &[LogDir]) -> String {
    let row = |dir: &LogDir| {
        let free = Bytes::of(dir.room(0.0));
        [
            printable(&dir.path, 500),
            cell(dir.tier),
            dir.stored.to_string(),
            free.to_string(),
            dir.capacity.to_string(),
        ]
    };
    output::table(["DIRECTORY", "TIER", "STORED", "FREE", "CAPACITY"], dirs.iter().map(row))
}

fn open_change(change: &Change, moves: &MoveReplicas) -> String {
    let mut lines =
        vec![format!("Change {}, {}, {}:", change.id, change.stage, change.origin.text())];
    for (at, it) in moves.moves.iter().enumerate() {
        let reason = it.reason.map(|reason| format!(": {}", reason.text())).unwrap_or_default();
        let done = if at < moves.done { " (done)" } else { "" };
        lines.push(format!("  {}. {}{reason}{done}", at + 1, it.text()));
    }
    if matches!(change.stage, Stage::Proposed | Stage::Approved | Stage::Applying) {
        let (throttle, left) = (moves.throttle, moves.moves.iter().skip(moves.done));
        let seconds = left.map(|it| it.size.float() / (throttle - it.written).0.max(1.0)).sum();
        let shares = moves
            .on_ssd
            .map(|(now, then)| format!(" The traffic on SSD goes from {now} to {then}."));
        lines.push(format!(
            "Predicted: at {throttle}, the copying that is left takes {}.{}",
            Seconds(seconds),
            shares.unwrap_or_default()
        ));
    }
    lines.extend(change.power.map(|power| power.text()));
    lines.join("\n")
}
