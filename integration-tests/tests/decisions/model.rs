//! A fluid model of a job with one source, and of the engine that runs it.

use dataflow::key_groups::share_of;
use proto_schemas::*;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::routers::ModelRouters;

#[derive(Clone, Debug)]
pub struct Step {
    pub name: &'static str,
    /// The upstream step, the routing from it, and the records sent for each one that it takes in.
    pub input: Option<(usize, Routing, f64)>,
    pub parallelism: u32,
    /// What one instance processes in a second.
    pub rate: f64,
    pub key_groups: u32,
    pub hot_share: f64,
    /// For a step behind a split edge.
    pub routers: ModelRouters,
    pub ceiling: f64,
    /// The share of its time that each instance spends on timers.
    pub timers: f64,
    /// The speed of instance 0, which is alone on its node.
    pub first_speed: f64,
    /// The parallelism below which the step is only half as fast, as when its state spills to disk.
    pub cramped_below: u32,
    /// For a source: its partitions, and the share of its working time that counts as busy.
    pub partitions: Option<u32>,
    pub looks_busy: f64,
    pub pin: Option<Pin>,
    /// The share of its speed that its JVM has reached.
    pub warmth: f64,
}

pub fn step(name: &'static str, parallelism: u32, rate: f64) -> Step {
    Step {
        name,
        input: None,
        parallelism,
        rate,
        key_groups: 128,
        hot_share: 0.0,
        routers: ModelRouters::default(),
        ceiling: f64::INFINITY,
        timers: 0.0,
        first_speed: 1.0,
        cramped_below: 0,
        partitions: None,
        looks_busy: 1.0,
        pin: None,
        warmth: 1.0,
    }
}

impl Step {
    pub fn after(self, upstream: usize, routing: Routing, selectivity: f64) -> Self {
        Self { input: Some((upstream, routing, selectivity)), ..self }
    }

    fn share(&self, instance: u32) -> f64 {
        let even = match self.input {
            Some((_, Routing::Keyed, _)) => share_of(instance, self.key_groups, self.parallelism),
            _ => 1.0 / f64::from(self.parallelism),
        };
        self.routers.share(instance, self.parallelism, self.hot_share, even)
    }

    pub fn reports(&self) -> Vec<RouterReport> {
        self.routers.reports(self.parallelism, self.hot_share)
    }

    fn speed(&self, instance: u32) -> f64 {
        let own = if instance == 0 { self.first_speed } else { 1.0 };
        self.rate
            * self.warmth
            * own
            * if self.parallelism < self.cramped_below { 0.5 } else { 1.0 }
    }

    fn capacity(&self) -> f64 {
        (0..self.parallelism).map(|it| self.speed(it) / self.share(it)).fold(self.ceiling, f64::min)
    }
}

pub struct ModelJob {
    pub steps: Vec<Step>,
    pub arrival: f64,
    pub backlog: f64,
    pub reports_backlog: bool,
    /// The rate of a partition that the last reader does not read.
    pub stuck_rate: f64,
    pub restart_seconds: u32,
    /// For how many seconds after a restart it runs at a third of its speed.
    pub cold_for: i64,
    /// The amplitude of the error in accumulated busy time, in seconds.
    pub jitter: f64,
    pub gap: Option<Gap>,
    pub blockers: Vec<JobBlocker>,
    pub requested: Vec<u32>,
    pub run_id: String,
    pub flink_1: bool,
    pub has_checkpoint: bool,
    pub checkpoint_age: f64,
    /// As it is reported. Each is over by the next second.
    pub checkpoint_took: Seconds,
    pub checkpoint_due: bool,
    pub checkpoints_fail: bool,
    pub failures: Vec<Time>,
    /// The parallelism after each rescale.
    pub rescales: Vec<Vec<u32>>,
    pub peak_lag: f64,
    pub slot_seconds: f64,
    incarnation: u32,
    /// Negative while it restarts.
    up_for: i64,
    window: (f64, f64, f64),
    stuck_backlog: f64,
    errors: Vec<Vec<f64>>,
    random: StdRng,
}

