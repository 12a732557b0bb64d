//! The order in which a desk's decisions meet the outside world.

use anyhow::Result;
use proto_schemas::{Deployment, KeyRouting, Pause, Reason, Record, RouterReport, Time, Wait};

use crate::slots::Claim;
use crate::{Desk, Write, WriteError};

/// The bus and the engine, as one target sees them. An outer error means that the bus failed or
/// that another replica has the target, and the desk must be loaded again.
pub trait World {
    fn now(&self) -> Time;
    /// Stores the record if no one else has, and moves its outbox to the journal.
    fn commit(&mut self, record: &mut Record) -> impl Future<Output = Result<()>> + Send;
    fn pause_of_all(&mut self) -> impl Future<Output = Result<Option<Pause>>> + Send;
    fn admit(&mut self, claim: Claim) -> impl Future<Output = Result<Result<(), Wait>>> + Send;
    /// Gives back the target's reservation, if it has one.
    fn release(&mut self) -> impl Future<Output = Result<()>> + Send;
    fn read(
        &mut self,
        run_id: &str,
    ) -> impl Future<Output = Result<Option<Deployment>, String>> + Send;
    fn write(
        &mut self,
        run_id: &str,
        write: &Write,
    ) -> impl Future<Output = Result<Result<(), WriteError>>> + Send;
    fn survey(
        &mut self,
        run_id: &str,
        edge: &str,
    ) -> impl Future<Output = Result<Vec<RouterReport>>> + Send;
    fn send_routing(
        &mut self,
        run_id: &str,
        edge: &str,
        routing: &KeyRouting,
    ) -> impl Future<Output = Result<()>> + Send;
}

/// Takes the target's open change as far as it can go now.
pub async fn advance(desk: &mut Desk, world: &mut impl World) -> Result<()> {
    desk.now = world.now();
    desk.pass_time();
    reroute(desk, world).await?;
    let admitted = admit(desk, world).await?;
    if let Some(run_id) = desk.run_to_read(admitted.is_some()) {
        let engine = world.read(&run_id).await;
        desk.now = world.now();
        let concerned = desk
            .record
            .open
            .as_ref()
            .is_some_and(|change| change.rescale.run_id == run_id && change.reroute.is_none());
        match engine {
            Ok(Some(engine)) => act(desk, world, &engine, admitted).await?,
            Ok(None) if concerned => desk.close(Reason::JobEnded),
            Err(error) if concerned => {
                desk.record.waiting = Some(Wait::EngineUnreachable { error })
            }
            _ => {}
        }
    }
    world.commit(&mut desk.record).await?;
    if desk.record.attempt.is_none() {
        world.release().await?;
    }
    Ok(())
}

async fn reroute(desk: &mut Desk, world: &mut impl World) -> Result<()> {
    let Some((run_id, edge)) = desk.routers_to_read() else { return Ok(()) };
    if desk.is_pausable()
        && let Some(Pause { until }) = world.pause_of_all().await?
    {
        desk.record.waiting = Some(Wait::Paused { until });
        return Ok(());
    }
    let reports = world.survey(&run_id, &edge).await?;
    desk.now = world.now();
    if let Some(routing) = desk.drive_routers(&reports) {
        world.commit(&mut desk.record).await?;
        world.send_routing(&run_id, &edge, &routing).await?;
    }
    Ok(())
}

/// The id of the change that the cluster has just made room for.
async fn admit(desk: &mut Desk, world: &mut impl World) -> Result<Option<String>> {
    let Some(ready) = desk.ready() else { return Ok(None) };
    let pause = if desk.is_pausable() { world.pause_of_all().await? } else { None };
    desk.record.waiting = match pause {
        Some(Pause { until }) => Some(Wait::Paused { until }),
        None => world.admit(ready.claim).await?.err(),
    };
    Ok(desk.record.waiting.is_none().then_some(ready.id))
}

async fn act(
    desk: &mut Desk,
    world: &mut impl World,
    engine: &Deployment,
    admitted: Option<String>,
) -> Result<()> {
    desk.reconcile(engine);
    if admitted.is_some() && admitted.as_ref() == desk.record.open.as_ref().map(|change| &change.id)
    {
        desk.begin(engine);
    }
    let writes = desk.drive(engine);
    world.commit(&mut desk.record).await?;
    for write in writes {
        let written = world.write(&engine.run_id, &write).await?;
        desk.now = world.now();
        if let Err(error) = written {
            desk.write_failed(write, error);
            break;
        }
        desk.write_succeeded();
    }
    Ok(())
}
