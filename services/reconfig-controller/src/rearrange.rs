//! Moving a topology's executors. On one request Nimbus pauses the spouts, drains and checkpoints,
//! assigns the topology by the plan, and resumes.

use std::collections::BTreeMap;

use proto_schemas::{
    Asked, Change, Effect, Gap, Obstacle, Origin, Rearrangement, Reason, Seconds, Stage, Wait,
    Worker,
};
use service_kit::config::Mode;

use crate::{Desk, verify};

/// A request that has shown no effect for this long is taken to be lost.
const RESEND_AFTER: Seconds = Seconds(15.0);
/// A topology that is behind, and has lost more than this share of its throughput, was harmed.
const HARM: f64 = 0.2;

/// A topology as the controller reads it around a write.
pub struct Assignment {
    pub workers: Vec<Worker>,
    pub steady: bool,
    pub rebalancing: bool,
    pub obstacles: Vec<Obstacle>,
    /// By task.
    pub components: BTreeMap<u32, String>,
}

impl Assignment {
    /// A bolt's state is at risk only if one of its workers is not in `goal` as it is now.
    fn obstacle_to(&self, goal: &[Worker]) -> Option<Wait> {
        let restarts = |bolt: &String| {
            let mut tasks =
                self.workers.iter().filter(|it| !goal.contains(it)).flat_map(|it| &it.tasks);
            tasks.any(|task| self.components.get(task) == Some(bolt))
        };
        let applies = |obstacle: &&Obstacle| match obstacle {
            Obstacle::BoltState { bolt, .. } => restarts(bolt),
            _ => true,
        };
        self.obstacles.iter().find(applies).map(|it| Wait::Obstacle { obstacle: it.clone() })
    }
}

impl Desk {
    pub(crate) fn rearrangement(&self) -> Option<&Rearrangement> {
        self.record.open.as_ref()?.rearrangement.as_deref()
    }

    /// The run to read, if the open change can go on. Otherwise notes its wait.
    pub fn topology_to_read(&mut self) -> Option<String> {
        self.pass_time();
        let change = self.record.open.clone()?;
        self.record.waiting = match change.stage {
            Stage::Proposed | Stage::Approved => self
                .hindrance(&change)
                .or(self.pause_or_freeze())
                .or(self.placer_is_silent(&change)),
            _ => None,
        };
        let run_id = change.rearrangement?.run_id;
        self.record.waiting.is_none().then_some(run_id)
    }

    /// The workers to ask for once the record is stored. `topology` is `None` if it has ended.
    pub fn drive_topology(&mut self, topology: Option<&Assignment>) -> Option<Vec<Worker>> {
        let (change, plan) = (self.record.open.clone()?, self.rearrangement()?.clone());
        let Some(topology) = topology else {
            self.close(Reason::JobEnded);
            return None;
        };
        match change.stage {
            Stage::Proposed | Stage::Approved => {
                let restarting = (!topology.steady).then(|| Wait::Unsettled {
                    gap: Gap::NotRunning { state: "restarting".into() },
                });
                self.record.waiting = topology.obstacle_to(&plan.to).or(restarting);
                if self.record.waiting.is_some() {
                    return None;
                }
                if topology.workers != plan.from {
                    self.close(Reason::ConfigurationChanged);
                    return None;
                }
                // Until it is verified, the effect holds what was measured before.
                let effect = self.effect();
                self.record.open.iter_mut().for_each(|open| open.effect = effect);
                self.start_applying();
                self.reach(topology, &plan.from, plan.to)
            }
            Stage::Applying => self.reach(topology, &plan.from, plan.to),
            Stage::RollingBack => {
                let blocked = self
                    .forbids(&change.rescale, false)
                    .filter(|_| self.record.asked.is_none() && topology.workers != plan.from);
                let Some(blocked) = blocked else {
                    return self.reach(topology, &plan.to, plan.from);
                };
                self.close(Reason::CannotUndo {
                    harm: Box::new(change.reason.unwrap_or(Reason::Unverified)),
                    blocked,
                });
                None
            }
            _ => {
                self.verify_rearrangement(&change);
                None
            }
        }
    }

    /// The workers to ask for, if the topology lacks them and no request is under way.
    fn reach(
        &mut self,
        topology: &Assignment,
        start: &[Worker],
        goal: Vec<Worker>,
    ) -> Option<Vec<Worker>> {
        let (stage, since) = self.record.open.as_ref().map(|it| (it.stage, it.since))?;
        if topology.workers == goal && topology.steady {
            self.enter(
                if stage == Stage::Applying { Stage::Verifying } else { Stage::RolledBack },
                None,
            );
            return None;
        }
        if self.now > self.deadline(since) {
            let next = if stage == Stage::Applying { Stage::RollingBack } else { Stage::Failed };
            self.enter(next, Some(Reason::NotDelivered { waited: self.now - since }));
            return None;
        }
        // Once Nimbus has taken the request, asking again would restart the workers again. If it has
        // moved nothing, it has restarted or called the move off, and then it answers with the reason.
        let unmoved = topology.steady && topology.workers == start;
        let taken = self.record.asked.is_some_and(|it| it.taken) && !unmoved
            || self.record.asked.is_some() && topology.rebalancing;
        self.record.asked.iter_mut().for_each(|asked| asked.taken = taken);
        let due = self.record.asked.is_none_or(|it| self.now - it.at > RESEND_AFTER);
        if taken
            || !due
            || topology.rebalancing
            || topology.workers == goal
            || self.policy.mode == Mode::Advise
        {
            return None;
        }
        self.record.waiting = topology.obstacle_to(&goal);
        if self.record.waiting.is_some() {
            return None;
        }
        self.record.restarts.extend(self.record.asked.is_none().then_some(self.now));
        self.record.asked = Some(Asked { at: self.now, taken: false });
        Some(goal)
    }

    fn effect(&self) -> Option<Effect> {
        let load = self.fresh_diagnosis()?.load.as_ref()?;
        Some(Effect {
            restart: None,
            arrival: load.arrival,
            throughput: load.throughput,
            lag: load.lag,
        })
    }

    /// It ends after an unbroken spell of `verify_for`, all good or all bad. Unlike a rescale, it has
    /// no predicted capacity, so it is held to the throughput from before.
    fn verify_rearrangement(&mut self, change: &Change) {
        let earlier = self.record.trial.unwrap_or(verify::no_trial(change));
        let news = self.fresh_diagnosis().filter(|it| it.at > earlier.counted_to);
        let Some((at, load)) = news.and_then(|it| Some((it.at, it.load.as_ref()?))) else { return };
        let before = change.effect.map_or(load.throughput, |it| it.throughput);
        let behind = if load.backlog.is_some() {
            load.throughput < load.arrival * (1.0 - HARM / 2.0)
        } else {
            load.saturated()
        };
        let (bad, observed) = (behind && load.throughput < before * (1.0 - HARM), load.throughput);
        let trial = verify::count(earlier, at, bad, load);
        self.record.trial = Some(trial);
        if verify::is_long_enough(trial, &self.policy) {
            let effect = self.effect();
            self.record.open.iter_mut().for_each(|open| open.effect = effect);
            match bad && change.origin == Origin::Placer {
                true => self.enter(
                    Stage::RollingBack,
                    Some(Reason::FellBehind { predicted: before, observed }),
                ),
                false => self.enter(Stage::Done, None),
            }
        }
    }
}
