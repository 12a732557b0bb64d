//! The I/O around a relocation, a rearrangement or a shift: read the engine, let the desk decide,
//! store the record, and only then write. `advance.rs` does this for a rescale or a routing.

use anyhow::Result;
use proto_schemas::{
    Diagnosis, NodeSnapshot, Reason, Rebalance, Record, Seconds, Shift, Stage, Target, Tenant,
    Time, Wait,
};
use service_kit::Replica;
use service_kit::bus::Bucket;
use storm::Reading;

use crate::real_world::{Engine, RealWorld};
use crate::{Assignment, Desk, Floor, Occupant, PoolWrite, World, drivers};

pub async fn relocate(desk: &mut Desk, world: &mut RealWorld) -> Result<()> {
    let mut writing = None;
    if let Some(topic) = desk.topic_to_read() {
        let read = async {
            let (client, id) = world.broker()?;
            let broker = client.broker(id, &topic).await.map_err(|error| format!("{error:#}"))?;
            Ok((client, id, broker))
        };
        let read = read.await;
        desk.now = Time::now();
        match read {
            Ok((client, id, broker)) => {
                writing =
                    desk.drive_broker(&client.settings, &broker).map(|write| (client, id, write));
            }
            Err(error) => desk.broker_unreadable(error),
        }
    }
    world.commit(&mut desk.record).await?;
    let Some((client, id, write)) = writing else { return Ok(()) };
    world.ensure_owner()?;
    match client.write(id, &write).await {
        Ok(()) => desk.write_succeeded(),
        Err(error) => {
            tracing::warn!("a write to the broker failed: {error:?}");
            desk.now = Time::now();
            desk.broker_write_failed(error);
        }
    }
    world.commit(&mut desk.record).await
}

pub async fn rearrange(
    replica: &Replica,
    cluster: &str,
    desk: &mut Desk,
    world: &mut RealWorld,
) -> Result<()> {
    let mut request = None;
    if let Some(topology) = desk.topology_to_read() {
        let reading = Reading::take(&replica.bus, cluster).await;
        desk.now = Time::now();
        match reading {
            Ok(reading) => {
                let assignment = reading.topology(&topology).map(|it| Assignment {
                    workers: it.workers(),
                    steady: it.is_steady(),
                    rebalancing: it.report.status == "REBALANCING",
                    obstacles: it.obstacles(),
                    components: it.component_of_tasks(),
                });
                let workers = desk.drive_topology(assignment.as_ref());
                request =
                    workers.map(|workers| Rebalance { workers, ..world.rebalance(&topology) });
            }
            Err(error) => {
                desk.record.waiting = Some(Wait::EngineUnreachable { error: format!("{error:#}") })
            }
        }
    }
    world.commit(&mut desk.record).await?;
    let Some(request) = request else { return Ok(()) };
    if let Err(crate::WriteError::Refused(error)) = world.send_rebalance(&request).await? {
        desk.close(Reason::EngineRefused { error });
    }
    world.commit(&mut desk.record).await
}

