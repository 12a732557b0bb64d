//! How loaded a job would be at any parallelism and any arrival rate.

use std::ops::RangeInclusive;

use config::{AllocatorKind, Policy};
use dataflow::Graph;
use dataflow::key_groups::largest_pointwise_share;
use dataflow::pressure::{is_throttled, utilisation};
use proto_schemas::{
    Ceiling, Diagnosis, Forecast, Job, KeyMethod, Load, Ratio, RecordsPerSec, Routing, Seconds,
    ServiceTime, Spread, Time,
};

use crate::learned::{Learned, measured};
use crate::level::Level;

/// With no backlog metric, a source that is held back is taken to receive this much more.
const THROTTLED_GUESS: f64 = 2.0;
/// Where it takes no more slots, operators are sized to this utilisation.
const ROOMY: f64 = 0.5;
/// Past a hot key, instances are added only until the operator is within this of its best.
const HOT_KEY_SLACK: f64 = 1.2;
const FIRST_RETRY: Seconds = Seconds(600.0);
const LONGEST_RETRY: Seconds = Seconds(1800.0);

/// Which end of an uncertain service time to go by.
pub type Stance = fn(ServiceTime) -> Seconds;

/// Operators that must have one parallelism.
#[derive(Clone)]
pub struct Group {
    pub members: Vec<usize>,
    pub range: RangeInclusive<u32>,
    /// Its parallelism now, brought within the range.
    pub base: u32,
    /// What its sources need as channels, within the range.
    pub least: u32,
}

#[derive(Clone)]
pub struct Model<'a> {
    pub policy: &'a Policy,
    pub diagnosis: &'a Diagnosis,
    pub job: &'a Job,
    pub load: &'a Load,
    pub learned: &'a Learned,
    /// Operators whose bounds contradict those of their forward group are in none, and stay put.
    pub groups: Vec<Group>,
    pub level: Level,
    /// The positions of the sources, in the order of the level's rates.
    pub sources: Vec<usize>,
    /// Each operator's demand at the level.
    pub demand: Vec<RecordsPerSec>,
    /// By edge.
    pub selectivity: Vec<Option<Ratio>>,
    pub graph: Graph<'a>,
    /// Hot keys that the partitioner can spread are taken as spread already.
    pub expects_spreading: bool,
}

impl<'a> Model<'a> {
    /// `None` without measurements, or if `learned` has not observed this job.
    pub fn new(policy: &'a Policy, diagnosis: &'a Diagnosis, learned: &'a Learned) -> Option<Self> {
        let (graph, load) = measured(diagnosis).filter(|_| learned.describes(&diagnosis.job))?;
        let job = graph.job;
        let sources: Vec<_> =
            (0..job.operators.len()).filter(|index| job.is_source(*index)).collect();
        let is_draining = learned.is_draining(diagnosis.at);
        let mut level = learned.samples.level();
        for (rate, _) in level
            .rates
            .iter_mut()
            .zip(&sources)
            .filter(|(_, source)| is_throttled(job, load, **source))
        {
            *rate = *rate * if is_draining { policy.target_utilisation } else { THROTTLED_GUESS };
        }
        let groups = graph
            .forward_groups()
            .into_iter()
            .filter_map(|members| group(policy, job, members))
            .collect();
        let model = Self {
            policy,
            diagnosis,
            job,
            load,
            learned,
            groups,
            level: Level::default(),
            sources,
            selectivity: learned.selectivity_of(load),
            demand: Vec::new(),
            graph,
            expects_spreading: !matches!(policy.partitioner, KeyMethod::Hash | KeyMethod::Pkg),
        };
        Some(model.at_level(level))
    }

    /// A source has at least the channels that the allocator wants, and under its baseline no more.
    pub fn foreseeing(mut self, forecast: Option<&'a Forecast>) -> Self {
        for group in &mut self.groups {
            let sources =
                group.members.iter().filter_map(|it| forecast?.of(&self.job.operators[*it].id));
            let Some(channels) = sources.filter_map(|source| source.channels).max() else {
                continue;
            };
            group.least = channels.clamp(*group.range.start(), *group.range.end());
            if self.policy.allocator == AllocatorKind::Markov {
                (group.range, group.base) = (group.least..=group.least, group.least);
            }
        }
        self
    }

    pub fn at_level(self, level: Level) -> Self {
        Self { demand: self.demand_at(&level.rates), level, ..self }
    }

