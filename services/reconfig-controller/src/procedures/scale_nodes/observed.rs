//! A pool's nodes, and whether the jobs on them may restart.

use config::{Mode, Pool};
use engine::RestartLimit;
use proto_schemas::{Blocked, Cause, Deployment, Gap, JobBlocker, NodeSnapshot};

use crate::{State, gates};

pub struct ObservedPool {
    pub settings: Pool,
    pub nodes: NodeSnapshot,
    /// The jobs on the nodes that the change releases, or that it has restarted.
    pub tenants: Vec<ObservedTenant>,
}

pub struct ObservedTenant {
    pub name: String,
    /// `None` if the job has ended, or its engine does not restart it when a node is released.
    pub deployment: Option<Deployment>,
    /// Why this job must not restart now, if there is a reason.
    pub blocked: Option<Blocked>,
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

impl ObservedPool {
    pub(super) fn runs(&self, name: &str) -> bool {
        self.nodes.nodes.iter().any(|node| node.is(name))
    }

    pub(super) fn slots_of(&self, names: &[String]) -> u32 {
        self.nodes.named(names).map(|node| node.slots).sum()
    }

    /// The first job that may not restart now. The release's approval stands for the jobs' own.
    pub(super) fn blocked_by_a_tenant(&self, is_approved: bool) -> Option<Blocked> {
        self.tenants.iter().find_map(|tenant| {
            let unsettled = match &tenant.deployment {
                Some(job) if job.savepointing => Some(Blocked::Unsettled { gap: Gap::Savepoint }),
                Some(job) if !job.steady || job.running != job.requested => {
                    Some(gates::not_running("restarting"))
                }
                _ => None,
            };
            let own = tenant.blocked.clone().filter(|it| !is_approved || *it != Blocked::Approval);
            Some(Blocked::JobHolds { job: tenant.name.clone(), wait: Box::new(own.or(unsettled)?) })
        })
    }
}

/// Why a job must not be restarted now for the sake of a node.
pub fn blocks_release(job: &State, restarts: RestartLimit) -> Option<Blocked> {
    let Some(diagnosis) = job.fresh_diagnosis() else { return Some(gates::STALE) };
    let unready = match (&diagnosis.cause, &diagnosis.load) {
        (Cause::NotEnoughData { gap }, _) => Some(Blocked::Unsettled { gap: gap.clone() }),
        (_, Some(load)) if load.lag.is_some_and(|lag| lag > diagnosis.objective / 2.0) => {
            Some(gates::not_running("it is behind"))
        }
        _ => job.record.open.as_ref().map(|_| gates::not_running("it has a change of its own")),
    };
    let may_give_up = match restarts {
        RestartLimit::Limited => Some(JobBlocker::LimitedRestarts),
        RestartLimit::Unknown if !job.policy.restarts_without_limit => {
            Some(JobBlocker::UnknownRestartStrategy)
        }
        RestartLimit::Unknown | RestartLimit::Unlimited => None,
    };
    gates::restart(job, None, true)
        .or(may_give_up.map(|blocker| Blocked::Job { blocker }))
        .or(job.record.pause.map(|pause| Blocked::Paused { until: pause.until }))
        .or(job.record.standing_back_until.map(|until| Blocked::StandingBack { until }))
        .or(unready)
        .or((job.policy.mode == Mode::Approve).then_some(Blocked::Approval))
}
