//! What is known of one Kafka broker now.

use anyhow::Result;
use proto_schemas::{Action, Placed, Record, Target, TierPage, TierVerdict};
use service_kit::bus::Bus;

use crate::Health;

pub struct BrokerView {
    pub target: Target,
    /// The verdict is too old to describe the broker now.
    pub stale: bool,
    pub verdict: Option<TierVerdict>,
    /// Hottest first. Empty until [`BrokerView::read_replicas`].
    pub replicas: Vec<Placed>,
    pub record: Record,
}

impl BrokerView {
    pub async fn read_replicas(&mut self, bus: &Bus) -> Result<()> {
        let count = self.verdict.as_ref().map_or(0, |verdict| verdict.replicas);
        for number in 0..count.div_ceil(TierPage::LENGTH) {
            let page = bus.latest::<TierPage>(&TierPage::key_of(&self.target, number)).await?;
            self.replicas.extend(page.into_iter().flat_map(|page| page.replicas));
        }
        Ok(())
    }

    pub fn state(&self) -> &'static str {
        match &self.verdict {
            None => "not enough data",
            _ if self.stale => "stale",
            Some(it) if !it.blockers.iter().all(|it| it.allows_advice()) => "impeded",
            Some(it) if !it.copying.is_empty() => "copying",
            Some(it) if it.proposal.is_some() => "misplaced",
            Some(it) if it.traffic.is_none() && it.replicas > 0 => "not enough data",
            Some(_) => "in place",
        }
    }

    pub fn progress(&self) -> Option<String> {
        let Action::MoveReplicas(moves) = &self.record.open.as_ref()?.action else { return None };
        let copy = self.record.transfer.as_ref()?.copy?;
        let (number, count) = (moves.done + 1, moves.moves.len());
        Some(format!(
            "move {number} of {count}, {}: {} of {}",
            moves.upcoming()?.partition,
            copy.copied,
            copy.of
        ))
    }

    pub fn health(&self) -> Health {
        match self.verdict.as_ref().filter(|_| !self.stale) {
            Some(it) if !it.blockers.is_empty() => Health::AtRisk,
            Some(it) if it.traffic.is_some() || it.replicas == 0 => Health::Fine,
            _ => Health::Unknown,
        }
    }
}