impl ModelJob {
    pub fn new(steps: Vec<Step>, arrival: f64) -> Self {
        Self {
            requested: steps.iter().map(|step| step.parallelism).collect(),
            errors: vec![Vec::new(); steps.len()],
            steps,
            arrival,
            backlog: 0.0,
            reports_backlog: true,
            stuck_rate: 0.0,
            restart_seconds: 5,
            cold_for: 0,
            jitter: 0.05,
            gap: None,
            blockers: Vec::new(),
            run_id: "first".into(),
            flink_1: false,
            has_checkpoint: true,
            checkpoint_age: 0.0,
            checkpoint_took: Seconds(0.1),
            checkpoint_due: false,
            checkpoints_fail: false,
            failures: Vec::new(),
            rescales: Vec::new(),
            peak_lag: 0.0,
            slot_seconds: 0.0,
            incarnation: 0,
            up_for: 3600,
            window: (0.0, 0.0, 0.0),
            stuck_backlog: 0.0,
            random: StdRng::seed_from_u64(7),
        }
    }

    /// A quick source, and one step named "work".
    pub fn simple(work: Step, routing: Routing, arrival: f64) -> Self {
        Self::new(vec![step("source", 1, 1e6), work.after(0, routing, 1.0)], arrival)
    }

    pub fn sizes(&self) -> Vec<u32> {
        self.steps.iter().map(|step| step.parallelism).collect()
    }

    pub fn slots(&self) -> u32 {
        self.sizes().into_iter().max().unwrap()
    }

    /// Each step's records for one source record.
    fn weights(&self) -> Vec<f64> {
        let mut weights: Vec<f64> = Vec::new();
        for step in &self.steps {
            weights.push(
                step.input
                    .map_or(1.0, |(upstream, _, selectivity)| weights[upstream] * selectivity),
            );
        }
        weights
    }

    pub fn capacity(&self) -> f64 {
        self.steps
            .iter()
            .zip(self.weights())
            .map(|(step, weight)| step.capacity() / weight)
            .fold(f64::INFINITY, f64::min)
    }

    pub fn restart_at(&mut self, sizes: &[u32]) {
        self.steps.iter_mut().zip(sizes).for_each(|(step, size)| step.parallelism = *size);
        (self.incarnation, self.up_for) = (self.incarnation + 1, -i64::from(self.restart_seconds));
    }

    pub fn redeploy(&mut self, sizes: &[u32]) {
        self.run_id += "-again";
        self.requested = sizes.to_vec();
        self.restart_at(sizes);
    }

    /// One second passes, in which the job can have up to `slots`.
    pub fn tick(&mut self, slots: u32) {
        let checkpointed = std::mem::take(&mut self.checkpoint_due) || self.checkpoint_age >= 60.0;
        let checkpointed = checkpointed && !self.checkpoints_fail;
        self.checkpoint_age = if checkpointed { 0.0 } else { self.checkpoint_age + 1.0 };
        let delivered = self.requested.iter().all(|size| *size <= slots);
        if self.requested != self.sizes() && delivered && (checkpointed || self.flink_1) {
            self.rescales.push(self.requested.clone());
            self.restart_at(&self.requested.clone());
        }
        let warmth = if (0..self.cold_for).contains(&self.up_for) { 1.0 / 3.0 } else { 1.0 };
        self.steps.iter_mut().for_each(|step| step.warmth = warmth);
        let waiting = self.backlog + self.arrival;
        let processed = if self.up_for < 0 { 0.0 } else { waiting.min(self.capacity()) };
        self.backlog = waiting - processed;
        self.stuck_backlog += self.stuck_rate;
        self.up_for += 1;
        self.window =
            (self.window.0 + 1.0, self.window.1 + self.arrival, self.window.2 + processed);
        self.peak_lag = self.peak_lag.max(self.backlog / self.capacity());
        self.slot_seconds += f64::from(self.slots());
    }

    pub fn deployment(&self) -> Deployment {
        let by_id = |sizes: &[u32]| {
            self.steps.iter().zip(sizes).map(|(step, size)| (step.name.to_owned(), *size)).collect()
        };
        Deployment {
            run_id: self.run_id.clone(),
            submitted: Time::default(),
            steady: self.up_for >= 0,
            running: by_id(&self.sizes()),
            requested: by_id(&self.requested),
            checkpoint: self.has_checkpoint.then_some(Checkpoint {
                age: Seconds(self.checkpoint_age),
                took: self.checkpoint_took,
                bytes: 1000,
            }),
            restarts: true,
            replays: false,
            checkpointing: self.checkpoint_due,
            checkpoints_failing: self.checkpoints_fail,
            savepointing: self.gap == Some(Gap::Savepoint),
            rescales_on_checkpoint: !self.flink_1,
        }
    }

