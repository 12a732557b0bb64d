//! A world that shows the reconciler whatever a test has set, and keeps what it is asked to write.

use anyhow::{Context, Result};
use proto_schemas::*;
use reconfig_controller::slots::Claim;
use reconfig_controller::{
    Driver, ObservedBroker, ObservedPool, ObservedTopology, PoolWrite, Reconciler, World,
    WriteError,
};

#[derive(Default)]
pub struct Scripted {
    pub now: Time,
    pub broker: Option<ObservedBroker>,
    pub pool: Option<ObservedPool>,
    pub topology: Option<ObservedTopology>,
    pub claim: Option<Claim>,
    pub journal: Vec<Event>,
    pub to_broker: Option<kafka::Write>,
    pub to_pool: Option<PoolWrite>,
    pub to_topology: Option<Vec<Worker>>,
}

impl Scripted {
    /// The world after one pass of the reconcile loop.
    pub fn after(mut self, reconciler: &mut Reconciler) -> Self {
        self.now = reconciler.state.now;
        futures::executor::block_on(reconciler.reconcile(&mut self)).unwrap();
        self
    }
}

impl World for Scripted {
    fn now(&self) -> Time {
        self.now
    }

    async fn commit(&mut self, record: &mut Record) -> Result<()> {
        self.journal.extend(record.outbox.drain(..).map(|entry| entry.event));
        Ok(())
    }

    async fn claim(&mut self, claim: Claim) -> Result<Option<Blocked>> {
        self.claim = Some(claim);
        Ok(None)
    }

    async fn deployment(&mut self, _: &str) -> Result<Option<Deployment>> {
        Ok(None)
    }
}

impl Driver<Rescale> for Scripted {}
impl Driver<RerouteJob> for Scripted {}

impl Driver<MoveReplicas> for Scripted {
    async fn observe(&mut self, _: &MoveReplicas, _: Stage) -> Result<ObservedBroker> {
        self.broker.take().context("the broker is down")
    }

    async fn write(&mut self, _: &MoveReplicas, write: &kafka::Write) -> Result<(), WriteError> {
        self.to_broker = Some(write.clone());
        Ok(())
    }
}

impl Driver<ScaleNodes> for Scripted {
    async fn observe(&mut self, _: &ScaleNodes, _: Stage) -> Result<Option<ObservedPool>> {
        Ok(self.pool.take())
    }

    async fn write(&mut self, _: &ScaleNodes, write: &PoolWrite) -> Result<(), WriteError> {
        self.to_pool = Some(write.clone());
        Ok(())
    }
}

impl Driver<PlaceExecutors> for Scripted {
    async fn observe(&mut self, _: &PlaceExecutors, _: Stage) -> Result<Option<ObservedTopology>> {
        Ok(self.topology.take())
    }

    async fn write(&mut self, _: &PlaceExecutors, write: &Vec<Worker>) -> Result<(), WriteError> {
        self.to_topology = Some(write.clone());
        Ok(())
    }
}