    pub fn now(&self) -> Time {
        self.diagnosis.at
    }

    pub fn lasted(&self, since: Option<Time>) -> Seconds {
        since.map_or(Seconds::ZERO, |since| self.now() - since)
    }

    pub fn arrival(&self) -> RecordsPerSec {
        self.level.rates.iter().copied().sum()
    }

    pub fn restart_time(&self) -> Seconds {
        self.learned.restarts.time(self.job)
    }

    /// What a restart must replay: all that comes while its checkpoint is taken, whose barrier has
    /// to wait behind the queued records.
    pub fn checkpoint_time(&self) -> Seconds {
        let queue = self.load.throughput.time_for(self.load.queued as f64).unwrap_or_default();
        self.job.checkpoint.map_or(queue, |last| last.took.max(queue))
    }

    /// From the checkpoint that a restart begins at, until the job runs again.
    pub fn downtime(&self) -> Seconds {
        self.checkpoint_time() + self.restart_time()
    }

    /// How long the job runs on at its old size after a decision: for the controller's checkpoint,
    /// and for the engine's own if it takes one.
    pub fn time_to_restart(&self) -> Seconds {
        let checkpoints =
            u8::from(self.job.checkpoint.is_some()) + u8::from(self.job.rescales_on_checkpoint);
        self.checkpoint_time() * checkpoints.into()
    }

    /// Above this utilisation, a job that keeps up still has too little headroom.
    pub fn tight(&self) -> f64 {
        (self.policy.target_utilisation + 2.0) / 3.0
    }

    pub fn demand_at(&self, rates: &[RecordsPerSec]) -> Vec<RecordsPerSec> {
        let rate = |source| {
            rates.get(self.sources.partition_point(|it| *it < source)).copied().unwrap_or_default()
        };
        self.graph.demand(rate, &self.selectivity)
    }

    /// An outside bottleneck, and when to test whether it is still there, unless that is now.
    pub fn ceiling(&self, operator: usize) -> Option<(Ceiling, Time)> {
        let ceiling = self.load.operators[operator].ceiling?;
        let retry_at =
            ceiling.confirmed + (FIRST_RETRY * f64::from(ceiling.confirmations)).min(LONGEST_RETRY);
        (self.now() < retry_at).then_some((ceiling, retry_at))
    }

    pub fn spread(&self, operator: usize) -> Spread {
        let measured = self.load.operators[operator].spread;
        let reachable =
            self.job.operators[operator].split.as_ref().is_some_and(|it| it.routed.is_some());
        Spread {
            hot_share: measured.hot_share.filter(|_| !(reachable && self.expects_spreading)),
            ..measured
        }
    }

    /// Of the busiest instance. An operator whose capacity is unknown counts as unloaded.
    pub fn strain(
        &self,
        operator: usize,
        parallelism: u32,
        demand: &[RecordsPerSec],
        stance: Stance,
    ) -> f64 {
        let own = &self.load.operators[operator];
        let Some(measured) = own.service_time else { return 0.0 };
        let service = self.learned.operators[operator].curve.predict(
            measured,
            self.job.operators[operator].parallelism,
            parallelism,
        );
        let outside =
            self.ceiling(operator).and_then(|(ceiling, _)| demand[operator].over(ceiling.rate));
        utilisation(demand[operator], stance(service), &self.spread(operator), parallelism)
            .max(outside.unwrap_or(0.0))
    }

    /// Of the busiest instance in the job.
    pub fn utilisation(&self, parallelism: &[u32], demand: &[RecordsPerSec]) -> f64 {
        let strain = |(operator, instances): (usize, &u32)| {
            self.strain(operator, *instances, demand, ServiceTime::proven)
        };
        parallelism.iter().enumerate().map(strain).fold(0.0, f64::max)
    }

    pub fn utilisation_now(&self) -> f64 {
        self.utilisation(&self.job.parallelism(), &self.demand)
    }

    /// In source records, at the present mix of sources.
    pub fn capacity(&self, parallelism: &[u32]) -> Option<RecordsPerSec> {
        let utilisation = self.utilisation(parallelism, &self.demand);
        (utilisation > 1e-9).then(|| self.arrival() / utilisation)
    }

