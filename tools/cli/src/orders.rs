//! `tidegate approve`, `reject`, `revert`, `pause` and `resume`.

use anyhow::{Result, bail, ensure};
use fleet::{Fleet, Unknown};
use proto_schemas::{Command, Event, JournalEntry, Order, Seconds, Target, Time};
use service_kit::bus::Bus;
use service_kit::step;
use service_kit::telemetry::Telemetry;
use tracing::Instrument;
use wording::Wording;

use crate::exit::Failure;
use crate::output;

pub async fn approve(bus: &Bus, id: String) -> Result<()> {
    send(bus, Some(target_of_change(bus, &id).await?), Order::Approve { id }).await
}

pub async fn reject(bus: &Bus, id: String) -> Result<()> {
    send(bus, Some(target_of_change(bus, &id).await?), Order::Reject { id }).await
}

pub async fn revert(bus: &Bus, id: String) -> Result<()> {
    send(bus, Some(target_of_change(bus, &id).await?), Order::Revert { id }).await
}

pub async fn pause(bus: &Bus, name: Option<String>, span: Option<Seconds>) -> Result<()> {
    let fleet = Fleet::read(bus).await?;
    send(bus, name.map(|name| fleet.target(&name).cloned()).transpose()?, Order::Pause { span })
        .await
}

pub async fn resume(bus: &Bus, name: Option<String>) -> Result<()> {
    let fleet = Fleet::read(bus).await?;
    let target = name.map(|name| fleet.target(&name).cloned()).transpose()?;
    send(bus, target.clone(), Order::Resume).await?;
    if target.is_some() {
        let reminder = "All jobs are still paused. `tidegate resume` without a name ends that.";
        return fleet.pause_of_all.map_or(Ok(()), |_| output::line(reminder));
    }
    fleet.targets().filter(|(_, record)| record.pause_at(fleet.at).is_some()).try_for_each(
        |(target, _)| {
            output::line(format!("{target} has a pause of its own. Name it to end that."))
        },
    )
}

async fn send(bus: &Bus, target: Option<Target>, order: Order) -> Result<()> {
    Telemetry::for_command();
    let scope = target.as_ref().map_or("All jobs".into(), ToString::to_string);
    let span = step!("command", scope, None);
    let reply = bus
        .command(&Command { target, order, sent: Time::now() })
        .instrument(span)
        .await
        .map_err(Failure::NotRunning)?;
    let message = format!("{scope}: {}", reply.message);
    ensure!(reply.accepted, Failure::Refused(message));
    output::line(message)
}

async fn target_of_change(bus: &Bus, id: &str) -> Result<Target> {
    if let Some(target) = Fleet::read(bus).await?.target_of_change(id) {
        return Ok(target.clone());
    }
    let last_word = bus.kept::<JournalEntry>("*").await?.into_iter().rev().find_map(|entry| {
        match entry.event {
            Event::Change(change) if change.id == id => Some(change),
            _ => None,
        }
    });
    bail!(Unknown(match last_word {
        Some(change) =>
            format!("{id} is neither open nor its job's latest change. {}", change.text()),
        None => format!("no change has the id {id:?}; `tidegate history` lists them"),
    }))
}
