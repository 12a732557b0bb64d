//! Moving a broker's replicas between its directories: the throttle first, then one copy at a time,
//! and last the throttle back.

mod safety;
mod transfer;

use std::sync::Arc;

use anyhow::{Context, Result};
use engine::WriteError;
use kafka::{KafkaCluster, Write};
use proto_schemas::{
    Blocked, Change, Move, MoveBlocker, MoveReplicas, Origin, Reason, Seconds, Stage, Tier, Watts,
    is_stale,
};
pub use safety::before_copying;
use transfer::Mover;
pub use transfer::ObservedBroker;

use crate::live::Live;
use crate::procedure::{Driver, Preparation, Procedure, Rules, Step, Undo};
use crate::{State, gates};

impl Rules for MoveReplicas {
    fn forbidden(&self, state: &State, _saving: bool) -> Option<Blocked> {
        let blocker = state.tiers.as_ref().and_then(|it| it.blockers.first().cloned());
        let blocked = blocker.zip(self.upcoming()).map(|(blocker, first)| Blocked::Move {
            partition: first.partition.clone(),
            blocker: MoveBlocker::Broker { blocker },
        });
        gates::advise_mode(state).or(blocked).or(gates::freeze(state))
    }

    fn unready(&self, change: &Change, state: &State) -> Option<Blocked> {
        let is_fresh =
            state.tiers.as_ref().is_some_and(|it| !is_stale(it.at, it.period, state.now));
        (change.origin == Origin::TierManager && !is_fresh).then_some(gates::STALE)
    }

    fn is_verified_by_metrics(&self) -> bool {
        false
    }

    fn undo(&self, change: &Change, _: &State) -> Result<Undo, String> {
        match change.stage {
            Stage::Applying => Ok(Undo::Cancel),
            stage if !stage.is_final() => Err(Undo::too_early(change)),
            _ if self.done == 0 => Err(format!("{} moved nothing.", change.id)),
            _ => Ok(Undo::By(self.reversed().into())),
        }
    }

    fn predicted_power(&self, _: &Change, _: &State, _before: Watts) -> Option<Watts> {
        let gain = |it: &Move| {
            (Tier::Ssd.draws(it.size) - Tier::Hdd.draws(it.size))
                * if it.tier == Tier::Ssd { 1.0 } else { -1.0 }
        };
        Some(self.moves.iter().map(gain).sum())
    }

    fn look_again_in(&self, change: &Change, state: &State) -> Option<Seconds> {
        let transfer = state.record.transfer.as_ref()?;
        let blocked_since = state.record.waiting.as_ref().map(|_| change.since);
        let since = transfer.copy.map(|copy| copy.began).or(transfer.held_since).or(blocked_since);
        let waited = since.map_or(Seconds::ZERO, |since| state.now - since);
        Some((waited / 10.0).max(Seconds(0.5)).min(Seconds(5.0)))
    }
}

impl Procedure for MoveReplicas {
    type Observed = ObservedBroker;
    type Write = Write;

    fn prepare(&self, _: &Change, state: &State) -> Preparation {
        gates::failed_write(state).map_or(Preparation::Observe, Preparation::Blocked)
    }

    fn next(
        &mut self,
        change: &Change,
        observed: &ObservedBroker,
        state: &mut State,
    ) -> Step<Write> {
        if change.stage.is_pending() {
            return begin(self, observed, state);
        }
        let mut transfer = state.record.transfer.take().unwrap_or_default();
        let step = Mover { moves: self, change, observed, transfer: &mut transfer, state }.next();
        state.record.transfer = Some(transfer);
        step
    }

    fn write_failed(
        &self,
        change: &Change,
        _: Write,
        error: WriteError,
        state: &mut State,
    ) -> Step<Write> {
        match error {
            WriteError::Refused(error) if change.stage == Stage::Applying => {
                Step::Enter(Stage::RollingBack, Some(Reason::EngineRefused { error }))
            }
            error => Step::Blocked(state.note_failed_write(error.message().into(), None)),
        }
    }

    /// A broker that is down copies nothing, which is no stall.
    fn note_outage(&self, state: &mut State) {
        if let Some(copy) = state.record.transfer.as_mut().and_then(|it| it.copy.as_mut()) {
            copy.advanced = state.now;
        }
    }
}

/// Updates the moves with the tier-manager's latest figures before they begin.
fn begin(moves: &mut MoveReplicas, observed: &ObservedBroker, state: &State) -> Step<Write> {
    let proposed = state.tiers.as_ref().and_then(|it| it.proposal.as_ref());
    let latest = proposed.filter(|it| moves.has_the_moves_of(it)).unwrap_or(moves).clone();
    let Some(first) = latest.upcoming() else { return Step::Wait };
    if let Err(blocker) = safety::before_copying(&observed.settings, &observed.broker, first) {
        return Step::Blocked(Blocked::Move { partition: first.partition.clone(), blocker });
    }
    *moves = latest;
    Step::Begin(None)
}

fn broker_of(live: &Live) -> Result<(Arc<KafkaCluster>, i32)> {
    Ok((live.cluster_as()?, live.target()?.broker_id().context("the target is no broker")?))
}

impl Driver<MoveReplicas> for Live {
    async fn observe(&mut self, moves: &MoveReplicas, _: Stage) -> Result<ObservedBroker> {
        let (cluster, id) = broker_of(self)?;
        let current =
            moves.upcoming().or(moves.moves.last()).context("there is nothing to move")?;
        let broker = cluster.client.broker(id, &current.partition.topic).await?;
        Ok(ObservedBroker { settings: cluster.client.settings.clone(), broker })
    }

    async fn write(&mut self, _: &MoveReplicas, write: &Write) -> Result<(), WriteError> {
        let (cluster, id) = broker_of(self).map_err(WriteError::failed)?;
        cluster.client.write(id, write).await
    }
}
