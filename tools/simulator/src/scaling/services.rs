//! The real discriminator, receiver-allocator, scaler and controller, in auto mode.

use anyhow::Result;
use discriminator::History;
use futures::FutureExt;
use proto_schemas::{
    Checkpoint, Deployment, Forecast, KeyRouting, Pause, Record, RouterReport, Seconds, Sizes,
    Snapshot, Target, Time, Wait,
};
use receiver_allocator::Sources;
use reconfig_controller::slots::Claim;
use reconfig_controller::{Desk, World, Write, WriteError, advance};
use scaler::Learned;
use service_kit::config::{Mode, Policy};

use super::Settings;
use super::meter::{CHECKPOINT, Meter, OPERATORS, RUN};
use super::queue::Reading;

/// It is given readings one at a time, and never the trace.
pub struct Services {
    policy: Policy,
    start: Time,
    period: Seconds,
    meter: Meter,
    history: History,
    sources: Sources,
    forecast: Option<Forecast>,
    learned: Learned,
    desk: Desk,
}

fn target() -> Target {
    Target::new("", "")
}

impl Services {
    pub fn new(policy: Policy, settings: Settings, start: Time, period: f64) -> Self {
        let policy = Policy { mode: Mode::Auto, lag_objective: settings.objective, ..policy };
        let record = Record { target: Some(target()), ..Record::default() };
        Self {
            desk: Desk::new(record, policy.clone(), RUN, start),
            policy,
            start,
            period: Seconds(period),
            meter: Meter::new(settings, period),
            history: History::default(),
            sources: Sources::default(),
            forecast: None,
            learned: Learned::default(),
        }
    }

    pub fn decide(&mut self, reading: &Reading) -> Option<u32> {
        let at = self.start + Seconds(reading.now);
        let (job, metrics) = (self.meter.job(reading), self.meter.metrics(reading));
        let snapshot = Snapshot { target: target(), at, period: self.period, job, metrics };
        let diagnosis = self.history.diagnose(&self.policy, snapshot)?;
        // On the bus the two planners work side by side, so the scaler has the forecast before last.
        let verdict =
            scaler::answer(&self.policy, &diagnosis, self.forecast.as_ref(), &mut self.learned);
        self.forecast = self.sources.forecast(&self.policy, &diagnosis).or(self.forecast.take());
        self.desk.now = at;
        self.desk.diagnosed(diagnosis);
        verdict.into_iter().for_each(|verdict| self.desk.advised(verdict));
        let mut engine = Engine { now: at, reading, requested: None };
        advance(&mut self.desk, &mut engine).now_or_never()?.ok()?;
        engine.requested
    }
}

/// An engine that has slots to spare, and checkpoints and restarts as soon as it is asked to.
struct Engine<'a> {
    now: Time,
    reading: &'a Reading,
    requested: Option<u32>,
}

impl World for Engine<'_> {
    fn now(&self) -> Time {
        self.now
    }

    async fn commit(&mut self, record: &mut Record) -> Result<()> {
        record.outbox.clear();
        Ok(())
    }

    async fn pause_of_all(&mut self) -> Result<Option<Pause>> {
        Ok(None)
    }

    async fn admit(&mut self, _: Claim) -> Result<Result<(), Wait>> {
        Ok(Ok(()))
    }

    async fn release(&mut self) -> Result<()> {
        Ok(())
    }

    async fn read(&mut self, run_id: &str) -> Result<Option<Deployment>, String> {
        let sizes: Sizes =
            OPERATORS.map(String::from).into_iter().zip([1, self.reading.slots]).collect();
        Ok(Some(Deployment {
            run_id: run_id.into(),
            submitted: Time::default(),
            steady: self.reading.up_for >= 0.0,
            running: sizes.clone(),
            requested: sizes,
            checkpoint: Some(Checkpoint { age: Seconds::ZERO, ..CHECKPOINT }),
            restarts: true,
            replays: false,
            checkpointing: false,
            checkpoints_failing: false,
            savepointing: false,
            rescales_on_checkpoint: true,
        }))
    }

    async fn write(&mut self, _: &str, write: &Write) -> Result<Result<(), WriteError>> {
        if let Write::Resize(sizes) = write {
            self.requested = sizes.get(OPERATORS[1]).copied();
        }
        Ok(Ok(()))
    }

    async fn survey(&mut self, _: &str, _: &str) -> Result<Vec<RouterReport>> {
        Ok(Vec::new())
    }

    async fn send_routing(&mut self, _: &str, _: &str, _: &KeyRouting) -> Result<()> {
        anyhow::bail!("the simulated job has no routers")
    }
}
