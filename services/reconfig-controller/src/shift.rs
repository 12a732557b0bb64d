//! Starting and releasing the nodes of a pool. To the jobs on it, a released node has failed, so each
//! must be able to restart, and takes a checkpoint first.

use flink::RestartLimit;
use proto_schemas::{
    Asked, Deployment, Engine, Gap, NodeSnapshot, Obstacle, Reason, Rescale, Seconds, Shift, Stage,
    Wait,
};
use service_kit::config::{Mode, Pool};

use crate::Desk;
use crate::slots::Claim;

/// The user's commands are repeated no sooner.
const RESEND_AFTER: Seconds = Seconds(60.0);

/// A cluster as the controller reads it around a write.
pub struct Floor {
    pub nodes: NodeSnapshot,
    /// The jobs on the nodes that the change releases, or that it has restarted.
    pub occupants: Vec<Occupant>,
}

impl Floor {
    fn runs(&self, name: &str) -> bool {
        self.nodes.nodes.iter().any(|node| node.is(name))
    }
}

pub struct Occupant {
    pub name: String,
    /// Absent on an engine whose jobs Tidegate does not restart this way.
    pub deployment: Option<Deployment>,
    /// What its own desk has against a restart now.
    pub objection: Option<Wait>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PoolWrite {
    /// Of the jobs with these run ids.
    Checkpoint(Vec<String>),
    Start(Vec<String>),
    /// `restarting` are the jobs whose budgets it counts against.
    Stop {
        nodes: Vec<String>,
        restarting: Vec<String>,
    },
}

impl Desk {
    /// What this job has against being restarted for the sake of a node.
    pub fn objection(&mut self, restarts: RestartLimit) -> Option<Wait> {
        self.pass_time();
        let Some(diagnosis) = self.fresh_diagnosis() else {
            return Some(Wait::Unsettled { gap: Gap::Stale });
        };
        let unsettled =
            |state: &str| Some(Wait::Unsettled { gap: Gap::NotRunning { state: state.into() } });
        let unready = match (&diagnosis.cause, &diagnosis.load) {
            (proto_schemas::Cause::NotEnoughData { gap }, _) => {
                Some(Wait::Unsettled { gap: gap.clone() })
            }
            (_, Some(load)) if load.lag.is_some_and(|lag| lag > diagnosis.objective / 2.0) => {
                unsettled("it is behind")
            }
            _ if self.record.open.is_some() => unsettled("it has a change of its own"),
            _ => None,
        };
        let may_give_up = match restarts {
            RestartLimit::Limited => Some(Obstacle::LimitedRestarts),
            RestartLimit::Unknown if !self.policy.restarts_without_limit => {
                Some(Obstacle::UnknownRestartStrategy)
            }
            RestartLimit::Unknown | RestartLimit::Unlimited => None,
        };
        let record = &self.record;
        self.forbids(&Rescale::default(), true)
            .or(may_give_up.map(|obstacle| Wait::Obstacle { obstacle }))
            .or(record.pause.map(|pause| Wait::Paused { until: pause.until }))
            .or(record.standing_back_until.map(|until| Wait::StandingBack { until }))
            .or(unready)
            .or((self.policy.mode == Mode::Approve).then_some(Wait::Approval))
    }

    pub(crate) fn shift(&self) -> Option<&Shift> {
        self.record.open.as_ref()?.shift.as_ref()
    }

    /// The open change, if it can go on. Otherwise notes its wait.
    pub fn shift_to_read(&mut self) -> Option<Shift> {
        self.pass_time();
        let change = self.record.open.clone()?;
        let wait = match change.stage.is_pending() {
            true => self
                .held_by_user_or_setback(&change)
                .or(self.pause_or_freeze())
                .or(self.placer_is_silent(&change)),
            false => (self.policy.mode == Mode::Advise).then_some(Wait::AdviseMode),
        };
        self.record.waiting = wait;
        change.shift.filter(|_| self.record.waiting.is_none())
    }

    /// The slots to reserve, if a pending change may begin. A release takes all of its nodes' slots out of the free ones.
    pub fn claim_for_shift(&mut self, pool: &Pool, floor: &Floor) -> Option<Claim> {
        let shift = self.shift().filter(|_| self.stage().is_some_and(Stage::is_pending))?.clone();
        let staying = pool
            .nodes
            .iter()
            .filter(|name| floor.runs(name) && !shift.nodes.contains(name))
            .count();
        if shift.nodes.iter().any(|name| !pool.nodes.contains(name))
            || shift.release && staying < pool.min_nodes
        {
            self.close(Reason::ConfigurationChanged);
            return None;
        }
        let approved = self.stage() == Some(Stage::Approved);
        self.record.waiting = first_objection(floor, approved).filter(|_| shift.release);
        let slots =
            floor.nodes.named(&shift.nodes).filter(|_| shift.release).map(|node| node.slots).sum();
        let claim = Claim { slots, saving: shift.release, until: self.deadline(self.now) };
        self.record.waiting.is_none().then_some(claim)
    }

    pub fn begin_shift(&mut self, admitted: Result<(), Wait>) {
        match admitted {
            Ok(()) => self.start_applying(),
            Err(wait) => self.record.waiting = Some(wait),
        }
    }

