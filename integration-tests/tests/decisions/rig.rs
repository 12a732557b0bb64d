//! The real discriminator, planners and controller in a closed loop around model jobs, on a virtual clock.

use anyhow::Result;
use config::Policy;
use proto_schemas::*;
use reconfig_controller::slots::{self, Claim};
use reconfig_controller::{Driver, Reconciler, RescaleWrite as Write, World, WriteError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use simulator::closed_loop::ClosedLoop;
use wording::Wording;

use crate::model::ModelJob;

/// 2027-01-04, a Monday, at midnight UTC.
const START: i64 = 1_799_020_800_000;

pub struct Rig {
    pub now: Time,
    pub period: u32,
    pub slots: u32,
    /// The ceiling of an elastic cluster.
    pub max_slots: Option<u32>,
    pub most_in_flight: u32,
    pub pause_of_all: Option<Pause>,
    pub reservations: Reservations,
    pub jobs: Vec<Managed>,
}

pub struct Managed {
    pub model: ModelJob,
    pub services: ClosedLoop,
    pub journal: Vec<JournalEntry>,
    pub writes: Vec<Write>,
    pub diagnosis: Option<Diagnosis>,
    pub advice: Option<Advice>,
    pub forecast: Option<Forecast>,
    pub skew: Vec<SkewAdvice>,
    /// The collector is down.
    pub silent: bool,
    pub partitioner_is_down: bool,
    pub refuses_writes: bool,
    target: Target,
}

/// Every message goes through the real encoding, which refuses NaN and infinity.
pub fn over_the_bus<T: Serialize + DeserializeOwned>(value: &T) -> T {
    wire::decode(&wire::encode(value, None).unwrap()).unwrap().body
}

/// Auto mode, with these lines of `[defaults]` on top.
pub fn policy(settings: &str) -> Policy {
    let mut table: toml::Table = settings.parse().unwrap();
    table.entry("mode").or_insert("auto".into());
    table.try_into().unwrap()
}

impl Rig {
    pub fn new(model: ModelJob, settings: &str) -> Self {
        let mut rig = Self {
            now: Time::from_millis(START),
            period: (policy(settings).lag_objective.0 / 6.0).clamp(1.0, 20.0) as u32,
            slots: 1000,
            max_slots: None,
            most_in_flight: 3,
            pause_of_all: None,
            reservations: Reservations::default(),
            jobs: Vec::new(),
        };
        rig.add(model, settings);
        rig
    }

    pub fn add(&mut self, model: ModelJob, settings: &str) {
        let target = Target::new("model", format!("job-{}", self.jobs.len()));
        let mut services = ClosedLoop::new(target.clone(), policy(settings), self.now);
        services.bus.encodes = true;
        self.jobs.push(Managed {
            model,
            services,
            journal: Vec::new(),
            writes: Vec::new(),
            diagnosis: None,
            advice: None,
            forecast: None,
            skew: Vec::new(),
            silent: false,
            partitioner_is_down: false,
            refuses_writes: false,
            target,
        });
    }

    pub fn job(&mut self) -> &mut Managed {
        &mut self.jobs[0]
    }

    pub fn model(&mut self) -> &mut ModelJob {
        &mut self.jobs[0].model
    }

    fn usage(&self) -> Slots {
        let used: u32 = self.jobs.iter().map(|job| job.model.slots()).sum();
        Slots { total: self.slots, free: self.slots.saturating_sub(used) }
    }

    pub fn run(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.now = self.now + Seconds(1.0);
            for index in 0..self.jobs.len() {
                let available = self.usage().free + self.jobs[index].model.slots();
                self.jobs[index].model.tick(available);
            }
            let polls = (self.now.millis() / 1000) % i64::from(self.period) == 0;
            for index in 0..self.jobs.len() {
                self.jobs[index].services.reconciler.state.now = self.now;
                if polls {
                    self.poll(index);
                }
                self.control(index);
            }
        }
    }

    /// Runs until the first job's open change reaches a stage.
    pub fn run_until(&mut self, stage: Stage) -> Change {
        for _ in 0..3600 {
            if let Some(change) =
                self.job().record().open.clone().filter(|change| change.stage == stage)
            {
                return change;
            }
            self.run(1);
        }
        panic!("no change was {stage} within an hour: {:?}", self.job().advice);
    }

    fn poll(&mut self, index: usize) {
        let (offered, job) = (self.usage().on_offer(self.max_slots), &mut self.jobs[index]);
        let (facts, metrics) = job.model.observe(self.now);
        if job.silent {
            return;
        }
        let facts = Job { cluster_offers: offered, ..facts };
        let snapshot = Snapshot {
            target: job.target.clone(),
            at: self.now,
            period: Seconds(self.period.into()),
            job: facts,
            metrics,
        };
        let bus = &mut job.services.bus;
        bus.routers =
            job.model.steps.iter().map(|step| (step.name.into(), step.reports())).collect();
        bus.down = Vec::from_iter(job.partitioner_is_down.then_some("partitioner"));
        job.services.observe(snapshot).unwrap();
        let bus = &job.services.bus;
        (job.diagnosis, job.forecast) = (bus.last().cloned(), bus.last().cloned());
        job.advice = bus.last::<Verdict>().map(|it| it.advice.clone());
        job.skew = bus.last::<SkewVerdict>().map(|it| it.operators.clone()).unwrap_or_default();
    }

    fn control(&mut self, index: usize) {
        let placeholder = Reconciler::new(Record::default(), Policy::default(), "", self.now);
        let mut reconciler =
            std::mem::replace(&mut self.jobs[index].services.reconciler, placeholder);
        futures::executor::block_on(reconciler.reconcile(&mut Seat { rig: self, index })).unwrap();
        self.jobs[index].services.reconciler = reconciler;
    }

    pub fn order(&mut self, order: Order) -> Reply {
        let now = self.now;
        self.job().services.reconciler.obey(order, now)
    }

    /// Every service of the first job starts again from what it had stored.
    pub fn restart_services(&mut self, writer: &str) {
        let it = &mut self.jobs[0].services;
        it.history = over_the_bus(&it.history);
        it.sources = over_the_bus(&it.sources);
        it.watches = over_the_bus(&it.watches);
        it.learned = over_the_bus(&it.learned);
        let record = over_the_bus(&it.reconciler.state.record);
        it.reconciler = Reconciler::new(record, it.config.defaults.clone(), writer, self.now);
    }
}