    /// The job and its metrics since the last call.
    pub fn observe(&mut self, now: Time) -> (Job, Metrics) {
        let (seconds, arrived, processed) = std::mem::take(&mut self.window);
        let operator = |step: &Step| Operator {
            id: step.name.into(),
            name: step.name.into(),
            parallelism: step.parallelism,
            max_parallelism: step.key_groups,
            sharing_group: 0,
            partitions: step.partitions,
            pin: step.pin,
            split: matches!(step.input, Some((_, Routing::Split, _)))
                .then(|| Split { edge: step.name.into(), routed: Routed::of(&step.reports()) }),
        };
        let edge = |(to, step): (usize, &Step)| {
            step.input.map(|(from, routing, _)| Edge { from, to, routing })
        };
        let job = Job {
            run: Run {
                id: self.run_id.clone(),
                incarnation: self.incarnation,
                up_for: Seconds(self.up_for.max(0) as f64),
                downtime: Some(Seconds(self.restart_seconds.into())),
                failures_ago: self.failures.iter().map(|at| now - *at).collect(),
                ..Run::default()
            },
            operators: self.steps.iter().map(operator).collect(),
            edges: self.steps.iter().enumerate().filter_map(edge).collect(),
            blockers: self.blockers.clone(),
            checkpoint: self.deployment().checkpoint,
            rescales_on_checkpoint: !self.flink_1,
            ..Job::default()
        };
        if let Some(gap) =
            self.gap.clone().or((self.up_for < seconds as i64).then_some(Gap::FirstReading))
        {
            return (job, Metrics::Missing(gap));
        }
        let operators = (0..self.steps.len())
            .map(|index| self.instances(index, seconds, arrived / seconds, processed / seconds));
        let (operators, nodes) = (operators.collect(), vec!["lone".into(), "shared".into()]);
        (job, Metrics::Measured(Window { length: Seconds(seconds), nodes, operators }))
    }

    fn instances(
        &mut self,
        index: usize,
        seconds: f64,
        arrival: f64,
        throughput: f64,
    ) -> Instances {
        let (step, input) = (self.steps[index].clone(), throughput * self.weights()[index]);
        let selectivity: f64 = self
            .steps
            .iter()
            .filter_map(|it| it.input.filter(|it| it.0 == index))
            .map(|it| it.2)
            .sum();
        let jammed = throughput >= self.capacity() * 0.999 && input < step.capacity() * 0.999;
        let stuck = index == 0 && self.stuck_rate > 0.0;
        let readers = Step { parallelism: step.parallelism - u32::from(stuck), ..step.clone() };
        let share =
            |instance| if instance < readers.parallelism { readers.share(instance) } else { 0.0 };
        self.errors[index].resize(step.parallelism as usize, 0.0);
        let evidence =
            if self.reports_backlog { LagEvidence::PendingRecords } else { LagEvidence::None };
        let lag = (index == 0).then_some(SourceLag { evidence, age: None, stuck: None });
        let mut instances = Instances { lag, ..Instances::default() };
        for instance in 0..step.parallelism {
            let own = input * share(instance);
            let waits_outside = input >= step.ceiling * 0.999;
            let busy = if waits_outside {
                1.0
            } else {
                (own / step.speed(instance) * step.looks_busy + step.timers).min(1.0)
            };
            let error = self.random.random_range(0.0..=self.jitter).min((1.0 - busy) * seconds);
            let earlier_error =
                std::mem::replace(&mut self.errors[index][instance as usize], error);
            instances.node.push(instance.min(1));
            instances.input.push(RecordsPerSec(own));
            instances.output.push(RecordsPerSec(own * selectivity));
            instances
                .busy
                .get_or_insert_default()
                .push(Ratio(busy + (error - earlier_error) / seconds));
            instances.backpressured.push(Ratio(if jammed && index == 0 {
                1.0 - busy
            } else {
                0.0
            }));
            if index == 0 && self.reports_backlog {
                let (records, growth) = match share(instance) {
                    0.0 => (self.stuck_backlog, self.stuck_rate.floor()),
                    share => (self.backlog * share, (arrival - throughput) * share),
                };
                instances
                    .backlog
                    .get_or_insert_default()
                    .push(Some(Backlog { records: records as u64, growth: RecordsPerSec(growth) }));
            }
        }
        instances
    }
}
