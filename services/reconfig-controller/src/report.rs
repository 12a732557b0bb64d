//! Telling the logs and the decision's trace about each journal entry.

use proto_schemas::{Action, Change, Event, JournalEntry, Stage, Time};
use service_kit::telemetry::{self, KeyValue, figure};
use tracing::Span;
use wording::Wording;

/// A span that is not exported, and gives log lines the id of a change's trace.
pub fn logging_for(change: Option<&Change>) -> Span {
    let span = tracing::info_span!(
        "change",
        id = change.map(|change| &change.id),
        trace_id = tracing::field::Empty
    );
    telemetry::continuing(change.and_then(|change| change.trace.as_deref()), span)
}

/// `previous` is the id of the change in the entry before, and when it entered that stage.
pub fn report(entry: &JournalEntry, previous: &mut Option<(String, Time)>) {
    let job = entry.target.as_ref().map_or("all jobs".into(), ToString::to_string);
    let Event::Change(change) = &entry.event else {
        return tracing::info!(job, "{}", entry.event.text());
    };
    logging_for(Some(change))
        .in_scope(|| tracing::info!(job, stage = %change.stage, "{}", change.text()));
    let began = previous.replace((change.id.clone(), entry.at)).filter(|(id, _)| *id == change.id);
    let began = began.map_or(entry.at, |(_, since)| since);
    telemetry::record_span(
        change.trace.as_deref(),
        work_before(change.stage),
        began,
        entry.at,
        attributes(job, change),
    );
}

fn work_before(stage: Stage) -> &'static str {
    match stage {
        Stage::Proposed => "propose",
        Stage::Approved => "approve",
        Stage::Applying => "admit",
        Stage::Verifying => "apply",
        Stage::Done => "verify",
        Stage::RollingBack => "find fault",
        Stage::RolledBack => "roll back",
        Stage::Failed => "fail",
        Stage::Rejected => "reject",
    }
}

fn attributes(job: String, change: &Change) -> Vec<KeyValue> {
    let (prediction, effect) = (change.origin.rationale().map(|it| &it.prediction), change.effect);
    let rescale = change.action.rescale();
    let moves = if let Action::MoveReplicas(it) = &change.action { Some(it) } else { None };
    let figures = [
        figure("slots.from", rescale.map(|it| it.slots_from.into())),
        figure("slots.to", rescale.map(|it| it.slots_to.into())),
        figure("predicted.watts", change.power.and_then(|it| it.predicted).map(|it| it.0)),
        figure("observed.watts", change.power.and_then(|it| it.observed).map(|it| it.0)),
        figure("moves.done", moves.map(|it| it.done as f64)),
        figure("predicted.on_ssd", moves.and_then(|it| it.on_ssd).map(|shares| shares.1.0)),
        figure("predicted.capacity", prediction.and_then(|it| it.capacity).map(|it| it.0)),
        figure("predicted.restart", prediction.map(|it| it.restart.0)),
        figure("predicted.peak_lag", prediction.map(|it| it.peak_lag.0)),
        figure("observed.throughput", effect.map(|it| it.throughput.0)),
        figure("observed.restart", effect.and_then(|it| it.restart).map(|it| it.0)),
        figure("observed.lag", effect.and_then(|it| it.lag).map(|it| it.0)),
    ];
    let names = [
        KeyValue::new("job", job),
        KeyValue::new("change.id", change.id.clone()),
        KeyValue::new("change", change.text()),
    ];
    names.into_iter().chain(figures.into_iter().flatten()).collect()
}
