//! Reading `tidegate history --json` back into the types that the services use.

use anyhow::{Context, Result};
use proto_schemas::{Action, Change, Event, JournalEntry, RerouteJob};

pub fn stored_entry(entry: views::JournalEntry) -> Result<JournalEntry> {
    let event = match entry.event {
        views::Event::Change(change) => Event::Change(Box::new(stored_change(*change)?)),
        other => serde_json::from_value(serde_json::to_value(other)?)?,
    };
    Ok(JournalEntry { target: entry.target, number: entry.number, at: entry.at, event })
}

pub fn stored_change(change: views::Change) -> Result<Change> {
    let views::Change { id, origin, action: it, stage, since, reason, effect, power, trace } =
        change;
    let action = match (it.rescale, it.reroute) {
        (Some(job), Some(reroute)) => Some(RerouteJob { job, reroute }.into()),
        (rescale, _) => rescale.map(Action::from),
    };
    let others = [
        it.relocation.map(Action::from),
        it.rearrangement.map(Action::from),
        it.shift.map(Action::from),
    ];
    let action = others.into_iter().fold(action, Option::xor).context("it has no single action")?;
    Ok(Change { id, origin, action, stage, since, reason, effect, power, trace })
}
