//! A broker's directories, and its hottest replicas.

use config::Config;
use fleet::{BrokerView, Fleet};
use proto_schemas::{Bytes, BytesPerSec, LogDir, Ratio, Tier, TierPage};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Wording;

use super::summary::Summary;

const MOST_SHOWN: usize = 400;

#[derive(Serialize, JsonSchema)]
pub struct BrokerTiers {
    summary: Summary,
    /// What impedes it, and how a move is going.
    findings: Vec<String>,
    traffic: Option<BytesPerSec>,
    on_ssd: Option<Ratio>,
    dirs: Vec<LogDir>,
    replicas: usize,
    /// Up to 400, hottest first.
    hottest: Vec<Cell>,
}

#[derive(Serialize, JsonSchema)]
struct Cell {
    partition: String,
    size: Bytes,
    leader: bool,
    heat: Option<BytesPerSec>,
    tier: Option<Tier>,
    moves_to: Option<Tier>,
    reason: String,
}

pub fn of(
    config: &Config,
    fleet: &Fleet,
    broker: &BrokerView,
    page: Option<TierPage>,
) -> BrokerTiers {
    let verdict = broker.verdict.as_ref();
    let stale =
        verdict.filter(|_| broker.stale).map(|it| format!("These figures are from {}.", it.at));
    let blockers = verdict.iter().flat_map(|it| &it.blockers).map(Wording::text);
    let progress = broker.progress().map(|it| format!("Now at {it}."));
    let cells = page.into_iter().flat_map(|it| it.replicas).take(MOST_SHOWN).map(|it| Cell {
        partition: it.partition.to_string(),
        size: it.size,
        leader: it.leader,
        heat: it.heat,
        tier: it.tier,
        moves_to: it.moves_to,
        reason: it.reason.text(),
    });
    BrokerTiers {
        summary: Summary::of_broker(config, fleet, broker),
        findings: stale.into_iter().chain(blockers).chain(progress).collect(),
        traffic: verdict.and_then(|it| it.traffic),
        on_ssd: verdict.and_then(|it| it.on_ssd),
        dirs: verdict.map(|it| it.dirs.clone()).unwrap_or_default(),
        replicas: verdict.map_or(0, |it| it.replicas),
        hottest: cells.collect(),
    }
}
