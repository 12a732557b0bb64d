//! Changes to a job's size that the controller did not just make: a redeployment, someone else's
//! request, or one of its own that arrives late.

use anyhow::Result;
use dataflow::Graph;
use proto_schemas::{
    Blocked, Deployment, Event, JobBlocker, Origin, Reason, Rescale, Seconds, Sizes, Stage,
};

use crate::procedures::rules;
use crate::{State, stages};

/// An autoscaler follows the day's load, so it writes at least this often.
const AUTOSCALER_WRITES_WITHIN: Seconds = Seconds(86_400.0);

/// The run to read from the engine, if its diagnosis suggests that its size has drifted.
pub fn run_to_read(state: &State) -> Option<String> {
    let diagnosis = state.fresh_diagnosis()?;
    let job = &diagnosis.job;
    let has_a_fixed_size = job
        .blockers
        .iter()
        .any(|it| matches!(it, JobBlocker::DefaultScheduler | JobBlocker::ReactiveMode));
    let may_have_drifted = state.record.last_seen.as_ref().is_none_or(|seen| {
        let differs = (&seen.run_id, seen.submitted, &seen.running)
            != (&job.run.id, job.run.submitted, &job.sizes());
        diagnosis.at > seen.at && (differs || !state.record.unconfirmed_writes.is_empty())
    });
    (may_have_drifted && !has_a_fixed_size && !job.operators.is_empty()).then(|| job.run.id.clone())
}

pub fn note_reading(state: &mut State, run_id: &str, reading: Result<Option<Deployment>>) {
    let open = state.record.open.as_ref().and_then(|it| it.action.rescale());
    let is_to_be_rescaled = open.is_some_and(|it| it.run_id == run_id);
    match reading {
        Ok(Some(job)) => note_deployment(state, &job),
        Ok(None) if is_to_be_rescaled => stages::close(state, Reason::JobEnded),
        Err(error) if is_to_be_rescaled => {
            state.record.waiting = Some(Blocked::EngineUnreachable { error: format!("{error:#}") })
        }
        _ => {}
    }
}

/// Compares the job with how it was last seen.
pub fn note_deployment(state: &mut State, job: &Deployment) {
    let Some(seen) = state.record.last_seen.clone() else { return state.note_seen(job, false) };
    let open = state.record.open.clone();
    let open_goal = open.as_ref().and_then(|it| it.action.rescale()).map(Rescale::after);
    let in_flight = state.record.attempt.as_ref();
    let is_expected = job.requested == seen.requested
        || in_flight.is_some_and(|it| {
            it.goal == job.requested || open_goal.as_ref() == Some(&job.requested)
        });
    let late_write =
        state.record.unconfirmed_writes.iter().position(|it| it.sizes == job.requested);
    let restoring = state
        .pending()
        .map(|it| it.origin.clone())
        .filter(|it| matches!(it, Origin::Redeploy | Origin::Repair));
    let intended = open_goal.filter(|_| restoring.is_some()).unwrap_or(seen.requested);

    // A failover of the engine's master also shows as a new submission, with the sizes intact.
    if job.run_id != seen.run_id || job.submitted != seen.submitted && !is_expected {
        if open.is_some_and(|it| {
            rules(&it.action).run_id() != Some(&job.run_id) || !it.stage.is_pending() || seen.ours
        }) {
            stages::close(state, Reason::JobEnded);
        }
        state.record.unconfirmed_writes.clear();
        state.note_seen(job, seen.ours);
        if seen.ours {
            restore_after_redeploy(state, job, &intended);
        }
    } else if in_flight.is_some() && (is_expected || late_write.is_some()) {
        // The rescale sends its goal again.
    } else if is_expected {
        let has_moved = job.steady && job.running != seen.running;
        state.note_seen(job, seen.ours);
        match restoring {
            Some(origin) if has_moved => restore(state, origin, job, &intended),
            None if has_moved && state.stage() == Some(Stage::Verifying) => {
                stages::close(state, Reason::ConfigurationChanged)
            }
            _ => {}
        }
    } else if let Some(late_write) = late_write {
        state.record.unconfirmed_writes.remove(late_write);
        stages::close(state, Reason::ConfigurationChanged);
        state.note_seen(job, true);
        restore(state, Origin::Repair, job, &intended);
    } else {
        stages::close(state, Reason::ChangedByHand);
        note_other_writer(state);
        let standing_back_until = state.stand_back();
        state.log(Event::ChangedByHand { requested: job.requested.clone(), standing_back_until });
        state.note_seen(job, false);
    }
}

/// Flink's Kubernetes operator hides its autoscaler's settings, and a standalone autoscaler has
/// its own. Under the operator people change the resource, not the job, so one write is enough.
fn note_other_writer(state: &mut State) {
    let under_operator = state.diagnosis.as_ref().is_some_and(|it| it.job.under_operator);
    let earlier = state.record.resized_by_other.replace(state.now);
    if under_operator || earlier.is_some_and(|at| state.now - at < AUTOSCALER_WRITES_WITHIN) {
        state.record.other_autoscaler.get_or_insert(state.now);
    }
}

/// Only upwards: if the new deployment is larger, the scaler shrinks it once that is safe.
fn restore_after_redeploy(state: &mut State, deployed: &Deployment, earlier: &Sizes) {
    let Some(graph) = state.diagnosis.as_ref().and_then(|diagnosis| Graph::new(&diagnosis.job))
    else {
        return;
    };
    let mut sizes = deployed.requested.clone();
    for group in graph.forward_groups() {
        let members = || group.iter().map(|member| &graph.job.operators[*member]);
        let wanted =
            members().filter_map(|operator| earlier.get(&operator.id).copied()).max().unwrap_or(0);
        let allowed =
            members().map(|operator| *state.policy.bounds(operator).end()).fold(wanted, u32::min);
        for operator in members() {
            sizes.entry(operator.id.clone()).and_modify(|size| *size = allowed.max(*size));
        }
    }
    if sizes != deployed.requested {
        restore(state, Origin::Redeploy, deployed, &sizes);
    }
}

fn restore(state: &mut State, origin: Origin, deployed: &Deployment, sizes: &Sizes) {
    let Some(mut job) =
        state.diagnosis.as_ref().map(|it| it.job.clone()).filter(|job| !job.operators.is_empty())
    else {
        return;
    };
    let size_in =
        |sizes: &Sizes, id: &String, otherwise| sizes.get(id).copied().unwrap_or(otherwise);
    job.operators
        .iter_mut()
        .for_each(|it| it.parallelism = size_in(&deployed.running, &it.id, it.parallelism));
    let wanted: Vec<_> =
        job.operators.iter().map(|it| size_in(sizes, &it.id, it.parallelism)).collect();
    let approved = origin == Origin::Repair;
    stages::propose(state, origin, Rescale::new(&job, &wanted).into());
    // A repair only puts back a size that was approved before.
    if approved {
        stages::enter(state, Stage::Approved, None);
    }
}
