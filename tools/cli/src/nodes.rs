//! What `status` and `explain` say of a cluster's nodes, and of where a topology's executors run.

use anyhow::Result;
use fleet::NodesView;
use proto_schemas::Action;
use proto_schemas::{
    Blocked, NoChange, Node, NodeSnapshot, PlaceAdvice, PowerDraw, Record, Time, cluster_key,
    is_stale,
};
use serde_json::{Value, json};
use service_kit::bus::Bus;
use wording::Wording;

use crate::output::{self, cell};
use crate::shared_args::Format;

pub fn json(view: &NodesView) -> Value {
    let Record { pause, open, waiting, last, .. } = &view.record;
    json!({
        "target": view.target,
        "advice": view.advice,
        "pause": pause,
        "change": open.as_ref().map(views::change),
        "waiting": waiting,
        "last_change": last.as_ref().map(views::change),
    })
}

/// Only when something is going on.
pub fn status(NodesView { target, advice, record }: &NodesView) -> Option<String> {
    match (&record.open, advice) {
        (Some(change), _) => {
            let stage = wording::standing(change, record.waiting.as_ref());
            Some(format!("{target}: {} {stage}: {}", change.id, change.action.text()))
        }
        (_, Some(PlaceAdvice::NoChange(hold @ NoChange::PoolExhausted { .. }))) => {
            Some(format!("{target}: {}", hold.text()))
        }
        _ => record.pause.map(|_| format!("{target}: paused")),
    }
}

/// The placer's open change, or else why there is none.
pub fn placement(record: &Record, advice: Option<&PlaceAdvice>) -> Option<String> {
    let Some(change) = record
        .open
        .as_ref()
        .filter(|it| matches!(it.action, Action::PlaceExecutors(_) | Action::ScaleNodes(_)))
    else {
        return match advice? {
            PlaceAdvice::NoChange(hold) => Some(format!("Placement: {}", hold.text())),
            PlaceAdvice::PlaceExecutors(it) => {
                Some(format!("Placement: after any other change, {}.", it.text()))
            }
            PlaceAdvice::ScaleNodes(it) => Some(format!("Placement: {}.", it.text())),
        };
    };
    let mut lines = vec![format!(
        "Change {}, {}: {}, {}.",
        change.id,
        change.stage,
        change.action.text(),
        change.origin.text()
    )];
    if let Action::PlaceExecutors(it) = &change.action {
        lines.extend(
            it.to.iter().map(|worker| format!("  {}: {} tasks", worker.node, worker.tasks.len())),
        );
        let once_released = it.after.watts - it.before.watts;
        if it.after.nodes < it.before.nodes {
            lines.push(format!(
                "Once the nodes that it leaves are empty and released, power changes by \
                 {once_released:+} (modelled)."
            ));
        }
    }
    lines.extend(change.power.map(|power| power.text()));
    lines.extend(change.reason.as_ref().map(Wording::text));
    lines.extend(record.waiting.as_ref().map(|wait| match wait {
        Blocked::Approval => format!("To let it go ahead: tidegate approve {}", change.id),
        wait => wait.text(),
    }));
    Some(lines.join("\n"))
}

pub async fn explain(
    bus: &Bus,
    view: &NodesView,
    warnings: Vec<String>,
    format: Format,
) -> Result<()> {
    let key = cluster_key(&view.target.cluster);
    let (snapshot, draw) =
        (bus.kept::<NodeSnapshot>(&key).await?.pop(), bus.latest::<PowerDraw>(&key).await?);
    let mut text = warnings;
    let drawn = draw.as_ref().map(|it| format!("{} ({})", it.watts, it.basis));
    text.push(format!("{}: {}", view.target, drawn.as_deref().unwrap_or("its power is not known")));
    let stale = snapshot.as_ref().filter(|it| is_stale(it.at, it.period, Time::now()));
    text.extend(stale.map(|it| format!("As of {}; nothing is changed on stale metrics.", it.at)));
    text.extend(snapshot.as_ref().map(table));
    text.extend(placement(&view.record, view.advice.as_ref()));
    text.extend(
        view.record
            .last
            .as_ref()
            .map(|last| format!("The last change ended at {}: {}", last.since, last.text())),
    );
    if !format.json {
        return output::line(text.join("\n\n"));
    }
    let mut value = json(view);
    (value["snapshot"], value["draw"], value["text"]) =
        (json!(snapshot), json!(draw), text.join("\n\n").into());
    output::json(&value)
}

fn table(snapshot: &NodeSnapshot) -> String {
    let row = |node: &Node| {
        let jobs = snapshot
            .tenants
            .iter()
            .filter(|it| it.slots.contains_key(&node.id))
            .map(|it| it.name.clone());
        [
            node.id.clone(),
            node.host.clone(),
            format!("{} of {}", node.slots.saturating_sub(node.free_slots), node.slots),
            format!("{} of {}", cell(node.cpu.map(|cpu| format!("{:.2}", cpu.0))), node.cores.0),
            node.memory.to_string(),
            output::joined(jobs, ", "),
        ]
    };
    output::table(
        ["NODE", "HOST", "SLOTS", "CORES", "MEMORY", "JOBS"],
        snapshot.nodes.iter().map(row),
    )
}
