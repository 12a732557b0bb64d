//! Updating what is known of a job from each diagnosis.

use config::Policy;
use dataflow::Graph;
use dataflow::pressure::{is_behind, is_throttled};
use proto_schemas::{Diagnosis, Load, RecordsPerSec, Seconds, Time};

use crate::history::History;
use crate::learned::{HeldBack, Learned, OfOperator, measured};
use crate::model::Model;

/// A backlog that no metric shows is given this multiple of the time in which it built up to drain,
/// which is enough at 95% utilisation, and no more than the longest drain.
const DRAINS_IN: f64 = 16.0;
const LONGEST_DRAIN: Seconds = Seconds(900.0);
/// A load that falls below this share of its level is planned for afresh.
const CLEAR_FALL: f64 = 0.8;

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
                history: std::mem::take(&mut self.history),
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
        let has_restarted = before.as_ref().is_some_and(|it| *it != identity);
        self.follow_backpressure(diagnosis, has_restarted);
        if before.is_some_and(|(run, _, sizes)| run == identity.0 && sizes != identity.2) {
            self.restarts.rescaled(job);
        }
        let passed = if self.measured_to == Time::default() {
            diagnosis.period
        } else {
            now - self.measured_to
        };
        self.restarts.pass_time(job, policy, passed);
    }

    fn follow_backpressure(&mut self, diagnosis: &Diagnosis, has_restarted: bool) {
        let (job, now) = (&diagnosis.job, diagnosis.at);
        let Some(load) = diagnosis.load.as_ref().filter(|it| it.backlog.is_none()) else {
            self.held_back = None;
            return;
        };
        if has_restarted {
            let stopped = now - job.run.up_for - self.restarts.time(job);
            let since = self.held_back.map_or(stopped, |it| it.since);
            let explained_until = now + ((now - since) * DRAINS_IN).min(LONGEST_DRAIN);
            self.held_back = Some(HeldBack { since, explained_until });
        } else if (0..job.operators.len()).any(|it| is_throttled(job, load, it)) {
            self.held_back.get_or_insert(HeldBack { since: now, explained_until: now });
        } else if job.run.up_for > diagnosis.period * 3.0 {
            // Sooner than that, an operator is not yet known to be saturated.
            self.held_back = None;
        }
    }

    fn learn(&mut self, policy: &Policy, graph: &Graph, load: &Load, now: Time) {
        let job = graph.job;
        let sources: Vec<_> =
            (0..job.operators.len()).filter(|index| job.is_source(*index)).collect();
        self.samples.add(sources.iter().map(|source| load.operators[*source].demand).collect());
        let ratios = load.selectivity.iter().map(|it| RecordsPerSec(it.unwrap_or_default().0));
        self.selectivity.add(ratios.collect());
        let sustained = self.sustained(policy, load.window);
        self.peaks.add(now, sustained.0);
        self.bursts.add(now, sources.iter().map(|source| load.operators[*source].demand.0).sum());
        let burst = RecordsPerSec(self.bursts.since(History::bucket_began(now)));
        self.history.add(now, sustained, burst);
        // A backlog absorbs whatever is much shorter than the objective.
        let smoothed = self.samples.mean_over(policy.lag_objective / 3.0, load.window);
        let demand = graph.demand(
            |source| smoothed[sources.partition_point(|it| *it < source)],
            &self.selectivity_of(load),
        );
        for (index, known) in self.operators.iter_mut().enumerate() {
            let (own, parallelism) = (&load.operators[index], job.operators[index].parallelism);
            if !load.warming_up {
                known.curve.add(parallelism, own, job.run.up_for);
            }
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
        let (level, window) = (model.arrival(), load.window);
        let window_began = diagnosis.at - load.window;
        let track = |since: &mut Option<Time>, holds: bool| {
            *since = since.or(Some(window_began)).filter(|_| holds)
        };
        track(
            &mut self.calm_since,
            utilisation <= 1.0
                && !is_behind(load, policy.lag_objective)
                && self.held_back.is_none(),
        );
        track(&mut self.tight_since, utilisation > tight);
        track(&mut self.overloaded_since, utilisation > 1.0);
        let level = level.max(self.sustained(policy, window));
        let is_quiet = self.calm_since.is_some_and(|since| since < window_began);
        if diagnosis.causes().any(|cause| cause.is_fault()) {
            self.compared = None;
        }
        let unchanged = self.unchanged.filter(|(_, then)| is_quiet && level >= *then * CLEAR_FALL);
        self.unchanged =
            unchanged.map(|(since, then)| (since, then.max(level))).or(Some((diagnosis.at, level)));
    }
}
