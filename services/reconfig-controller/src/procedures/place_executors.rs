//! Moving a topology's executors. On one request Nimbus pauses the spouts, drains and checkpoints,
//! assigns the topology by the plan, and resumes.

use std::collections::BTreeMap;

use anyhow::Result;
use config::Mode;
use engine::WriteError;
use proto_schemas::{
    Blocked, Change, Effect, JobBlocker, Origin, PlaceExecutors, Reason, Seconds, SentRequest,
    Sizes, Stage, Watts, Worker,
};
use storm::StormCluster;

use crate::live::Live;
use crate::procedure::{Driver, Procedure, Rules, Step, Undo};
use crate::{State, gates, verification};

/// A request that has shown no effect for this long is taken to be lost.
const RESEND_AFTER: Seconds = Seconds(15.0);
/// A topology that is behind, and has lost more than this share of its throughput, was harmed.
const HARM: f64 = 0.2;

#[derive(Clone)]
pub struct ObservedTopology {
    pub workers: Vec<Worker>,
    pub steady: bool,
    pub rebalancing: bool,
    pub blockers: Vec<JobBlocker>,
    /// By task.
    pub components: BTreeMap<u32, String>,
}

impl ObservedTopology {
    /// A bolt's state is at risk only if one of its workers is not in `goal` as it is now.
    fn blocks(&self, goal: &[Worker]) -> Option<Blocked> {
        let restarts = |bolt: &String| {
            let mut tasks =
                self.workers.iter().filter(|it| !goal.contains(it)).flat_map(|it| &it.tasks);
            tasks.any(|task| self.components.get(task) == Some(bolt))
        };
        let applies = |blocker: &&JobBlocker| match blocker {
            JobBlocker::BoltState { bolt, .. } => restarts(bolt),
            _ => true,
        };
        self.blockers.iter().find(applies).map(|it| Blocked::Job { blocker: it.clone() })
    }
}

type Next = Step<Vec<Worker>>;

impl Rules for PlaceExecutors {
    fn forbidden(&self, state: &State, saving: bool) -> Option<Blocked> {
        gates::restart(state, None, saving)
    }

    fn unready(&self, change: &Change, state: &State) -> Option<Blocked> {
        gates::unsettled(state, change)
            .or_else(|| gates::cooldown(state, change))
            .or_else(|| gates::silent_placer(state, change))
    }

    fn undo(&self, change: &Change, _: &State) -> Result<Undo, String> {
        Undo::if_applied(change, self.reversed().into())
    }

    fn predicted_power(&self, _: &Change, _: &State, _before: Watts) -> Option<Watts> {
        Some(self.watts)
    }

    fn look_again_in(&self, change: &Change, _: &State) -> Option<Seconds> {
        (!change.stage.is_pending()).then_some(Seconds(2.0))
    }
}

impl Procedure for PlaceExecutors {
    /// `None` once the topology has ended.
    type Observed = Option<ObservedTopology>;
    /// Every worker that the topology should have.
    type Write = Vec<Worker>;

    fn next(&mut self, change: &Change, observed: &Self::Observed, state: &mut State) -> Next {
        let Some(topology) = observed else { return Step::Close(Reason::JobEnded) };
        match change.stage {
            Stage::Proposed | Stage::Approved => begin(self, topology, state),
            Stage::Applying => reach(change, topology, &self.from, &self.to, state),
            Stage::RollingBack => {
                let needs_a_restart =
                    state.record.request.is_none() && topology.workers != self.from;
                match self.forbidden(state, false).filter(|_| needs_a_restart) {
                    Some(blocked) => Step::Close(change.cannot_undo(blocked)),
                    None => reach(change, topology, &self.to, &self.from, state),
                }
            }
            _ => verify(change, state)
                .map_or(Step::Wait, |(stage, reason)| Step::Enter(stage, reason)),
        }
    }

    fn write_failed(&self, _: &Change, _: Vec<Worker>, error: WriteError, _: &mut State) -> Next {
        match error {
            WriteError::Refused(error) => Step::Close(Reason::EngineRefused { error }),
            WriteError::Failed { .. } => Step::Wait,
        }
    }
}

