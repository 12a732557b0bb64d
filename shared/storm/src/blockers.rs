//! What makes restarting a topology's workers unsafe.

use std::collections::BTreeMap;

use proto_schemas::{ExecutorReport, JobBlocker, StateKept, TaskReport, printable};

use crate::Topology;

fn shown(component: &str) -> String {
    printable(component, 500)
}

impl Topology<'_> {
    pub fn blockers(&self) -> Vec<JobBlocker> {
        self.obstacles_given(false)
    }

    /// A spout's count of acknowledgements restarts with its worker, so whoever has seen
    /// [`Self::spouts_are_acked`] earlier in this run says so.
    pub fn obstacles_given(&self, were_acked: bool) -> Vec<JobBlocker> {
        let has_ackers = self.report.executors.iter().any(|it| it.component == "__acker");
        let unacked = !has_ackers || self.is_steady() && !were_acked && !self.spouts_are_acked();
        let unserializable = self.tasks.values().any(|(_, task)| task.unserializable);
        let mut blockers = Vec::from_iter(unacked.then_some(JobBlocker::Unacked));
        blockers.extend(self.state_at_risk());
        blockers.extend(unserializable.then_some(JobBlocker::Unserializable));
        if !self.report.idempotent && !unacked {
            blockers.extend(self.obstacles_to_a_drain());
        }
        blockers
    }

    /// Each task's component, as a blocker names it.
    pub fn component_of_tasks(&self) -> BTreeMap<u32, String> {
        let tasks = |it: &ExecutorReport| {
            let name = shown(&it.component);
            (it.first_task..=it.last_task).map(move |task| (task, name.clone()))
        };
        self.report.executors.iter().flat_map(tasks).collect()
    }

    pub fn spouts_are_acked(&self) -> bool {
        let is_acked = |(component, executors): (&&str, &Vec<&ExecutorReport>)| {
            !self.is_spout(component) || self.any_task(executors, |task| task.acked > 0)
        };
        self.components().iter().all(is_acked)
    }

    fn any_task(&self, executors: &[&ExecutorReport], holds: fn(&TaskReport) -> bool) -> bool {
        executors.iter().flat_map(|it| self.tasks_of(it)).any(holds)
    }

    fn state_at_risk(&self) -> impl Iterator<Item = JobBlocker> {
        let bolts = self.components().into_keys().filter(|it| !self.is_spout(it));
        let mut states: BTreeMap<_, _> = bolts.map(|it| (it, StateKept::Unknown)).collect();
        states.extend(self.report.components.iter().map(|it| (it.name.as_str(), it.state)));
        let mut at_risk: Vec<_> =
            states.into_iter().filter(|(_, kept)| !kept.survives_a_restart()).collect();
        // The checkpoint spout comes last, since the owner knows the bolts better.
        at_risk.sort_by_key(|(name, _)| self.is_spout(name));
        at_risk.into_iter().map(|(name, kept)| JobBlocker::BoltState { bolt: shown(name), kept })
    }

    fn obstacles_to_a_drain(&self) -> impl Iterator<Item = JobBlocker> {
        let windowed = self.report.components.iter().filter(|it| it.windowed);
        let components = self.components().into_iter();
        let unanchored = components.filter(|(_, all)| self.any_task(all, |task| task.unanchored));
        (!self.report.pausable)
            .then_some(JobBlocker::Unpausable)
            .into_iter()
            .chain(windowed.map(|it| JobBlocker::Windowed { bolt: shown(&it.name) }))
            .chain(unanchored.map(|(name, _)| JobBlocker::Unanchored { bolt: shown(name) }))
    }
}

#[cfg(test)]
mod tests {
    use proto_schemas::{ComponentReport, TopologyReport, WorkerReport};

    use super::*;

    /// Of an acker, a spout and the bolt "count", which is sent unanchored tuples.
    fn blockers(report: TopologyReport) -> Vec<JobBlocker> {
        obstacles_given(report, false)
    }

    fn obstacles_given(mut report: TopologyReport, were_acked: bool) -> Vec<JobBlocker> {
        let executor = |(task, component): (u32, &str)| ExecutorReport {
            component: component.into(),
            first_task: task,
            last_task: task,
            supervisor: Some("node".into()),
            port: 0,
        };
        report.executors = (1..).zip(["__acker", "count", "words"]).map(executor).collect();
        report.spouts = vec!["words".into()];
        let task = |task| TaskReport { task, unanchored: task == 2, ..TaskReport::default() };
        let worker = WorkerReport { tasks: (1..=3).map(task).collect(), ..WorkerReport::default() };
        Topology::new(&report, &[worker]).obstacles_given(were_acked)
    }

    #[test]
    fn a_bolt_that_nimbus_says_nothing_of_is_not_taken_to_be_stateless() {
        let unknown = JobBlocker::BoltState { bolt: "count".into(), kept: StateKept::Unknown };
        let unanchored = JobBlocker::Unanchored { bolt: "count".into() };
        assert_eq!(
            blockers(TopologyReport::default()),
            [unknown, JobBlocker::Unpausable, unanchored]
        );
    }

    #[test]
    fn a_spout_that_was_acked_before_its_worker_restarted_is_no_obstacle() {
        let active = || TopologyReport { status: "ACTIVE".into(), ..TopologyReport::default() };
        let is_unacked = |before| obstacles_given(active(), before).contains(&JobBlocker::Unacked);
        assert_eq!([false, true].map(is_unacked), [true, false]);
    }

    #[test]
    fn idempotence_excuses_the_drain_and_not_the_loss_of_state() {
        let (name, state) = ("count".to_owned(), StateKept::InMemory);
        let components = vec![ComponentReport { name: name.clone(), state, windowed: true }];
        let report = TopologyReport { idempotent: true, components, ..TopologyReport::default() };
        assert_eq!(blockers(report), [JobBlocker::BoltState { bolt: name, kept: state }]);
    }
}
