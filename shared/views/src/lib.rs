//! Changes and journal entries as the command line and the webhook give them in JSON. Users' scripts
//! depend on these fields, so they are types of their own, and the stored ones can change.

use proto_schemas as stored;
use proto_schemas::{
    Action, Effect, Move, MoveReplicas, Origin, PlaceExecutors, PowerEffect, Reason, Reroute,
    Rescale, ScaleNodes, Seconds, Sizes, Stage, Target, Time,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub id: String,
    pub origin: Origin,
    #[serde(flatten)]
    pub action: ActionFields,
    pub stage: Stage,
    pub since: Time,
    pub reason: Option<Reason>,
    pub effect: Option<Effect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<PowerEffect>,
    pub trace: Option<String>,
}

/// One is present, except that a `reroute` comes with a `rescale` that changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionFields {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescale: Option<Rescale>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reroute: Option<Reroute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub relocation: Option<MoveReplicas>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rearrangement: Option<PlaceExecutors>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift: Option<ScaleNodes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub target: Option<Target>,
    pub number: u64,
    pub at: Time,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Change(Box<Change>),
    Moved { id: String, replica: Box<Move>, took: Seconds },
    Paused { until: Option<Time> },
    Resumed,
    ChangedByHand { requested: Sizes, standing_back_until: Time },
}

pub fn change(change: &stored::Change) -> Change {
    let stored::Change { id, origin, action, stage, since, reason, effect, power, trace } =
        change.clone();
    let mut fields = ActionFields::default();
    match action {
        Action::Rescale(it) => fields.rescale = Some(it),
        Action::Reroute(it) => (fields.rescale, fields.reroute) = (Some(it.job), Some(it.reroute)),
        Action::MoveReplicas(it) => fields.relocation = Some(it),
        Action::PlaceExecutors(it) => fields.rearrangement = Some(it),
        Action::ScaleNodes(it) => fields.shift = Some(it),
    }
    Change { id, origin, action: fields, stage, since, reason, effect, power, trace }
}

pub fn entry(entry: &stored::JournalEntry) -> JournalEntry {
    let event = match entry.event.clone() {
        stored::Event::Change(it) => Event::Change(Box::new(change(&it))),
        stored::Event::Moved { id, replica, took } => Event::Moved { id, replica, took },
        stored::Event::Paused { until } => Event::Paused { until },
        stored::Event::Resumed => Event::Resumed,
        stored::Event::ChangedByHand { requested, standing_back_until } => {
            Event::ChangedByHand { requested, standing_back_until }
        }
    };
    JournalEntry { target: entry.target.clone(), number: entry.number, at: entry.at, event }
}