impl Managed {
    pub fn record(&self) -> &Record {
        &self.services.reconciler.state.record
    }

    pub fn cause(&self) -> &Cause {
        &self.diagnosis.as_ref().unwrap().cause
    }

    pub fn hold(&self) -> &NoChange {
        match self.advice.as_ref().unwrap() {
            Advice::NoChange(hold) => hold,
            Advice::Propose(proposal) => panic!("it proposes {}", proposal.rescale.text()),
        }
    }

    pub fn waiting(&self) -> &Blocked {
        self.record().waiting.as_ref().unwrap()
    }

    pub fn changes(&self) -> Vec<&Change> {
        self.journal
            .iter()
            .filter_map(|entry| {
                if let Event::Change(change) = &entry.event { Some(&**change) } else { None }
            })
            .collect()
    }

    pub fn first_in(&self, stage: Stage) -> &Change {
        self.changes()
            .into_iter()
            .find(|change| change.stage == stage)
            .unwrap_or_else(|| panic!("nothing was {stage}"))
    }
}

/// The rig, as one job's controller sees it.
struct Seat<'a> {
    rig: &'a mut Rig,
    index: usize,
}

impl Seat<'_> {
    fn job(&mut self) -> &mut Managed {
        &mut self.rig.jobs[self.index]
    }

    fn journalled_job(&mut self) -> &mut Managed {
        let last = self.job().changes().last().map(|change| change.stage);
        assert!(
            matches!(last, Some(Stage::Applying | Stage::RollingBack)),
            "a write came before its journal entry"
        );
        self.job()
    }
}

impl World for Seat<'_> {
    fn now(&self) -> Time {
        self.rig.now
    }

    async fn commit(&mut self, record: &mut Record) -> Result<()> {
        self.job().journal.append(&mut record.outbox);
        Ok(())
    }

    async fn pause_of_all(&mut self) -> Result<Option<Pause>> {
        Ok(self.rig.pause_of_all)
    }

    async fn claim(&mut self, claim: Claim) -> Result<Option<Blocked>> {
        let (name, rig) = (self.job().target.name.clone(), &mut *self.rig);
        let offered = rig.usage().on_offer(rig.max_slots);
        let reserved =
            slots::check_room(&rig.reservations, &name, claim, rig.most_in_flight, rig.now)
                .and_then(|()| slots::reserve(&rig.reservations, &name, claim, offered, rig.now));
        Ok(reserved.map(|all| rig.reservations = all).err())
    }

    async fn release(&mut self) -> Result<()> {
        let name = self.job().target.name.clone();
        self.rig.reservations.held.remove(&name);
        Ok(())
    }

    async fn deployment(&mut self, run_id: &str) -> Result<Option<Deployment>> {
        Ok(Some(self.job().model.deployment()).filter(|it| it.run_id == run_id))
    }
}

impl Driver<RerouteJob> for Seat<'_> {
    async fn observe(&mut self, it: &RerouteJob, _: Stage) -> Result<Vec<RouterReport>> {
        let edge = &it.reroute.edge;
        Ok(self.job().model.steps.iter().find(|step| step.name == edge).unwrap().reports())
    }

    async fn write(&mut self, it: &RerouteJob, routing: &KeyRouting) -> Result<(), WriteError> {
        let edge = &it.reroute.edge;
        let steps = &mut self.journalled_job().model.steps;
        steps.iter_mut().find(|step| step.name == edge).unwrap().routers.offer(routing);
        Ok(())
    }
}

impl Driver<Rescale> for Seat<'_> {
    async fn observe(&mut self, it: &Rescale, _: Stage) -> Result<Option<Deployment>> {
        self.deployment(&it.run_id).await
    }

    async fn write(&mut self, _: &Rescale, write: &Write) -> Result<(), WriteError> {
        let job = self.journalled_job();
        job.writes.push(write.clone());
        match write {
            _ if job.refuses_writes => return Err(WriteError::Refused("403".into())),
            Write::Resize(sizes) => {
                job.model.requested = job.model.steps.iter().map(|step| sizes[step.name]).collect()
            }
            Write::Checkpoint => job.model.checkpoint_due = true,
        }
        Ok(())
    }
}

impl Driver<MoveReplicas> for Seat<'_> {}
impl Driver<PlaceExecutors> for Seat<'_> {}
impl Driver<ScaleNodes> for Seat<'_> {}
