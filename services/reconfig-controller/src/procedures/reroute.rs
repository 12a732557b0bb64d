//! Changing how a job's routers spread its keys. That restarts nothing and takes no slots. Routers
//! ignore a version that is not newer than theirs, so sending one twice or late is harmless.

use anyhow::Result;
use config::Mode;
use engine::WriteError;
use proto_schemas::{
    Backoff, Blocked, Change, Diagnosis, KeyRouting, Load, Origin, Purpose, Reason, Record,
    Reroute, RerouteJob, Routed, RouterReport, Seconds, Stage, Watts,
};

use crate::live::Live;
use crate::procedure::{Driver, Preparation, Procedure, Rules, Step, Undo};
use crate::{State, gates, verification};

/// Routers answer within moments or not at all, and a rescale may be waiting its turn.
const DELIVERY_TIMEOUT: Seconds = Seconds(30.0);

/// The oldest routing that the routers of an edge have, if all of them answered.
pub fn routed_on(diagnosis: &Diagnosis, edge: &str) -> Option<Routed> {
    let mut splits = diagnosis.job.operators.iter().filter_map(|it| it.split.as_ref());
    splits.find(|split| split.edge == edge)?.routed
}

impl Rules for RerouteJob {
    fn run_id(&self) -> Option<&str> {
        Some(&self.job.run_id)
    }

    fn forbidden(&self, state: &State, _saving: bool) -> Option<Blocked> {
        gates::job_blocker(state, |it| !it.is_about_restarts())
            .or(gates::advise_mode(state))
            .or(gates::freeze(state))
    }

    fn unready(&self, change: &Change, state: &State) -> Option<Blocked> {
        gates::unsettled(state, change)
    }

    fn backoff<'a>(&self, record: &'a mut Record) -> &'a mut Option<Backoff> {
        &mut record.reroute_backoff
    }

    fn verify(&self, change: &Change, state: &mut State) -> Option<(Stage, Option<Reason>)> {
        if let Some(verdict) = verification::crashing(state, change, change.since) {
            return Some(verdict);
        }
        let diagnosis =
            state.diagnosis.as_ref().filter(|it| verification::is_news(state, change, it))?;
        let load = diagnosis.load.as_ref()?;
        let (fault, effect) =
            (fault(&self.reroute, change, diagnosis, load), verification::effect(load, None));
        let counted =
            verification::count(state.record.verification, diagnosis.at, fault.is_some(), load);
        state.record.verification = Some(counted);
        verification::note_effect(state, Some(effect));
        verification::verdict(counted, state, fault)
    }

    fn undo(&self, change: &Change, state: &State) -> Result<Undo, String> {
        let routed = state.fresh_diagnosis().and_then(|it| routed_on(it, &self.reroute.edge));
        let is_in_effect = routed.is_some_and(|it| it.version == self.reroute.to.version);
        let reversed = Self { job: self.job.clone(), reroute: self.reroute.reversed() };
        Undo::if_in_effect(change, is_in_effect, reversed.into())
    }

    fn predicted_power(&self, _: &Change, state: &State, before: Watts) -> Option<Watts> {
        state.power_to_keep_up(before, None)
    }

    fn look_again_in(&self, change: &Change, _: &State) -> Option<Seconds> {
        matches!(change.stage, Stage::Applying | Stage::RollingBack).then_some(Seconds(0.5))
    }
}

impl Procedure for RerouteJob {
    type Observed = Vec<RouterReport>;
    type Write = KeyRouting;

    fn prepare(&self, change: &Change, _: &State) -> Preparation {
        if change.stage == Stage::Verifying { Preparation::Skip } else { Preparation::Observe }
    }

    fn next(
        &mut self,
        change: &Change,
        reports: &Vec<RouterReport>,
        state: &mut State,
    ) -> Step<KeyRouting> {
        let (reroute, routed) = (&self.reroute, Routed::of(reports));
        if change.stage.is_pending() {
            return match reports.iter().map(|report| report.routing.version).max() {
                _ if routed.is_none() => Step::Blocked(Blocked::RoutersSilent),
                Some(newest) if newest == reroute.from.version => Step::Begin(None),
                _ => Step::Close(Reason::ConfigurationChanged),
            };
        }
        let (goal, reached) = match change.stage {
            Stage::RollingBack => (reroute.reversed().to, Stage::RolledBack),
            _ => (reroute.to.clone(), Stage::Verifying),
        };
        if routed.is_some_and(|routed| routed.version >= goal.version) {
            Step::Enter(reached, None)
        } else if state.now - change.since > DELIVERY_TIMEOUT.min(state.policy.apply_timeout) {
            Step::Close(Reason::RoutersSilent)
        } else if state.policy.mode == Mode::Advise {
            Step::Wait
        } else {
            Step::write(goal)
        }
    }

    /// It is sent again until the routers show it.
    fn write_failed(
        &self,
        _: &Change,
        _: KeyRouting,
        _: WriteError,
        _: &mut State,
    ) -> Step<KeyRouting> {
        Step::Wait
    }
}

/// Spreading is at fault if the operator, or its merge, is still flat out at what hashing managed.
fn fault(reroute: &Reroute, change: &Change, diagnosis: &Diagnosis, load: &Load) -> Option<Reason> {
    let Origin::Partitioner { purpose: Purpose::Spread, skew } = &change.origin else {
        return None;
    };
    let (job, edge) = (&diagnosis.job, &reroute.edge);
    let index =
        job.operators.iter().position(|it| it.split.as_ref().is_some_and(|it| it.edge == *edge))?;
    let own = load.operators.get(index)?;
    let mut merges = job.edges.iter().filter(|edge| edge.from == index);
    let flat_out = own.saturated
        || merges.any(|edge| load.operators.get(edge.to).is_some_and(|it| it.saturated));
    let (before, even) = (skew.hashed_capacity()?, skew.even_capacity?);
    let least_gain = (before * 0.1).min((even - before) / 4.0);
    let keeps_up = load.backlog.is_some() && own.input >= own.demand * 0.98;
    (flat_out && !keeps_up && own.input < before + least_gain)
        .then_some(Reason::BoughtNothing { before, after: own.input })
}

impl Driver<RerouteJob> for Live {
    async fn observe(&mut self, it: &RerouteJob, _: Stage) -> Result<Vec<RouterReport>> {
        self.bus().survey(&it.job.run_id, &it.reroute.edge).await
    }

    async fn write(&mut self, it: &RerouteJob, routing: &KeyRouting) -> Result<(), WriteError> {
        let sent = self.bus().send_routing(&it.job.run_id, &it.reroute.edge, routing).await;
        sent.map_err(WriteError::failed)
    }
}
