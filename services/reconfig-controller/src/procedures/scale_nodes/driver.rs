//! Reading a pool's nodes and their jobs, and starting and stopping the nodes.

use anyhow::{Context, Result};
use engine::{Cluster, WriteError};
use proto_schemas::{Blocked, Diagnosis, Record, ScaleNodes, Stage, Target, Tenant, Time};
use service_kit::bus::Bucket;

use super::observed::{ObservedPool, ObservedTenant, PoolWrite, blocks_release};
use super::switch::switch;
use crate::live::Live;
use crate::procedure::{Driver, World};
use crate::{State, gates};

impl Driver<ScaleNodes> for Live {
    async fn observe(&mut self, scale: &ScaleNodes, stage: Stage) -> Result<Option<ObservedPool>> {
        let Some(settings) = self.config().pools.get(&self.target()?.cluster).cloned() else {
            return Ok(None);
        };
        let cluster = self.cluster()?;
        let nodes = cluster.nodes(self.bus()).await?;
        let concerned: Vec<_> = match stage {
            _ if !scale.release => Vec::new(),
            Stage::Verifying => {
                nodes.tenants.iter().filter(|it| scale.jobs.contains(&it.name)).collect()
            }
            _ => nodes.tenants_of(&scale.nodes).collect(),
        };
        let mut tenants = Vec::new();
        for tenant in concerned {
            tenants.push(observe_tenant(self, &*cluster, tenant).await?);
        }
        Ok(Some(ObservedPool { settings, nodes, tenants }))
    }

    async fn write(&mut self, _: &ScaleNodes, write: &PoolWrite) -> Result<(), WriteError> {
        let switched = match write {
            PoolWrite::Checkpoint(runs) => return checkpoint(self, runs).await,
            PoolWrite::Start(nodes) => switch_nodes(self, nodes, true, &[]).await,
            PoolWrite::Stop { nodes, restarting } => {
                switch_nodes(self, nodes, false, restarting).await
            }
        };
        switched.map_err(WriteError::failed)
    }
}

/// The job is judged by a copy of its own record, which is never stored.
async fn observe_tenant(
    live: &Live,
    cluster: &dyn Cluster,
    tenant: &Tenant,
) -> Result<ObservedTenant> {
    let name = tenant.name.clone();
    let Some(restarts) = cluster.restart_limit(&tenant.run_id).await? else {
        let blocked = Some(gates::not_running("it has a worker there"));
        return Ok(ObservedTenant { name, deployment: None, blocked });
    };
    let (bus, target) = (live.bus(), Target::new(&live.target()?.cluster, &name));
    let record = bus.get::<Record>(Bucket::Records, &target.key()).await?.value.unwrap_or_default();
    let mut job = State::new(record, live.config().policy(&target).clone(), "", Time::now());
    job.diagnosis = bus.latest::<Diagnosis>(&target.key()).await?;
    job.expire();
    let blocked = blocks_release(&job, restarts);
    // Flink does not tell the deployment of a job on its default scheduler, which is blocked anyway.
    let deployment = match cluster.deployment(bus, &tenant.run_id).await {
        Err(_) if matches!(blocked, Some(Blocked::Job { .. })) => None,
        other => other?,
    };
    Ok(ObservedTenant { name, deployment, blocked })
}

/// A job that refuses is left to its own next checkpoint, and does not keep the others from theirs.
async fn checkpoint(live: &Live, runs: &[String]) -> Result<(), WriteError> {
    let (cluster, mut outcome) = (live.cluster().map_err(WriteError::failed)?, Ok(()));
    for run_id in runs {
        if let failed @ Err(WriteError::Failed { .. }) = cluster.checkpoint(run_id).await {
            outcome = failed;
        }
    }
    outcome
}

async fn switch_nodes(
    live: &Live,
    nodes: &[String],
    on: bool,
    restarting: &[String],
) -> Result<()> {
    let (config, cluster) = (live.config(), &live.target()?.cluster);
    let pool = config.pools.get(cluster).context("the cluster no longer has a pool")?;
    for job in restarting {
        count_restart(live, Target::new(cluster, job)).await?;
    }
    live.ensure_owner()?;
    switch(pool, nodes, on).await
}

/// The job's own worker finds its record changed, and reads it again.
async fn count_restart(live: &Live, job: Target) -> Result<()> {
    let key = job.key();
    loop {
        let stored = live.bus().get::<Record>(Bucket::Records, &key).await?;
        let mut record = stored
            .value
            .unwrap_or_else(|| Record { target: Some(job.clone()), ..Record::default() });
        record.restarts.push(Time::now());
        if live.bus().swap(Bucket::Records, &key, &record, stored.revision).await?.is_some() {
            return Ok(());
        }
    }
}
