//! Changes that the controller did not just make: a redeployment, someone's hand, or one of its own
//! requests arriving late.

use dataflow::Graph;
use proto_schemas::{
    Deployment, Event, Known, Obstacle, Origin, Reason, Rescale, Seconds, Sizes, Stage,
};

use crate::Desk;
use crate::desk::Action;

/// An autoscaler follows the day's load, so it writes at least this often.
const AUTOSCALER_WRITES_WITHIN: Seconds = Seconds(86_400.0);

impl Desk {
    /// The run to read from the engine, if anything depends on how it stands.
    pub(crate) fn run_to_read(&self, admitted: bool) -> Option<String> {
        let unheard = self.stage() == Some(Stage::Verifying)
            && !self.is_rerouting()
            && self.fresh_diagnosis().is_none();
        if admitted || unheard || self.record.attempt.is_some() {
            return self.record.open.as_ref().map(|change| change.rescale.run_id.clone());
        }
        let diagnosis = self.fresh_diagnosis()?;
        let job = &diagnosis.job;
        let fixed_size = job
            .obstacles
            .iter()
            .any(|it| matches!(it, Obstacle::DefaultScheduler | Obstacle::ReactiveMode));
        let drifted = self.record.known.as_ref().is_none_or(|known| {
            let differs = (&known.run_id, known.submitted, &known.running)
                != (&job.run.id, job.run.submitted, &job.sizes());
            diagnosis.at > known.at && (differs || !self.record.strays.is_empty())
        });
        (drifted && !fixed_size && !job.operators.is_empty()).then(|| job.run.id.clone())
    }

    pub(crate) fn reconcile(&mut self, engine: &Deployment) {
        let Some(known) = self.record.known.clone() else { return self.know(engine, false) };
        let open = self.record.open.clone();
        let in_flight = open.as_ref().zip(self.record.attempt.as_ref());
        let expected = engine.requested == known.requested
            || in_flight.is_some_and(|(change, attempt)| {
                [&attempt.goal, &change.rescale.after()].contains(&&engine.requested)
            });
        let stray = self.record.strays.iter().position(|stray| stray.sizes == engine.requested);
        let restoring = open.as_ref().filter(|it| {
            matches!(it.origin, Origin::Redeploy | Origin::Repair) && it.stage.is_pending()
        });
        let intended = restoring.map_or(known.requested, |change| change.rescale.after());

        // A failover of the engine's master also shows as a new submission, with the sizes intact.
        if engine.run_id != known.run_id || engine.submitted != known.submitted && !expected {
            if open.is_some_and(|change| {
                change.rescale.run_id != engine.run_id || !change.stage.is_pending() || known.ours
            }) {
                self.close(Reason::JobEnded);
            }
            self.record.strays.clear();
            self.know(engine, known.ours);
            if known.ours {
                self.restore_after_redeploy(engine, &intended);
            }
        } else if in_flight.is_some() && (expected || stray.is_some()) {
            // `drive` sends the goal again.
        } else if expected {
            let moved = engine.steady && engine.running != known.running;
            self.know(engine, known.ours);
            match restoring {
                Some(change) if moved => self.restore(change.origin.clone(), engine, &intended),
                None if moved && self.stage() == Some(Stage::Verifying) => {
                    self.close(Reason::ConfigurationChanged)
                }
                _ => {}
            }
        } else if let Some(stray) = stray {
            self.record.strays.remove(stray);
            self.close(Reason::ConfigurationChanged);
            self.know(engine, true);
            self.restore(Origin::Repair, engine, &intended);
        } else {
            self.close(Reason::ChangedByHand);
            self.note_other_writer();
            let until = self.now + self.policy.stand_back;
            self.record.standing_back_until = Some(until);
            self.log(Event::ChangedByHand {
                requested: engine.requested.clone(),
                standing_back_until: until,
            });
            self.know(engine, false);
        }
    }

    /// Flink's Kubernetes operator hides its autoscaler's settings, and a standalone autoscaler has
    /// its own. Under the operator people change the resource, not the job, so one write is enough.
    fn note_other_writer(&mut self) {
        let under_operator = self.diagnosis.as_ref().is_some_and(|it| it.job.under_operator);
        let earlier = self.record.resized_by_other.replace(self.now);
        if under_operator || earlier.is_some_and(|at| self.now - at < AUTOSCALER_WRITES_WITHIN) {
            self.record.other_autoscaler.get_or_insert(self.now);
        }
    }

    pub(crate) fn know(&mut self, engine: &Deployment, ours: bool) {
        self.record.known = Some(Known {
            run_id: engine.run_id.clone(),
            submitted: engine.submitted,
            requested: engine.requested.clone(),
            running: engine.running.clone(),
            ours,
            at: self.now,
        });
    }

    /// Only upwards: if the new deployment is larger, the scaler shrinks it once that is safe.
    fn restore_after_redeploy(&mut self, engine: &Deployment, earlier: &Sizes) {
        let Some(graph) = self.diagnosis.as_ref().and_then(|diagnosis| Graph::new(&diagnosis.job))
        else {
            return;
        };
        let mut sizes = engine.requested.clone();
        for group in graph.forward_groups() {
            let members = || group.iter().map(|member| &graph.job.operators[*member]);
            let wanted = members()
                .filter_map(|operator| earlier.get(&operator.id).copied())
                .max()
                .unwrap_or(0);
            let allowed = members()
                .map(|operator| *self.policy.bounds(operator).end())
                .fold(wanted, u32::min);
            for operator in members() {
                sizes.entry(operator.id.clone()).and_modify(|size| *size = allowed.max(*size));
            }
        }
        if sizes != engine.requested {
            self.restore(Origin::Redeploy, engine, &sizes);
        }
    }

    fn restore(&mut self, origin: Origin, engine: &Deployment, sizes: &Sizes) {
        let Some(mut job) = self
            .diagnosis
            .as_ref()
            .map(|it| it.job.clone())
            .filter(|job| !job.operators.is_empty())
        else {
            return;
        };
        let size_in =
            |sizes: &Sizes, id: &String, otherwise| sizes.get(id).copied().unwrap_or(otherwise);
        job.operators
            .iter_mut()
            .for_each(|it| it.parallelism = size_in(&engine.running, &it.id, it.parallelism));
        let wanted: Vec<_> =
            job.operators.iter().map(|it| size_in(sizes, &it.id, it.parallelism)).collect();
        let approved = origin == Origin::Repair;
        self.propose(origin, Action::Resize(Rescale::new(&job, &wanted)));
        // A repair only puts back a size that was approved before.
        if approved {
            self.enter(Stage::Approved, None);
        }
    }
}
