//! One topology as a job: its components are operators, and their executors are instances.

use std::collections::{BTreeMap, HashMap};

use proto_schemas::{
    Deployment, Edge, EngineName, ExecutorReport, Job, Operator, Run, Seconds, Sizes, TaskReport,
    Time, TopologyReport, Worker, WorkerReport, printable,
};

pub struct Topology<'a> {
    pub report: &'a TopologyReport,
    /// The tasks that have reported from the port that Nimbus gave them.
    pub(crate) tasks: HashMap<u32, (&'a WorkerReport, &'a TaskReport)>,
}

/// Such as `__acker` and `$checkpointspout`.
fn is_storms_own(component: &str) -> bool {
    component.starts_with("__") || component.starts_with('$')
}

impl<'a> Topology<'a> {
    pub(crate) fn new(report: &'a TopologyReport, workers: &'a [WorkerReport]) -> Self {
        let mut topology = Self { report, tasks: HashMap::new() };
        let assigned = topology.workers();
        // A worker of an earlier assignment may answer for some seconds more.
        let is_assigned = |worker: &&WorkerReport| {
            let mut tasks: Vec<_> = worker.tasks.iter().map(|it| it.task).collect();
            tasks.sort_unstable();
            let on_its_port = |it: &ExecutorReport| {
                tasks.first() == Some(&it.first_task) && it.port == worker.port
            };
            worker.topology == report.id
                && assigned.iter().any(|it| it.tasks == tasks)
                && report.executors.iter().any(on_its_port)
        };
        let mut current: Vec<_> = workers.iter().filter(is_assigned).collect();
        current.sort_by_key(|worker| std::cmp::Reverse(worker.up_ms));
        topology.tasks.extend(
            current
                .into_iter()
                .flat_map(|it| it.tasks.iter().map(move |task| (task.task, (it, task)))),
        );
        topology
    }

    pub fn name(&self) -> String {
        printable(&self.report.name, 500)
    }

    /// As Nimbus has assigned them, sorted.
    pub fn workers(&self) -> Vec<Worker> {
        let mut slots = BTreeMap::<_, Vec<_>>::new();
        for it in &self.report.executors {
            let Some(node) = &it.supervisor else { continue };
            slots.entry((node, it.port)).or_default().extend(it.first_task..=it.last_task);
        }
        let worker = |((node, _), mut tasks): ((&String, u32), Vec<u32>)| {
            tasks.sort_unstable();
            Worker { node: node_id(node), tasks }
        };
        let mut workers: Vec<_> = slots.into_iter().map(worker).collect();
        workers.sort();
        workers
    }

    /// It is active, and every executor runs where Nimbus has put it.
    pub fn is_steady(&self) -> bool {
        let executors = &self.report.executors;
        self.report.status == "ACTIVE"
            && !executors.is_empty()
            && executors.iter().all(|it| self.tasks.contains_key(&it.first_task))
    }

    /// The user's components in order of name, each with its executors in order of task.
    pub(crate) fn components(&self) -> BTreeMap<&'a str, Vec<&'a ExecutorReport>> {
        let mut components = BTreeMap::<_, Vec<_>>::new();
        for it in self.report.executors.iter().filter(|it| !is_storms_own(&it.component)) {
            components.entry(it.component.as_str()).or_default().push(it);
        }
        components.values_mut().for_each(|all| all.sort_by_key(|it| it.first_task));
        components
    }

    pub(crate) fn is_spout(&self, component: &str) -> bool {
        self.report.spouts.iter().any(|spout| spout == component)
    }

    pub(crate) fn tasks_of(
        &self,
        executor: &ExecutorReport,
    ) -> impl Iterator<Item = &'a TaskReport> {
        (executor.first_task..=executor.last_task).filter_map(|task| Some(self.tasks.get(&task)?.1))
    }

    fn submitted(&self) -> Time {
        Time::from_millis(self.report.launched_s.saturating_mul(1000))
    }

    /// That of its youngest worker.
    pub(crate) fn up_for(&self) -> Seconds {
        Seconds(
            self.tasks.values().map(|(worker, _)| worker.up_ms).min().unwrap_or(0) as f64 / 1000.0,
        )
    }

    /// Changes whenever a worker restarts.
    pub(crate) fn incarnation(&self) -> u32 {
        self.tasks.values().fold(0, |hash, (worker, _)| hash.wrapping_add(worker.id as u32))
    }

    /// Its slots are executors. Those cost the cluster nothing, and each component's tasks limit them.
    pub fn job(&self, were_acked: bool) -> Job {
        let components = self.components();
        let operator =
            |(group, (name, executors)): (usize, (&&str, &Vec<&ExecutorReport>))| Operator {
                id: name.to_string(),
                name: printable(name, 500),
                parallelism: executors.len() as u32,
                max_parallelism: executors
                    .iter()
                    .map(|it| (it.first_task..=it.last_task).count() as u32)
                    .sum(),
                sharing_group: group as u32,
                partitions: None,
                split: None,
                pin: None,
            };
        let operators: Vec<_> = components.iter().enumerate().map(operator).collect();
        let position = |name: &str| components.keys().position(|it| *it == name);
        let edge = |it: &proto_schemas::InputReport| {
            Some(Edge { from: position(&it.from)?, to: position(&it.to)?, routing: it.routing })
        };
        let mut edges: Vec<_> = self.report.inputs.iter().filter_map(edge).collect();
        edges.sort_by_key(|edge| (edge.from, edge.to));
        edges.dedup_by_key(|edge| (edge.from, edge.to));
        Job {
            engine: EngineName::STORM,
            run: Run {
                id: self.report.id.clone(),
                submitted: self.submitted(),
                incarnation: self.incarnation(),
                up_for: self.up_for(),
                ..Run::default()
            },
            cluster_offers: operators
                .iter()
                .map(|it| it.max_parallelism.saturating_sub(it.parallelism))
                .sum(),
            operators,
            edges,
            blockers: self.obstacles_given(were_acked),
            ..Job::default()
        }
    }

    pub fn deployment(&self) -> Deployment {
        let running: Sizes = self
            .components()
            .iter()
            .map(|(name, all)| (name.to_string(), all.len() as u32))
            .collect();
        let mut requested = running.clone();
        requested.extend(self.report.requested.clone());
        Deployment {
            run_id: self.report.id.clone(),
            submitted: self.submitted(),
            steady: self.is_steady(),
            running,
            requested,
            restarts: true,
            replays: true,
            checkpoint: None,
            checkpointing: false,
            checkpoints_failing: false,
            savepointing: false,
            rescales_on_checkpoint: false,
        }
    }
}

/// Nodes are matched by this id, so every report's supervisor must go through it.
pub(crate) fn node_id(supervisor: &str) -> String {
    printable(supervisor, 120)
}
