//! Starting and releasing the nodes of a pool. To the jobs on it, a released node has failed, so each
//! must be able to restart, and takes a checkpoint first.

mod driver;
mod observed;
mod switch;

use engine::WriteError;
pub use observed::{ObservedPool, ObservedTenant, PoolWrite, blocks_release};
use proto_schemas::{Blocked, Change, Reason, ScaleNodes, Seconds, SentRequest, Stage, Watts};

use crate::procedure::{Procedure, Rules, Step, Undo};
use crate::slots::Claim;
use crate::{State, gates};

/// The user's commands are repeated no sooner.
const RESEND_AFTER: Seconds = Seconds(60.0);

type Next = Step<PoolWrite>;

impl Rules for ScaleNodes {
    fn forbidden(&self, state: &State, saving: bool) -> Option<Blocked> {
        gates::restart(state, None, saving)
    }

    fn unready(&self, change: &Change, state: &State) -> Option<Blocked> {
        gates::silent_placer(state, change)
    }

    fn is_verified_by_metrics(&self) -> bool {
        false
    }

    fn undo(&self, change: &Change, _: &State) -> Result<Undo, String> {
        Undo::if_applied(change, self.reversed().into())
    }

    fn predicted_power(&self, _: &Change, _: &State, _before: Watts) -> Option<Watts> {
        self.watts
    }

    fn look_again_in(&self, change: &Change, state: &State) -> Option<Seconds> {
        (!change.stage.is_pending() && state.record.waiting != Some(Blocked::AdviseMode))
            .then_some(Seconds(0.5))
    }

    /// Once the nodes have gone, the cluster no longer offers their slots.
    fn keeps_claim(&self, change: &Change, _: &State) -> bool {
        change.stage == Stage::Applying
    }
}

impl Procedure for ScaleNodes {
    /// `None` if the cluster no longer has a pool.
    type Observed = Option<ObservedPool>;
    type Write = PoolWrite;

    fn next(&mut self, change: &Change, observed: &Self::Observed, state: &mut State) -> Next {
        let Some(pool) = observed else { return Step::Close(Reason::ConfigurationChanged) };
        if change.stage.is_pending() {
            return begin(self, change, pool, state);
        }
        if let Some(blocked) = gates::advise_mode(state) {
            return Step::Blocked(blocked);
        }
        let late = (state.now > gates::deadline(state, change.since))
            .then(|| Reason::NotDelivered { waited: state.now - change.since });
        let absent = Vec::from_iter(self.nodes.iter().filter(|name| !pool.runs(name)).cloned());
        let (all_run, none_runs) = (absent.is_empty(), absent.len() == self.nodes.len());
        match (change.stage, self.release) {
            (Stage::Applying, true) if none_runs => Step::Enter(Stage::Verifying, None),
            (Stage::Applying, false) if all_run => Step::Enter(Stage::Verifying, None),
            (Stage::Verifying, _) if pool.tenants.iter().all(has_recovered) => {
                if state.awaits_power(change) { Step::Wait } else { Step::Enter(Stage::Done, None) }
            }
            (Stage::Applying | Stage::Verifying, _) if late.is_some() => {
                Step::Enter(Stage::RollingBack, late)
            }
            (Stage::Applying, true) => release(self, change, pool, state),
            (Stage::Applying, false) => request(PoolWrite::Start(absent), state),
            (Stage::RollingBack, _) if all_run => Step::Enter(Stage::RolledBack, None),
            (Stage::RollingBack, true) if late.is_some() => Step::Enter(Stage::Failed, None),
            (Stage::RollingBack, true) => request(PoolWrite::Start(self.nodes.clone()), state),
            // A node that started and never joined would draw power unseen. Those that joined may be in use.
            (Stage::RollingBack, false) if state.record.request.is_none() => {
                request(PoolWrite::Stop { nodes: absent, restarting: Vec::new() }, state)
            }
            (Stage::RollingBack, false) => Step::Enter(Stage::RolledBack, None),
            _ => Step::Wait,
        }
    }

    fn write_failed(
        &self,
        change: &Change,
        write: PoolWrite,
        error: WriteError,
        state: &mut State,
    ) -> Next {
        let message = error.message().to_owned();
        match (write, error) {
            (PoolWrite::Checkpoint(_), WriteError::Failed { retry_after, .. }) => {
                Step::Blocked(state.note_failed_write(message, retry_after))
            }
            _ if change.stage == Stage::Applying => {
                Step::Enter(Stage::RollingBack, Some(Reason::EngineRefused { error: message }))
            }
            _ => Step::Blocked(Blocked::EngineUnreachable { error: message }),
        }
    }
}

fn has_recovered(tenant: &ObservedTenant) -> bool {
    tenant.deployment.as_ref().is_none_or(|job| job.steady && job.running == job.requested)
}

fn begin(scale: &ScaleNodes, change: &Change, pool: &ObservedPool, state: &State) -> Next {
    let members = &pool.settings.nodes;
    let staying =
        members.iter().filter(|name| pool.runs(name) && !scale.nodes.contains(name)).count();
    if scale.nodes.iter().any(|name| !members.contains(name))
        || scale.release && staying < pool.settings.min_nodes
    {
        return Step::Close(Reason::ConfigurationChanged);
    }
    // Starting nodes does not count as a change in flight, since those changes may be waiting for its slots.
    if !scale.release {
        return Step::Begin(None);
    }
    // A release takes all of its nodes' slots out of the free ones.
    let claim = Claim {
        slots: pool.slots_of(&scale.nodes),
        saving: true,
        until: gates::deadline(state, state.now),
    };
    let blocked = pool.blocked_by_a_tenant(change.stage == Stage::Approved);
    blocked.map_or(Step::Begin(Some(claim)), Step::Blocked)
}

/// Everything is looked at again just before the nodes are stopped.
fn release(
    scale: &mut ScaleNodes,
    change: &Change,
    pool: &ObservedPool,
    state: &mut State,
) -> Next {
    // A stop that has had no effect is prepared again from the beginning.
    let began = state.record.request.map_or(change.since, |it| it.at + RESEND_AFTER);
    if state.now < began {
        return Step::Wait;
    }
    let (needed, offered) = (pool.slots_of(&scale.nodes), pool.nodes.free_slots());
    let no_room =
        (needed > offered).then(|| Blocked::NoSlots { needed, offered, reserved_by: Vec::new() });
    if let Some(by) = pool.blocked_by_a_tenant(true).or(no_room) {
        return Step::Enter(Stage::RollingBack, Some(Reason::CalledOff { by }));
    }
    let jobs = pool.tenants.iter().filter_map(|it| it.deployment.as_ref());
    let unsaved = Vec::from_iter(
        jobs.filter(|it| it.checkpoint.is_none_or(|last| last.age > state.now - began)),
    );
    if !unsaved.is_empty() {
        let idle = unsaved.into_iter().filter(|it| !it.checkpointing);
        let write = PoolWrite::Checkpoint(idle.map(|it| it.run_id.clone()).collect());
        return gates::failed_write(state).map_or(Step::write(write), Step::Blocked);
    }
    scale.jobs = pool.tenants.iter().map(|it| it.name.clone()).collect();
    request(PoolWrite::Stop { nodes: scale.nodes.clone(), restarting: scale.jobs.clone() }, state)
}

fn request(write: PoolWrite, state: &mut State) -> Next {
    if state.record.request.is_some_and(|it| state.now - it.at <= RESEND_AFTER) {
        return Step::Wait;
    }
    state.record.request = Some(SentRequest { at: state.now, taken: false });
    Step::write(write)
}
