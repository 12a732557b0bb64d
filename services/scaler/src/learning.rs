//! Updating what is known of a job from each diagnosis.

use crate::learned::{Learned, OfOperator, measured};
use crate::model::Model;
use config::Policy;
use dataflow::Graph;
use dataflow::pressure::is_behind;
use proto_schemas::{Diagnosis, Load, Time};

impl Learned {
    /// `false` if the diagnosis is a repeat, or older than one already seen.
    pub fn observe(&mut self, policy: &Policy, diagnosis: &Diagnosis) -> bool {
        if !self.is_news(diagnosis) {
            return false;
        }
        self.seen_to = diagnosis.at;
        if let Some((graph, load)) = measured(diagnosis) {
            self.follow_restarts(policy, diagnosis);
            self.learn(policy, &graph, load, diagnosis.at);
            self.track_spells(policy, diagnosis, load);
            self.measured_to = diagnosis.at;
        }
        true
    }

    fn follow_restarts(&mut self, policy: &Policy, diagnosis: &Diagnosis) {
        let (job, now) = (&diagnosis.job, diagnosis.at);
        if !self.describes(job) {
            let operators = vec![OfOperator::default(); job.operators.len()];
            *self = Self {
                shape: job.shape(),
                seen_to: now,
                operators,
                restarts: self.restarts.clone(),
                ..Self::default()
            };
        }
        let identity = (job.run.id.clone(), job.run.incarnation, job.parallelism());
        let before = self.identity.replace(identity.clone());
        let unbroken = !proto_schemas::is_stale(self.measured_to, diagnosis.period, now);
        if before.as_ref() != Some(&identity) || !unbroken {
            (self.calm_since, self.tight_since, self.overloaded_since) = (None, None, None);
        }
        if let Some((.., sizes)) =
            before.filter(|(run, _, sizes)| *run == identity.0 && *sizes != identity.2)
        {
            self.restarts.rescaled(job, job.slots_for(&sizes), policy.lag_objective, now);
        }
        self.restarts.pass_time(now);
    }

    fn learn(&mut self, policy: &Policy, graph: &Graph, load: &Load, now: Time) {
        let job = graph.job;
        let sources: Vec<_> =
            (0..job.operators.len()).filter(|index| job.is_source(*index)).collect();
        self.samples.add(sources.iter().map(|source| load.operators[*source].demand).collect());
        // A backlog absorbs whatever is much shorter than the objective.
        let smoothed = self.samples.mean_over(policy.lag_objective / 3.0, load.window);
        let demand = graph.demand(
            |source| smoothed[sources.partition_point(|it| *it < source)],
            &load.selectivity,
        );
        for (index, known) in self.operators.iter_mut().enumerate() {
            let (own, parallelism) = (&load.operators[index], job.operators[index].parallelism);
            known.curve.add(parallelism, own, job.run.up_for);
            known.demand.add(now, demand[index].0);
            let busy = own
                .busy
                .map_or(0.0, |busy| if busy.0 >= 0.8 && own.saturated { 1.0 } else { busy.0 });
            known.busy.add(now, busy * f64::from(parallelism));
        }
    }

    fn track_spells(&mut self, policy: &Policy, diagnosis: &Diagnosis, load: &Load) {
        let Some(model) = Model::new(policy, diagnosis, self) else { return };
        let (utilisation, tight) = (model.utilisation_now(), model.tight());
        let window_began = diagnosis.at - load.window;
        let track = |since: &mut Option<Time>, holds: bool| {
            *since = since.or(Some(window_began)).filter(|_| holds)
        };
        track(&mut self.calm_since, utilisation <= 1.0 && !is_behind(load, policy.lag_objective));
        track(&mut self.tight_since, utilisation > tight);
        track(&mut self.overloaded_since, utilisation > 1.0);
    }
}