    /// The write to send once the record is stored.
    pub fn drive_pool(&mut self, floor: &Floor) -> Option<PoolWrite> {
        let (change, shift) = (self.record.open.clone()?, self.shift()?.clone());
        let late = (self.now > self.deadline(change.since))
            .then(|| Reason::NotDelivered { waited: self.now - change.since });
        let running = |name: &String| floor.runs(name);
        let (all_run, none_runs) =
            (shift.nodes.iter().all(running), !shift.nodes.iter().any(running));
        match (change.stage, shift.release) {
            (Stage::Applying, true) if none_runs => self.enter(Stage::Verifying, None),
            (Stage::Applying, false) if all_run => self.enter(Stage::Verifying, None),
            (Stage::Applying, _) if late.is_some() => self.enter(Stage::RollingBack, late),
            (Stage::Applying, true) => return self.release(floor, &shift),
            (Stage::Applying, false) => {
                return self.ask(PoolWrite::Start(
                    shift.nodes.iter().filter(|it| !running(it)).cloned().collect(),
                ));
            }
            (Stage::Verifying, _) => {
                let recovered = |it: &Occupant| {
                    it.deployment.as_ref().is_none_or(|it| it.steady && it.running == it.requested)
                };
                match floor.occupants.iter().all(recovered) {
                    true if self.awaits_power() => {}
                    true => self.enter(Stage::Done, None),
                    false if late.is_some() => self.enter(Stage::RollingBack, late),
                    false => {}
                }
            }
            (Stage::RollingBack, true) if all_run => self.enter(Stage::RolledBack, None),
            (Stage::RollingBack, true) if late.is_some() => self.enter(Stage::Failed, None),
            (Stage::RollingBack, true) => return self.ask(PoolWrite::Start(shift.nodes)),
            // A node that started and never joined would draw power unseen. Those that joined may be in use.
            (Stage::RollingBack, false) if self.record.asked.is_none() && !all_run => {
                let nodes = shift.nodes.into_iter().filter(|it| !running(it)).collect();
                return self.ask(PoolWrite::Stop { nodes, restarting: Vec::new() });
            }
            (Stage::RollingBack, false) => self.enter(Stage::RolledBack, None),
            _ => {}
        }
        None
    }

    pub fn pool_write_failed(&mut self, error: String) {
        match self.stage() {
            Some(Stage::Applying) => {
                self.enter(Stage::RollingBack, Some(Reason::EngineRefused { error }))
            }
            _ => self.record.waiting = Some(Wait::EngineUnreachable { error }),
        }
    }

    /// Everything is looked at again just before the nodes are stopped.
    fn release(&mut self, floor: &Floor, shift: &Shift) -> Option<PoolWrite> {
        // A stop that has had no effect is prepared again from the beginning.
        let began =
            self.record.asked.map_or(self.record.open.as_ref()?.since, |it| it.at + RESEND_AFTER);
        if self.now < began {
            return None;
        }
        let needed = floor.nodes.named(&shift.nodes).map(|node| node.slots).sum();
        let offered = floor.nodes.free_slots();
        let no_room =
            (needed > offered).then(|| Wait::NoSlots { needed, offered, reserved_by: Vec::new() });
        if let Some(by) = first_objection(floor, true).or(no_room) {
            self.enter(Stage::RollingBack, Some(Reason::CalledOff { by }));
            return None;
        }
        let deployments = floor.occupants.iter().filter_map(|it| it.deployment.as_ref());
        let unsaved: Vec<_> = deployments
            .filter(|it| it.checkpoint.is_none_or(|last| last.age > self.now - began))
            .collect();
        if !unsaved.is_empty() {
            self.record.waiting = self.backing_off();
            let idle = unsaved.into_iter().filter(|it| !it.checkpointing);
            let write = PoolWrite::Checkpoint(idle.map(|it| it.run_id.clone()).collect());
            return self.record.waiting.is_none().then_some(write);
        }
        let jobs: Vec<_> = floor.occupants.iter().map(|it| it.name.clone()).collect();
        self.record.open.as_mut()?.shift.as_mut()?.jobs.clone_from(&jobs);
        self.ask(PoolWrite::Stop { nodes: shift.nodes.clone(), restarting: jobs })
    }

    fn ask(&mut self, write: PoolWrite) -> Option<PoolWrite> {
        self.record.asked.is_none_or(|it| self.now - it.at > RESEND_AFTER).then(|| {
            self.record.asked = Some(Asked { at: self.now, taken: false });
            write
        })
    }
}

/// The first job on the nodes that may not restart now. The release's approval stands for the jobs' own.
fn first_objection(floor: &Floor, approved: bool) -> Option<Wait> {
    floor.occupants.iter().find_map(|it| {
        let unsettled = |gap| Some(Wait::Unsettled { gap });
        let own = match &it.deployment {
            _ if floor.nodes.engine != Engine::Flink => {
                unsettled(Gap::NotRunning { state: "it has a worker there".into() })
            }
            Some(job) if job.savepointing => unsettled(Gap::Savepoint),
            Some(job) if !job.steady || job.running != job.requested => {
                unsettled(Gap::NotRunning { state: "restarting".into() })
            }
            _ => None,
        };
        let wait = Box::new(
            it.objection.clone().filter(|wait| !approved || *wait != Wait::Approval).or(own)?,
        );
        Some(Wait::JobHolds { job: it.name.clone(), wait })
    })
}
