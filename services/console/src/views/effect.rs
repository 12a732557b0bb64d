//! Why a change was wanted, and what was predicted beside what was seen.

use proto_schemas::Action;
use proto_schemas::{Change, Origin, Rationale, grouped};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Wording;

/// A cell is null where there is no such figure.
#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    figure: &'static str,
    before: Option<String>,
    predicted: Option<String>,
    observed: Option<String>,
}

fn row<T: ToString>(figure: &'static str, cells: [Option<T>; 3]) -> Comparison {
    let [before, predicted, observed] = cells.map(|cell| cell.as_ref().map(T::to_string));
    Comparison { figure, before, predicted, observed }
}

pub fn evidence(change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    match &change.origin {
        Origin::Scaler(rationale) => {
            let it = &rationale.evidence;
            lines.push(it.cause.text());
            lines.push(format!("The size is for an arrival rate of {}.", it.arrival));
            lines.extend(
                it.backlog.map(|records| format!("{} records were waiting.", grouped(records))),
            );
            lines.extend(it.expected.map(|expected| expected.text()));
            lines.extend(rationale.limit.as_ref().map(Wording::text));
        }
        Origin::Partitioner { skew, .. } => lines.push(skew.text()),
        _ => {}
    }
    match &change.action {
        Action::MoveReplicas(it) => lines.extend(it.moves.iter().map(|it| {
            it.reason.map_or(it.text(), |reason| format!("{}: {}", it.text(), reason.text()))
        })),
        Action::PlaceExecutors(it) => {
            lines.push(format!("The topology ran on {}.", it.before.text()));
            lines.extend(it.overloaded.then(|| "A node was over one of its limits.".into()));
        }
        Action::ScaleNodes(it) if it.release => {
            lines.push(format!("The cluster's jobs fit without these {} slots.", it.slots))
        }
        Action::ScaleNodes(_) => {
            lines.push("The cluster had fewer free slots than were needed.".into())
        }
        _ => {}
    }
    lines
}

pub fn comparisons(change: &Change) -> Vec<Comparison> {
    let (effect, mut rows) = (change.effect, Vec::new());
    let throughput = effect.map(|it| it.throughput);
    match &change.origin {
        Origin::Scaler(rationale) => {
            let Rationale { evidence, prediction, .. } = &**rationale;
            let able = |capacity: Option<_>| capacity.map(|it| evidence.arrival.min(it));
            rows.extend([
                row("Arriving", [Some(evidence.arrival), None, effect.map(|it| it.arrival)]),
                row("Processed", [able(evidence.capacity), able(prediction.capacity), throughput]),
                row("Capacity", [evidence.capacity, prediction.capacity, None]),
                row("Busiest instance", [None, Some(prediction.utilisation), None]),
                row("Restart", [None, Some(prediction.restart), effect.and_then(|it| it.restart)]),
                row("Peak lag", [None, Some(prediction.peak_lag), None]),
                row("Lag", [evidence.lag, None, effect.and_then(|it| it.lag)]),
            ]);
        }
        Origin::Partitioner { skew, .. } => rows.extend([
            row("Capacity, hashed and even", [skew.hashed_capacity(), skew.even_capacity, None]),
            row("Processed", [None, None, throughput]),
        ]),
        _ => rows.push(row("Processed", [None, None, throughput])),
    }
    if let Action::MoveReplicas(it) = &change.action {
        rows.push(row(
            "Traffic on SSD",
            [it.on_ssd.map(|it| it.0), it.on_ssd.map(|it| it.1), None],
        ));
        rows.push(row(
            "Moves",
            [None, Some(it.moves.len()), Some(it.done).filter(|_| !change.stage.is_pending())],
        ));
    }
    if let Action::PlaceExecutors(it) = &change.action {
        let traffic = [it.before, it.after].map(|it| Some(it.cross_node_bytes_per_sec));
        rows.push(row("Nodes", [Some(it.before.nodes), Some(it.after.nodes), None]));
        rows.push(row("Traffic between nodes", [traffic[0], traffic[1], None]));
    }
    rows.extend(change.power.map(|it| {
        let predicted = it.predicted.map(|watts| format!("{watts:+} (modelled)"));
        let observed = it.observed.map(|watts| format!("{watts:+} ({})", it.basis));
        row("Power", [Some(format!("{} ({})", it.before, it.basis)), predicted, observed])
    }));
    rows.retain(|it| it.before.is_some() || it.predicted.is_some() || it.observed.is_some());
    rows
}
