//! Changes: in a list, and one in full.

use std::collections::{HashMap, HashSet};

use config::Config;
use fleet::Fleet;
use proto_schemas::TargetKind;
use proto_schemas::{Blocked, Change, Event, JournalEntry, Record, Stage, Target, Time};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Wording;

use super::effect::{self, Comparison};

const MOST_LISTED: usize = 200;

#[derive(Serialize, JsonSchema)]
pub struct Brief {
    id: String,
    /// The target's.
    key: String,
    target: Target,
    stage: Stage,
    /// The stage, as someone who waits for it would put it.
    standing: String,
    since: Time,
    gist: String,
    action: String,
    purpose: String,
    /// What it waits for, or why it ended as it did.
    note: Option<String>,
    can_approve: bool,
    can_reject: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Decision {
    brief: Brief,
    kind: TargetKind,
    evidence: Vec<String>,
    effects: Vec<Comparison>,
    /// Oldest first.
    steps: Vec<Step>,
    trace_id: Option<String>,
    /// Present if `trace_url` is set.
    trace_url: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Step {
    at: Time,
    what: String,
}

impl Brief {
    pub fn of(target: &Target, record: Option<&Record>, change: &Change) -> Self {
        let is_this = |open: &Change| open.id == change.id && open.stage == change.stage;
        let record = record.filter(|it| it.open.as_ref().is_some_and(is_this));
        let waiting = record.and_then(|it| it.waiting.as_ref());
        let only_advice = matches!(waiting, Some(Blocked::AdviseMode | Blocked::Job { .. }));
        let wait = waiting.filter(|it| **it != Blocked::Approval).map(Wording::text);
        Self {
            id: change.id.clone(),
            key: target.key(),
            target: target.clone(),
            stage: change.stage,
            standing: wording::standing(change, waiting),
            since: change.since,
            gist: wording::gist(&change.action),
            action: change.action.text(),
            purpose: change.origin.text(),
            note: wait.or(change.reason.as_ref().map(Wording::text)),
            can_approve: record.is_some() && change.stage == Stage::Proposed && !only_advice,
            can_reject: record.is_some() && change.stage.is_pending(),
        }
    }
}

pub fn changes(journal: &[JournalEntry]) -> impl DoubleEndedIterator<Item = (&Target, &Change)> {
    journal.iter().filter_map(|entry| match &entry.event {
        Event::Change(change) => Some((entry.target.as_ref()?, &**change)),
        _ => None,
    })
}

/// Each change as it last stood, newest first.
pub fn latest(fleet: &Fleet, journal: &[JournalEntry]) -> Vec<Brief> {
    let (records, mut seen) = (HashMap::<_, _>::from_iter(fleet.targets()), HashSet::new());
    let last_words = changes(journal).rev().filter(|(_, change)| seen.insert(&change.id));
    let brief = |(target, change)| Brief::of(target, records.get(target).copied(), change);
    last_words.take(MOST_LISTED).map(brief).collect()
}

pub fn of(
    config: &Config,
    target: &Target,
    record: &Record,
    journal: &[JournalEntry],
    id: &str,
) -> Option<Decision> {
    let (_, journalled) = changes(journal).rfind(|(_, change)| change.id == id)?;
    // The record has the figures that come in between two stages.
    let open = record.open.as_ref().filter(|it| it.id == id && it.since >= journalled.since);
    let change = open.unwrap_or(journalled);
    let step = |entry: &JournalEntry| {
        let what = match &entry.event {
            Event::Change(it) if it.id == id => it.stage.to_string(),
            Event::Moved { id: of, replica, took } if of == id => {
                format!("moved {} in {took}", replica.text())
            }
            _ => return None,
        };
        Some(Step { at: entry.at, what })
    };
    let link =
        config.console.trace_url.as_ref().zip(proto_schemas::trace_id(change.trace.as_deref()));
    Some(Decision {
        brief: Brief::of(target, Some(record), change),
        kind: target.kind,
        evidence: effect::evidence(change),
        effects: effect::comparisons(change),
        steps: journal.iter().filter_map(step).collect(),
        trace_id: proto_schemas::trace_id(change.trace.as_deref()).map(String::from),
        trace_url: link.map(|(url, id)| url.replace("{trace_id}", id)),
    })
}
