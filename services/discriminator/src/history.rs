//! What is remembered of a job between snapshots, and the load that follows from it.

use config::Policy;
use dataflow::pressure::strain;
use dataflow::{Arrivals, Graph};
use proto_schemas::{
    Cause, Diagnosis, Gap, Job, LagEvidence, Load, Metrics, OperatorLoad, Ratio, RecordsPerSec,
    Seconds, Snapshot, Time, Window,
};
use serde::{Deserialize, Serialize};

use crate::cause::{self, Observed};
use crate::factors;
use crate::instances::{sums, true_rate};
use crate::pins::SeenWider;
use crate::plateau::{Pace, Plateau};
use crate::queue::Queue;
use crate::read_limit::ReadLimit;
use crate::readers::{Readers, backlog_of};
use crate::selectivity::{Selectivity, edge_rates};
use crate::spread::{self, Units};
use crate::tally::Tally;
use crate::totals::totals;
use crate::warm_up::WarmUp;
use crate::yields::Yields;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    shape: u64,
    seen_to: Time,
    measured_to: Time,
    /// By operator.
    arrivals: Vec<Arrivals>,
    plateaus: Vec<Plateau>,
    #[serde(default)]
    read_limits: Vec<ReadLimit>,
    /// By edge.
    selectivity: Vec<Selectivity>,
    #[serde(default)]
    seen_wider: SeenWider,
    #[serde(default)]
    warm_up: WarmUp,
    /// Not stored: it is large, and a few windows rebuild it.
    #[serde(skip)]
    incarnation: Incarnation,
}

/// What holds only until the job next restarts.
#[derive(Default)]
struct Incarnation {
    identity: (String, u32, Vec<u32>),
    tallies: Vec<Tally>,
    readers: Vec<Readers>,
    queues: Vec<Queue>,
    yields: Vec<Yields>,
    /// The version of each operator's routing.
    routings: Vec<u64>,
    is_measured: bool,
}

impl History {
    /// Learns from a snapshot. `None` if it is a repeat, or older than one already seen.
    pub fn diagnose(&mut self, policy: &Policy, mut snapshot: Snapshot) -> Option<Diagnosis> {
        if snapshot.at <= self.seen_to {
            return None;
        }
        self.seen_to = snapshot.at;
        self.seen_wider.free(&mut snapshot.job);
        let observed = self.observe(policy, &snapshot);
        Some(cause::diagnose(policy, snapshot, observed))
    }

    fn observe(&mut self, policy: &Policy, snapshot: &Snapshot) -> Result<Observed, Gap> {
        let window = match &snapshot.metrics {
            Metrics::Measured(window) => window,
            Metrics::Missing(gap) => return Err(gap.clone()),
        };
        let unreadable = |error: &str| Err(Gap::Unreadable { error: error.into() });
        let Some(graph) = Graph::new(&snapshot.job) else {
            return unreadable("its graph has a cycle, a dangling edge or an impossible size");
        };
        if !window.describes(&snapshot.job) {
            return unreadable("its metrics are impossible, or do not match its instances");
        }
        self.fit_to(&snapshot.job);
        let observed = self.measure(policy, &graph, window, snapshot.at);
        self.measured_to = snapshot.at;
        Ok(observed)
    }

    fn fit_to(&mut self, job: &Job) {
        let operators = job.operators.len();
        if self.shape != job.shape() || self.arrivals.len() != operators {
            *self = Self {
                shape: job.shape(),
                seen_to: self.seen_to,
                seen_wider: std::mem::take(&mut self.seen_wider),
                arrivals: vec![Arrivals::default(); operators],
                plateaus: vec![Plateau::default(); operators],
                selectivity: vec![Selectivity::default(); job.edges.len()],
                ..Self::default()
            };
        }
        self.read_limits.resize_with(operators, ReadLimit::default);
        let identity = (job.run.id.clone(), job.run.incarnation, job.parallelism());
        if self.incarnation.identity != identity {
            self.warm_up.restarted();
            self.incarnation = Incarnation { identity, ..Incarnation::default() };
            self.incarnation.tallies.resize_with(operators, Tally::default);
            self.incarnation.readers.resize_with(operators, Readers::default);
            self.incarnation.queues.resize_with(operators, Queue::default);
            self.incarnation.yields.resize_with(operators, Yields::default);
            self.incarnation.routings.resize(operators, 0);
        }
        for (index, operator) in job.operators.iter().enumerate() {
            let Some(routed) = operator.split.as_ref().and_then(|split| split.routed) else {
                continue;
            };
            if std::mem::replace(&mut self.incarnation.routings[index], routed.version)
                != routed.version
            {
                self.incarnation.tallies[index].forget_spread();
            }
        }
    }

