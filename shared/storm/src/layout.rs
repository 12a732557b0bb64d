//! What each executor needs, and what it sends to the others.

use std::collections::{BTreeMap, HashMap};

use dataflow::Graph;
use proto_schemas::{
    Bytes, BytesPerSec, Cores, Executor, Flows, Layout, Node, TaskReport, printable,
};

use crate::rates::Span;
use crate::topology::{Topology, node_id};

impl Topology<'_> {
    /// `None` unless the same workers ran throughout, on nodes that are known.
    pub(crate) fn layout(&self, before: &Self, nodes: &[Node]) -> Option<Layout> {
        if !self.is_steady() || !before.is_steady() {
            return None;
        }
        let mut reports: Vec<_> = self.report.executors.iter().collect();
        reports.sort_by_key(|it| it.first_task);
        let spans: Vec<_> =
            reports.iter().map(|it| self.span(before, it)).collect::<Option<_>>()?;
        let job = self.job(false);
        let graph = Graph::new(&job);
        // Storm's own components come last, and in a graph with a cycle all bolts come second.
        let stage_of =
            |at: usize| graph.as_ref().map_or(u32::from(!job.is_source(at)), |it| it.depth(at));
        let stages: HashMap<_, _> =
            job.operators.iter().enumerate().map(|(at, it)| (&it.id, stage_of(at))).collect();
        let mut executors = Vec::new();
        for it in &reports {
            let node = node_id(it.supervisor.as_deref()?);
            executors.push(Executor {
                operator: printable(&it.component, 500),
                stage: stages.get(&it.component).copied().unwrap_or(stages.len() as u32),
                first_task: it.first_task,
                last_task: it.last_task,
                node: nodes.iter().position(|it| it.id == node)?,
                cpu: Cores::ZERO,
                memory: Bytes(0),
            });
        }
        let workers = self.workers();
        // A process also spends CPU on its network and its heap, and only its whole heap can be weighed.
        for worker in &workers {
            let own: Vec<_> = (0..reports.len())
                .filter(|at| worker.tasks.binary_search(&reports[*at].first_task).is_ok())
                .collect();
            let (cpu, live) = (
                self.worker_cpu(worker, Some(before))?,
                self.tasks.get(worker.tasks.first()?)?.0.live_bytes,
            );
            for (at, share) in own.iter().zip(shares(&spans, &own, |it| it.cpu_us)) {
                executors[*at].cpu = cpu * share;
            }
            for (at, share) in own.iter().zip(shares(&spans, &own, |it| it.allocated_bytes)) {
                executors[*at].memory = Bytes::of(live as f64 * share);
            }
        }
        Some(Layout {
            up_for: self.up_for(),
            worker_memory: Bytes(self.tasks.values().map(|(worker, _)| worker.heap_bytes).min()?),
            flows: flows(&executors, &spans),
            workers,
            executors,
        })
    }
}

/// The part of each of a worker's executors in a counter of their threads. Idle ones share evenly.
fn shares(spans: &[Span], own: &[usize], counter: fn(&TaskReport) -> u64) -> Vec<f64> {
    let weights: Vec<_> = own.iter().map(|at| spans[*at].of_thread(counter) + 1.0).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

fn flows(executors: &[Executor], spans: &[Span]) -> Flows {
    let executor_of = |task: u32| {
        Some(executors.partition_point(|it| it.last_task < task)).filter(|at| *at < executors.len())
    };
    let mut flows = Flows::default();
    for (from, span) in spans.iter().enumerate() {
        let mut sent = BTreeMap::<usize, f64>::new();
        for (task, sign) in span.tasks.iter().flat_map(|(old, new)| [(new, 1.0), (old, -1.0)]) {
            for (to, bytes) in task.sent_to.iter().zip(&task.sent_bytes) {
                let Some(to) = executor_of(*to) else { continue };
                *sent.entry(to).or_default() += sign * *bytes as f64;
            }
        }
        for (to, bytes) in sent.into_iter().filter(|(to, bytes)| *to != from && *bytes > 0.0) {
            flows.push(from, to, BytesPerSec(bytes / span.seconds));
        }
    }
    flows
}
