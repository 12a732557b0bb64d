//! Rates from the difference between two readings.

use proto_schemas::{
    Backlog, Cores, ExecutorReport, Gap, Instances, Metrics, Ratio, RecordsPerSec, Seconds,
    TaskReport, Window, Worker, printable,
};

use crate::topology::{Topology, node_id};

/// Storm does not say when a spout is held back. It is taken to be, while an executor is this busy.
const HOLDS_BACK: Ratio = Ratio(0.9);

/// One executor between two readings of its worker.
pub(crate) struct Span<'a> {
    pub seconds: f64,
    pub tasks: Vec<(&'a TaskReport, &'a TaskReport)>,
}

impl Span<'_> {
    pub fn gained(&self, counter: impl Fn(&TaskReport) -> u64) -> f64 {
        self.tasks.iter().map(|(old, new)| counter(new).saturating_sub(counter(old)) as f64).sum()
    }

    /// Every task of an executor reports the same thread.
    pub fn of_thread(&self, counter: impl Fn(&TaskReport) -> u64) -> f64 {
        self.gained(counter) / self.tasks.len() as f64 / self.seconds
    }

    /// By default Storm times one execution in twenty, in whole milliseconds, which is right on average.
    fn busy(&self) -> Ratio {
        let ever = |counter: fn(&TaskReport) -> u64| {
            self.tasks.iter().map(|it| counter(it.1) as f64).sum::<f64>()
        };
        let millis = match self.gained(|it| it.timed) {
            timed if timed >= 5.0 => self.gained(|it| it.timed_ms) / timed,
            _ => ever(|it| it.timed_ms) / ever(|it| it.timed).max(1.0),
        };
        Ratio((self.gained(|it| it.executed) * millis / 1000.0 / self.seconds).min(1.0))
    }

    fn backlog(&self) -> Option<Backlog> {
        let known = self.tasks.iter().filter_map(|(old, new)| old.backlog.zip(new.backlog));
        let (old, new) =
            known.reduce(|sum, it| (sum.0.saturating_add(it.0), sum.1.saturating_add(it.1)))?;
        Some(Backlog {
            records: new,
            growth: RecordsPerSec((new as f64 - old as f64) / self.seconds),
        })
    }
}

impl<'a> Topology<'a> {
    pub(crate) fn span(&self, before: &Self, executor: &ExecutorReport) -> Option<Span<'a>> {
        let (old, new) =
            (before.tasks.get(&executor.first_task)?.0, self.tasks.get(&executor.first_task)?.0);
        let seconds = new.up_ms.checked_sub(old.up_ms)? as f64 / 1000.0;
        let tasks = before.tasks_of(executor).zip(self.tasks_of(executor)).collect();
        (old.id == new.id && seconds >= 0.05).then_some(Span { seconds, tasks })
    }

    /// Since it began, if it was not there `before`.
    pub(crate) fn worker_cpu(&self, worker: &Worker, before: Option<&Self>) -> Option<Cores> {
        let (new, _) = self.tasks.get(worker.tasks.first()?)?;
        let old = before
            .and_then(|it| it.tasks.get(worker.tasks.first()?))
            .filter(|(old, _)| old.id == new.id);
        let (cpu_us, up_ms) = old.map_or((0, 0), |(old, _)| (old.cpu_us, old.up_ms));
        let millis = new.up_ms.checked_sub(up_ms).filter(|millis| *millis > 0)?;
        Some(Cores(new.cpu_us.checked_sub(cpu_us)? as f64 / 1000.0 / millis as f64))
    }

    pub fn metrics(&self, before: Option<&Self>) -> Metrics {
        if !self.is_steady() {
            let state = match (self.report.status.as_str(), self.tasks.is_empty()) {
                ("ACTIVE", true) => {
                    "no worker reports; they are starting, or lack Tidegate's task hook".into()
                }
                ("ACTIVE", false) => "some workers are starting".into(),
                (status, _) => printable(&status.to_lowercase(), 40),
            };
            return Metrics::Missing(Gap::NotRunning { state });
        }
        match before.filter(|it| it.is_steady() && it.incarnation() == self.incarnation()) {
            Some(before) => {
                self.window(before).map_or(Metrics::Missing(Gap::Stale), Metrics::Measured)
            }
            None => Metrics::Missing(Gap::FirstReading),
        }
    }

    fn window(&self, before: &Self) -> Option<Window> {
        let mut nodes: Vec<_> = self.workers().into_iter().map(|worker| worker.node).collect();
        nodes.dedup();
        let (mut operators, mut length) = (Vec::new(), 0.0);
        for (component, executors) in self.components() {
            let spans: Vec<_> =
                executors.iter().map(|it| self.span(before, it)).collect::<Option<_>>()?;
            let rates = |counter: fn(&TaskReport) -> u64| {
                spans
                    .iter()
                    .map(|span| RecordsPerSec(span.gained(counter) / span.seconds))
                    .collect()
            };
            let node = |it: &&ExecutorReport| {
                let name = node_id(it.supervisor.as_deref()?);
                Some(nodes.iter().position(|node| *node == name)? as u32)
            };
            let (is_spout, backlog) =
                (self.is_spout(component), Vec::from_iter(spans.iter().map(Span::backlog)));
            length = spans.first()?.seconds;
            operators.push(Instances {
                node: executors.iter().map(node).collect::<Option<_>>()?,
                input: if is_spout { rates(|it| it.emitted) } else { rates(|it| it.executed) },
                output: rates(|it| it.emitted),
                busy: (!is_spout).then(|| spans.iter().map(Span::busy).collect()),
                cpu: Some(
                    spans.iter().map(|span| Cores(span.of_thread(|it| it.cpu_us) / 1e6)).collect(),
                ),
                backpressured: vec![Ratio::ZERO; spans.len()],
                backlog: backlog.iter().any(Option::is_some).then_some(backlog),
                queued: None,
                lag: None,
                watermarks: None,
            });
        }
        let held_back = operators
            .iter()
            .flat_map(|it| it.busy.iter().flatten())
            .any(|busy| *busy >= HOLDS_BACK);
        for spout in operators.iter_mut().filter(|it| held_back && it.busy.is_none()) {
            spout.backpressured.fill(Ratio(1.0));
        }
        Some(Window { length: Seconds(length), nodes, operators })
    }
}