    fn measure(&mut self, policy: &Policy, graph: &Graph, window: &Window, now: Time) -> Observed {
        let (job, units) = (graph.job, spread::units(graph));
        let mut operators = vec![OperatorLoad::default(); job.operators.len()];
        // Sinks first, since an operator is held back by whatever is saturated below it.
        let mut jammed = vec![false; operators.len()];
        for &index in graph.order().iter().rev() {
            let jam_below = graph.outputs(index).any(|(_, edge)| jammed[edge.to]);
            operators[index] =
                self.measure_operator(graph, index, window, units[index], jam_below, now);
            jammed[index] = jam_below || operators[index].saturated;
        }

        let warming_up = self.warm_up.observe(policy, job, &mut operators);
        let input: Vec<_> = operators.iter().map(|operator| operator.input).collect();
        let output: Vec<_> =
            window.operators.iter().map(|it| it.output.iter().copied().sum()).collect();
        let offered = input.iter().zip(&self.incarnation.queues).map(|(input, queue)| {
            (*input + RecordsPerSec(queue.growth / window.length.0)).max(RecordsPerSec::ZERO)
        });
        let busy = operators
            .iter()
            .zip(&jammed)
            .map(|(own, jammed)| if *jammed { Ratio(1.0) } else { own.busy.unwrap_or_default() });
        let sent = edge_rates(graph, &Vec::from_iter(offered), &output, &Vec::from_iter(busy));
        let selectivity = self.selectivity(job, &input, &sent, window.length);
        let demand = graph.demand(|source| operators[source].demand, &selectivity);
        let threshold = factors::partitioning_time(job, &operators)
            .map(|time| time * policy.partition_coefficient);
        for (index, operator) in operators.iter_mut().enumerate() {
            operator.demand = demand[index];
            let yields = &mut self.incarnation.yields[index];
            yields.add(input[index] * window.length, output[index] * window.length);
            operator.steady_yield = yields.steady().filter(|_| job.may_hide_keyed_state(index));
            if let (Units::KeyGroups(_) | Units::Keys, Some(threshold)) = (units[index], threshold)
            {
                operator.partition_factor =
                    factors::partition_factor(&self.incarnation.tallies[index].long, threshold);
            }
        }

        // Counters are not all read at one instant, so a queue is believed only where one can form.
        let can_queue = |index: &usize| {
            jammed[*index] || strain(&operators[*index], job.operators[*index].parallelism) > 1.0
        };
        let queued: Vec<_> = (0..operators.len())
            .map(|index| window.operators[index].queued.filter(|_| can_queue(&index)))
            .collect();
        let lag = self.lag(graph, window, &operators, &queued, now);
        self.warm_up.note_lag(lag);
        let load = totals(
            job,
            operators,
            &queued,
            Load { window: window.length, lag, selectivity, warming_up, ..Load::default() },
        );
        Observed { load, stuck: self.stuck(job, window), slow_nodes: self.slow_nodes(job, window) }
    }

    /// Counters are not all read at one instant. The error cancels from one window to the next,
    /// except that of a start's first reading, when sources read in a burst. So the first window is
    /// used once and not kept.
    fn selectivity(
        &mut self,
        job: &Job,
        input: &[RecordsPerSec],
        sent: &[RecordsPerSec],
        window: Seconds,
    ) -> Vec<Option<Ratio>> {
        let mut edges = self.selectivity.clone();
        for ((selectivity, edge), sent) in edges.iter_mut().zip(&job.edges).zip(sent) {
            selectivity.add(*sent, input[edge.from], window);
        }
        let ratios = edges.iter().map(Selectivity::ratio).collect();
        if std::mem::replace(&mut self.incarnation.is_measured, true) {
            self.selectivity = edges;
        }
        ratios
    }

