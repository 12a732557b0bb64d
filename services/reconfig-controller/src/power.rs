//! Each change's effect on power: predicted when it is proposed, and observed when it ends.

use proto_schemas::{Basis, Change, PowerDraw, PowerEffect, Seconds, Stage, Tier, Watts, is_stale};

use crate::Reconciler;

/// How long an outcome waits for the energy-accountant.
const PATIENCE: Seconds = Seconds(45.0);

impl Reconciler {
    /// The latest word on the target's cluster, or on its disks.
    pub fn drew(&mut self, draw: Option<PowerDraw>) {
        self.draw = draw.filter(|it| !is_stale(it.to, it.to - it.from, self.now));
        // A proposal can be made before the first reading.
        if let Some(mut change) =
            self.record.open.take_if(|it| it.stage.is_pending() && it.power.is_none())
        {
            self.predict_power(&mut change);
            self.record.open = Some(change);
        }
    }

    /// A job is judged by its own share, so that its neighbours' load does not show as its effect.
    fn drawn_for(&self, change: &Change) -> Option<(Watts, Basis)> {
        let draw = self.draw.as_ref()?;
        if change.rescale.is_empty() {
            return Some((draw.watts, draw.basis));
        }
        Some((*draw.jobs.get(&self.record.target.as_ref()?.name)?, Basis::Modelled))
    }

    pub(crate) fn predict_power(&self, change: &mut Change) {
        let Some((before, basis)) = self.drawn_for(change) else { return };
        change.power = Some(PowerEffect {
            predicted: self.predicted(change, before),
            before,
            observed: None,
            basis,
        });
    }

    fn predicted(&self, change: &Change, before: Watts) -> Option<Watts> {
        if let Some(relocation) = &change.relocation {
            let gain = |it: &proto_schemas::Move| {
                (Tier::Ssd.draws(it.size) - Tier::Hdd.draws(it.size))
                    * if it.tier == Tier::Ssd { 1.0 } else { -1.0 }
            };
            return Some(relocation.moves.iter().map(gain).sum());
        }
        if change.rescale.is_empty() {
            return change
                .rearrangement
                .as_ref()
                .map(|it| it.watts)
                .or_else(|| change.shift.as_ref()?.watts);
        }
        // Dynamic power follows the records. Slots cost nothing until their node is started or released.
        let load = self.diagnosis.as_ref()?.load.as_ref()?;
        let capacity = change.origin.rationale().and_then(|it| it.prediction.capacity);
        let throughput = capacity.map_or(load.arrival, |capacity| capacity.min(load.arrival));
        Some(before * (throughput.over(load.throughput)? - 1.0))
    }

    /// `change` is still in the stage that it is leaving.
    pub(crate) fn observe_power(&self, change: &mut Change) {
        let is_after = self.draw.as_ref().is_some_and(|draw| draw.from >= change.since);
        let drawn = self.drawn_for(change).filter(|_| is_after && change.stage == Stage::Verifying);
        if let (Some(power), Some((watts, basis))) = (&mut change.power, drawn) {
            (power.observed, power.basis) = (Some(watts - power.before), power.basis.max(basis));
        }
    }

    /// Whether a change that is otherwise done should wait for a reading from after it.
    pub(crate) fn awaits_power(&self) -> bool {
        let waits = |(change, draw): (&Change, &PowerDraw)| {
            change.stage == Stage::Verifying
                && change.power.is_some()
                && draw.from < change.since
                && self.now - change.since < PATIENCE
        };
        self.record.open.as_ref().zip(self.draw.as_ref()).is_some_and(waits)
    }
}