pub async fn shift(
    replica: &Replica,
    cluster: &str,
    desk: &mut Desk,
    world: &mut RealWorld,
) -> Result<()> {
    let config = replica.config();
    let Some(pool) = config.pools.get(cluster) else {
        desk.close(Reason::ConfigurationChanged);
        return world.commit(&mut desk.record).await;
    };
    let mut write = None;
    if let Some(shift) = desk.shift_to_read() {
        let floor = read_floor(replica, cluster, world.engine.as_ref(), &shift, desk.stage()).await;
        desk.now = Time::now();
        match floor {
            Ok(floor) => {
                if let Some(claim) = desk.claim_for_shift(pool, &floor) {
                    // A start needs no place in flight: those who hold one may be waiting for it.
                    let admitted = if shift.release { world.admit(claim).await? } else { Ok(()) };
                    desk.begin_shift(admitted);
                }
                write = desk.drive_pool(&floor);
            }
            Err(error) => {
                desk.record.waiting = Some(Wait::EngineUnreachable { error: format!("{error:#}") })
            }
        }
    }
    world.commit(&mut desk.record).await?;
    let switched = match write {
        None => Ok(()),
        Some(PoolWrite::Checkpoint(runs)) => {
            for run_id in runs {
                if let Err(error) = world.write(&run_id, &crate::Write::Checkpoint).await? {
                    desk.write_failed(crate::Write::Checkpoint, error);
                }
            }
            Ok(())
        }
        Some(PoolWrite::Start(nodes)) => {
            world.ensure_owner()?;
            drivers::switch(pool, &nodes, true).await
        }
        Some(PoolWrite::Stop { nodes, restarting }) => {
            for job in restarting {
                count_restart(replica, Target::new(cluster, job)).await?;
            }
            world.ensure_owner()?;
            drivers::switch(pool, &nodes, false).await
        }
    };
    desk.now = Time::now();
    if let Err(error) = switched {
        desk.pool_write_failed(format!("{error:#}"));
    }
    world.commit(&mut desk.record).await?;
    // Once the nodes have gone, the cluster no longer offers their slots.
    if desk.stage() != Some(Stage::Applying) {
        world.release().await?;
    }
    Ok(())
}

async fn read_floor(
    replica: &Replica,
    cluster: &str,
    engine: Option<&Engine>,
    shift: &Shift,
    stage: Option<Stage>,
) -> Result<Floor> {
    let nodes: NodeSnapshot = match engine {
        Some(Engine::Flink(client)) => {
            client.nodes(cluster, Seconds::ZERO, client.jobs().await?).await?
        }
        _ => Reading::take(&replica.bus, cluster).await?.nodes(cluster, Seconds::ZERO, None, &[]),
    };
    let tenants: Vec<_> = match stage {
        _ if !shift.release => Vec::new(),
        Some(Stage::Verifying) => {
            nodes.tenants.iter().filter(|it| shift.jobs.contains(&it.name)).collect()
        }
        _ => nodes.tenants_of(&shift.nodes).collect(),
    };
    let mut occupants = Vec::new();
    for tenant in tenants {
        occupants.push(match engine {
            Some(Engine::Flink(client)) => read_flink_job(replica, cluster, client, tenant).await?,
            _ => Occupant { name: tenant.name.clone(), deployment: None, objection: None },
        });
    }
    Ok(Floor { nodes, occupants })
}

/// The job is judged by a copy of its own desk, which is never stored.
async fn read_flink_job(
    replica: &Replica,
    cluster: &str,
    client: &flink::Client,
    tenant: &Tenant,
) -> Result<Occupant> {
    let target = Target::new(cluster, &tenant.name);
    let key = target.key();
    let record = replica.bus.get::<Record>(Bucket::Records, &key).await?.value.unwrap_or_default();
    let mut desk = Desk::new(record, replica.config().policy(&target).clone(), "", Time::now());
    if let Some(diagnosis) = replica.bus.latest::<Diagnosis>(&key).await? {
        desk.diagnosed(diagnosis);
    }
    let objection = desk.objection(client.restart_limit(&tenant.run_id).await?);
    // Flink does not tell the deployment of a job on its default scheduler, which has objected above.
    let deployment = match client.deployment(&tenant.run_id).await {
        Err(_) if matches!(objection, Some(Wait::Obstacle { .. })) => None,
        other => other?,
    };
    Ok(Occupant { name: tenant.name.clone(), deployment, objection })
}

/// The job's own worker finds its record changed, and reads it again.
async fn count_restart(replica: &Replica, job: Target) -> Result<()> {
    let key = job.key();
    loop {
        let stored = replica.bus.get::<Record>(Bucket::Records, &key).await?;
        let mut record = stored
            .value
            .unwrap_or_else(|| Record { target: Some(job.clone()), ..Record::default() });
        record.restarts.push(Time::now());
        if replica.bus.swap(Bucket::Records, &key, &record, stored.revision).await?.is_some() {
            return Ok(());
        }
    }
}