fn begin(plan: &PlaceExecutors, topology: &ObservedTopology, state: &mut State) -> Next {
    let restarting = (!topology.steady).then(|| gates::not_running("restarting"));
    if let Some(blocked) = topology.blocks(&plan.to).or(restarting) {
        return Step::Blocked(blocked);
    }
    if topology.workers != plan.from {
        return Step::Close(Reason::ConfigurationChanged);
    }
    // Until it is verified, the effect holds what was measured before.
    verification::note_effect(state, effect(state));
    Step::Begin(None)
}

/// Asks for the workers of `goal`, if the topology lacks them and no request is under way.
fn reach(
    change: &Change,
    topology: &ObservedTopology,
    start: &[Worker],
    goal: &[Worker],
    state: &mut State,
) -> Next {
    let (is_applying, now) = (change.stage == Stage::Applying, state.now);
    if topology.workers == goal && topology.steady {
        return Step::Enter(if is_applying { Stage::Verifying } else { Stage::RolledBack }, None);
    }
    if now > gates::deadline(state, change.since) {
        let next = if is_applying { Stage::RollingBack } else { Stage::Failed };
        return Step::Enter(next, Some(Reason::NotDelivered { waited: now - change.since }));
    }
    // Once Nimbus has taken the request, asking again would restart the workers again. If it has
    // moved nothing, it has restarted or called the move off, and then it answers with the reason.
    let is_unmoved = topology.steady && topology.workers == start;
    if let Some(request) = &mut state.record.request {
        request.taken = request.taken && !is_unmoved || topology.rebalancing;
    }
    let is_under_way =
        state.record.request.is_some_and(|it| it.taken || now - it.at <= RESEND_AFTER);
    if is_under_way
        || topology.rebalancing
        || topology.workers == goal
        || state.policy.mode == Mode::Advise
    {
        return Step::Wait;
    }
    if let Some(blocked) = topology.blocks(goal) {
        return Step::Blocked(blocked);
    }
    if state.record.request.replace(SentRequest { at: now, taken: false }).is_none() {
        state.record.restarts.push(now);
    }
    Step::write(goal.to_vec())
}

fn effect(state: &State) -> Option<Effect> {
    Some(verification::effect(state.fresh_diagnosis()?.load.as_ref()?, None))
}

/// A placement predicts no capacity, so it is held to the throughput from before.
fn verify(change: &Change, state: &mut State) -> Option<(Stage, Option<Reason>)> {
    let diagnosis =
        state.fresh_diagnosis().filter(|it| verification::is_news(state, change, it))?;
    let load = diagnosis.load.as_ref()?;
    let (before, observed) =
        (change.effect.map_or(load.throughput, |it| it.throughput), load.throughput);
    let is_behind = match load.backlog {
        Some(_) => observed < load.arrival * (1.0 - HARM / 2.0),
        None => load.saturated(),
    };
    let is_harmed = is_behind && observed < before * (1.0 - HARM);
    let counted = verification::count(state.record.verification, diagnosis.at, is_harmed, load);
    state.record.verification = Some(counted);
    let fault = (is_harmed && change.origin == Origin::Placer)
        .then_some(Reason::FellBehind { predicted: before, observed });
    let verdict = verification::verdict(counted, state, fault)?;
    verification::note_effect(state, effect(state));
    Some(verdict)
}

impl Driver<PlaceExecutors> for Live {
    async fn observe(
        &mut self,
        plan: &PlaceExecutors,
        _: Stage,
    ) -> Result<Option<ObservedTopology>> {
        let reading = self.cluster_as::<StormCluster>()?.read(self.bus()).await?;
        Ok(reading.topology(&plan.run_id).map(|it| ObservedTopology {
            workers: it.workers(),
            steady: it.is_steady(),
            rebalancing: it.report.status == "REBALANCING",
            blockers: it.blockers(),
            components: it.component_of_tasks(),
        }))
    }

    async fn write(
        &mut self,
        plan: &PlaceExecutors,
        workers: &Vec<Worker>,
    ) -> Result<(), WriteError> {
        let cluster = self.cluster_as::<StormCluster>().map_err(WriteError::failed)?;
        cluster.rebalance(self.bus(), &plan.run_id, Sizes::new(), workers.clone()).await
    }
}