    /// The least parallelism that brings a group to `target`, or else as near as is worthwhile,
    /// with the utilisation that it gives.
    pub fn fit(
        &self,
        group: &Group,
        demand: &[RecordsPerSec],
        target: f64,
        stance: Stance,
    ) -> (u32, f64) {
        let at = |parallelism| {
            let strains = group
                .members
                .iter()
                .map(|member| self.strain(*member, parallelism, demand, stance));
            (parallelism, strains.fold(0.0, f64::max))
        };
        let first_within = |goal: f64| {
            (group.least..=*group.range.end())
                .map(at)
                .find(|(_, strain)| *strain <= goal * (1.0 + 1e-9))
        };
        let hot = group.members.iter().any(|member| self.spread(*member).hot_share.is_some());
        let exact = if hot { None } else { first_within(target) };
        exact
            .or_else(|| {
                let best = (group.least..=*group.range.end())
                    .map(|parallelism| at(parallelism).1)
                    .fold(f64::INFINITY, f64::min);
                first_within(target.max(if hot { best * HOT_KEY_SLACK } else { best }))
            })
            .unwrap_or_else(|| at(group.base))
    }

    /// Every operator's parallelism, given each group's.
    pub fn sizes(&self, of_group: impl Fn(&Group) -> u32) -> Vec<u32> {
        let mut parallelism = self.job.parallelism();
        for group in &self.groups {
            let size = of_group(group);
            group.members.iter().for_each(|member| parallelism[*member] = size);
        }
        self.fit_rescale_edges(&mut parallelism);
        parallelism
    }

    /// A receiver over a rescale edge was sized for the senders that it has now. If those change,
    /// it is widened until its busiest instance gets no larger a share than it was sized for.
    fn fit_rescale_edges(&self, parallelism: &mut [u32]) {
        for &receiver in self.graph.order() {
            let edge = self.graph.inputs(receiver).find(|(_, it)| it.routing == Routing::Rescale);
            let Some((_, edge)) = edge else { continue };
            let Some(group) = self.group_of(receiver) else { continue };
            let senders_now = self.job.operators[edge.from].parallelism;
            let sized_for = largest_pointwise_share(senders_now, parallelism[receiver]);
            let fits =
                |size: &u32| largest_pointwise_share(parallelism[edge.from], *size) <= sized_for;
            if let Some(size) = (parallelism[receiver]..=*group.range.end()).find(fits) {
                group.members.iter().for_each(|member| parallelism[*member] = size);
            }
        }
    }

    pub fn group_of(&self, operator: usize) -> Option<&Group> {
        self.groups.iter().find(|group| group.members.contains(&operator))
    }

    /// Widens groups towards `wish`, as far as that takes no more slots.
    pub fn widen_for_free(&self, parallelism: &[u32], wish: impl Fn(&Group) -> u32) -> Vec<u32> {
        let slots = self.job.group_slots(parallelism);
        self.sizes(|group| {
            let free = group
                .members
                .iter()
                .map(|member| slots[&self.job.operators[*member].sharing_group]);
            free.fold(wish(group).min(*group.range.end()), u32::min)
                .max(parallelism[group.members[0]])
        })
    }

    /// A size with room to spare, which makes up for a poor estimate without a second restart.
    pub fn roomy(&self, group: &Group, demand: &[RecordsPerSec]) -> u32 {
        let stance: Stance =
            |service| if service.is_within(0.5) { service.likely } else { Seconds::ZERO };
        self.fit(group, demand, ROOMY, stance).0
    }
}

fn group(policy: &Policy, job: &Job, members: Vec<usize>) -> Option<Group> {
    let operators = || members.iter().map(|member| &job.operators[*member]);
    let bounds = operators().map(|operator| policy.bounds(operator));
    let range = bounds
        .reduce(|a, b| *a.start().max(b.start())..=*a.end().min(b.end()))
        .filter(|range| !range.is_empty())?;
    // Readers beyond the partitions would read nothing. Just after a restart the engine may list
    // only some partitions, so this never takes readers away.
    let readers = operators()
        .map(|operator| operator.partitions.map(|it| it.max(operator.parallelism)))
        .collect::<Option<Vec<_>>>();
    let most = readers.and_then(|all| all.into_iter().max()).unwrap_or(u32::MAX);
    let range = *range.start()..=most.clamp(*range.start(), *range.end());
    let base =
        operators().map(|operator| operator.parallelism).max()?.clamp(*range.start(), *range.end());
    Some(Group { members, least: *range.start(), range, base })
}
