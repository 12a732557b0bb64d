//! `tidegate history`.

use std::collections::HashMap;

use anyhow::Result;
use fleet::Fleet;
use proto_schemas::JournalEntry;
use proto_schemas::wire::{ALL, Message};
use service_kit::bus::Bus;
use wording::Wording;

use crate::output;
use crate::shared_args::Format;

#[derive(clap::Args)]
pub struct Query {
    /// Only this job
    target: Option<String>,
    /// How many of the latest entries to show
    #[arg(long, default_value_t = 100)]
    limit: usize,
    /// Go on printing entries as they are written; with --json, one object a line
    #[arg(long)]
    follow: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn print(bus: &Bus, query: Query) -> Result<()> {
    let key = match &query.target {
        Some(name) => Some(Fleet::read(bus).await?.target(name)?.key()),
        None => None,
    };
    // Before the journal is read, so that no entry falls between the two. `shown` drops the doubles.
    let mut news = bus.subscribe::<JournalEntry>().await?;
    let mut entries = bus.kept::<JournalEntry>(key.as_deref().unwrap_or("*")).await?;
    if key.is_some() {
        entries.extend(bus.kept::<JournalEntry>(ALL).await?);
        entries.sort_by_key(|entry| entry.at);
    }
    let mut shown: HashMap<_, _> =
        entries.iter().map(|entry| (entry.key(), entry.number)).collect();
    entries.drain(..entries.len().saturating_sub(query.limit));
    let print = |entry: &JournalEntry| {
        output::line(if query.format.json {
            serde_json::to_string(&views::entry(entry))?
        } else {
            sentence(entry)
        })
    };
    match (query.follow, query.format.json) {
        (false, true) => return output::json(&Vec::from_iter(entries.iter().map(views::entry))),
        (false, false) if entries.is_empty() => return output::line("The journal is empty."),
        _ => entries.iter().try_for_each(print)?,
    }
    if !query.follow {
        return Ok(());
    }
    loop {
        let delivery = news.next().await?;
        let wanted = key.as_ref().is_none_or(|key| [key, ALL].contains(&delivery.key()));
        let Some(entry) = delivery.decode::<JournalEntry>().map(|it| it.body).filter(|_| wanted)
        else {
            continue;
        };
        let last = shown.entry(entry.key()).or_default();
        if entry.number > *last {
            *last = entry.number;
            print(&entry)?;
        }
    }
}

fn sentence(entry: &JournalEntry) -> String {
    let target = entry.target.as_ref().map_or("all jobs".into(), ToString::to_string);
    format!("{}  {target}  {}", entry.at, entry.event.text())
}