    /// For a source, `demand` is what arrived. The other operators' demand follows from that.
    fn measure_operator(
        &mut self,
        graph: &Graph,
        index: usize,
        window: &Window,
        units: Units,
        jam_below: bool,
        now: Time,
    ) -> OperatorLoad {
        let instances = &window.operators[index];
        let (tally, readers) =
            (&mut self.incarnation.tallies[index], &mut self.incarnation.readers[index]);
        readers.add(instances, window.length);
        let mut sums = sums(instances, window.length, jam_below, readers);
        let (held_back, count) = (sums.held_back, instances.input.len());
        let backpressured = sums.backpressured / sums.span;
        let all_busy = sums.useful.iter().sum::<f64>() >= 0.85 * sums.span * count as f64;
        let demand = RecordsPerSec(sums.offered.iter().sum::<f64>() / sums.span);
        let mut senders =
            graph.inputs(index).flat_map(|(_, edge)| &window.operators[edge.from].backpressured);
        let is_full = senders.any(|blocked| blocked.0 > 0.1);
        self.incarnation.queues[index].book(instances.queued, is_full, &mut sums);
        tally.add(sums);
        self.read_limits[index].add(instances, window.length, held_back, now);

        let input = instances.input.iter().copied().sum();
        let lag_evidence = instances.lag.as_ref().map(|lag| lag.evidence.clone());
        let flat_out = tally.is_flat_out();
        let pace = Pace {
            parallelism: count as u32,
            rate: input,
            flat_out: flat_out && backpressured < 0.1,
            // Records that are dealt out in turn wait for the slowest instance, and the others idle.
            all_busy: (all_busy || units.are_even()) && !held_back,
        };
        self.plateaus[index].add(pace, window.length, now);
        let counted = (0..count).filter(|instance| readers.counts(*instance, held_back));
        let backlog =
            counted.filter_map(|instance| backlog_of(instances, instance)).map(|it| it.records);
        OperatorLoad {
            input,
            demand,
            backlog: instances.backlog.as_ref().map(|_| backlog.fold(0, u64::saturating_add)),
            busy: instances.busy.as_ref().map(|_| tally.busy()),
            backpressured: tally.backpressured(),
            saturated: flat_out && !held_back,
            true_rate: true_rate(instances),
            service_time: self.read_limits[index]
                .bound(instances.busy.as_ref().and(tally.service_time())),
            spread: spread::measure(&tally.long, units),
            ceiling: self.plateaus[index].ceiling,
            fastest_read: self.read_limits[index]
                .fastest()
                .filter(|_| lag_evidence == Some(LagEvidence::None)),
            lag_evidence,
            stale_backlogs: readers.stale(),
            ..OperatorLoad::default()
        }
    }

    /// The longest wait on any path: at its source, and in the queues along it.
    fn lag(
        &mut self,
        graph: &Graph,
        window: &Window,
        operators: &[OperatorLoad],
        queued: &[Option<u64>],
        now: Time,
    ) -> Option<Seconds> {
        let elapsed = window.length.max((now - self.measured_to).min(Seconds(600.0)));
        let mut lags = vec![Seconds::ZERO; operators.len()];
        for &index in graph.order() {
            let own = &operators[index];
            lags[index] = if graph.job.is_source(index) {
                self.arrivals[index].add(own.demand, elapsed);
                let measured = window.operators[index].lag.as_ref().and_then(|lag| lag.age);
                let by_backlog = || self.arrivals[index].lag(own.backlog.unwrap_or(0));
                measured.filter(|_| own.backlog > Some(0)).unwrap_or_else(by_backlog)
            } else {
                let before = graph.inputs(index).map(|(_, edge)| lags[edge.from]);
                let before = before.fold(Seconds::ZERO, Seconds::max);
                let queue = &mut self.incarnation.queues[index];
                queue.note_arrivals(own.input * window.length, window.length, before);
                let parallelism = graph.job.operators[index].parallelism;
                let by_count =
                    before + queue.wait(queued[index].unwrap_or(0), &own.spread, parallelism);
                let watermarks = window.operators[index].watermarks;
                let by_watermark = watermarks.and_then(|it| queue.oldest(it, now - before));
                by_watermark.map_or(by_count, |it| by_count.max(now - it))
            };
        }
        let known = operators.iter().any(|operator| operator.backlog.is_some());
        lags.into_iter().reduce(Seconds::max).filter(|_| known)
    }

    fn stuck(&self, job: &Job, window: &Window) -> Option<Cause> {
        self.incarnation.readers.iter().enumerate().find_map(|(index, readers)| {
            let instances = &window.operators[index];
            let partition = instances.lag.as_ref().and_then(|lag| lag.stuck.clone());
            let (instance, backlog) = match &partition {
                Some(partition) => (partition.subtask, partition.backlog),
                None => readers
                    .stuck()
                    .and_then(|it| Some((it as u32, backlog_of(instances, it)?.records)))?,
            };
            let operator = job.operators[index].name.clone();
            Some(Cause::StuckPartition { operator, instance, backlog, partition })
        })
    }

    fn slow_nodes(&self, job: &Job, window: &Window) -> Vec<Option<Cause>> {
        let slow_node = |(index, tally): (usize, &Tally)| {
            let (node, speed) = spread::slow_node(&tally.long, &window.operators[index].node)?;
            let node = window.nodes.get(node as usize)?.clone();
            Some(Cause::SlowNode { operator: job.operators[index].name.clone(), node, speed })
        };
        self.incarnation.tallies.iter().enumerate().map(slow_node).collect()
    }
}
