//! The real services in auto mode, around a simulated engine.

use anyhow::Result;
use config::{Mode, Policy};
use futures::FutureExt;
use proto_schemas::{
    Checkpoint, Deployment, MoveReplicas, PlaceExecutors, Record, RerouteJob, Rescale, ScaleNodes,
    Seconds, Sizes, Snapshot, Stage, Target, Time,
};
use reconfig_controller::{Driver, RescaleWrite, World, WriteError};

use super::meter::{CHECKPOINT, Meter, OPERATORS};
use super::queue::Reading;
use super::scenario::Settings;
use crate::closed_loop::ClosedLoop;

/// It is given readings one at a time, and never the trace.
pub struct Services {
    start: Time,
    period: Seconds,
    meter: Meter,
    services: ClosedLoop,
}

fn target() -> Target {
    Target::new("", "")
}

impl Services {
    pub fn new(policy: Policy, settings: Settings, start: Time, period: f64) -> Self {
        let policy = Policy { mode: Mode::Auto, lag_objective: settings.objective, ..policy };
        let services = ClosedLoop::new(target(), policy, start);
        Self { start, period: Seconds(period), meter: Meter::new(settings, period), services }
    }

    pub fn decide(&mut self, reading: &Reading) -> Option<u32> {
        let at = self.start + Seconds(reading.now);
        let (job, metrics) = (self.meter.job(reading), self.meter.metrics(reading));
        self.services
            .observe(Snapshot { target: target(), at, period: self.period, job, metrics })
            .ok()?;
        let mut engine = Engine { now: at, reading, requested: None };
        self.services.reconciler.reconcile(&mut engine).now_or_never()?.ok()?;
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

    async fn deployment(&mut self, run_id: &str) -> Result<Option<Deployment>> {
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
}

impl Driver<Rescale> for Engine<'_> {
    async fn observe(&mut self, rescale: &Rescale, _: Stage) -> Result<Option<Deployment>> {
        self.deployment(&rescale.run_id).await
    }

    async fn write(&mut self, _: &Rescale, write: &RescaleWrite) -> Result<(), WriteError> {
        if let RescaleWrite::Resize(sizes) = write {
            self.requested = sizes.get(OPERATORS[1]).copied();
        }
        Ok(())
    }
}

impl Driver<RerouteJob> for Engine<'_> {}
impl Driver<MoveReplicas> for Engine<'_> {}
impl Driver<PlaceExecutors> for Engine<'_> {}
impl Driver<ScaleNodes> for Engine<'_> {}
