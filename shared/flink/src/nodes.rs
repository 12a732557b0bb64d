//! The TaskManagers, and the jobs on each.

use futures::{StreamExt, TryStreamExt};
use proto_schemas::{
    Bytes, Cores, EngineName, Listing, Node, NodeSnapshot, Seconds, Tenant, Time, printable,
};
use serde::Deserialize;

use crate::{Client, Error};

const NODES_AT_ONCE: usize = 8;

#[derive(Deserialize)]
struct TaskManagers {
    taskmanagers: Vec<TaskManager>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TaskManager {
    id: String,
    /// Such as `pekko.tcp://flink@host:6122/user/rpc/taskmanager_0`.
    path: String,
    slots_number: u32,
    free_slots: u32,
    hardware: Hardware,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Hardware {
    cpu_cores: u32,
    physical_memory: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    allocated_slots: Vec<Slot>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Slot {
    job_id: String,
}

#[derive(Deserialize)]
struct Gauge {
    value: String,
}

impl TaskManager {
    fn node(&self) -> Node {
        let address = self
            .path
            .rsplit_once('@')
            .and_then(|(_, rest)| rest.split('/').next()?.rsplit_once(':'));
        Node {
            id: printable(&self.id, 120),
            host: printable(address.map_or(&self.id, |(host, _)| host), 255),
            slots: self.slots_number,
            free_slots: self.free_slots,
            cores: Cores(self.hardware.cpu_cores.into()),
            memory: Bytes(self.hardware.physical_memory.try_into().unwrap_or(0)),
            cpu: None,
        }
    }
}

impl Client {
    /// Without their CPU.
    pub async fn task_managers(&self) -> Result<Vec<Node>, Error> {
        Ok(self
            .get::<TaskManagers>("taskmanagers")
            .await?
            .taskmanagers
            .iter()
            .map(TaskManager::node)
            .collect())
    }

    /// `jobs` is the cluster's latest list.
    pub async fn nodes(
        &self,
        cluster: &str,
        period: Seconds,
        jobs: Vec<Listing>,
    ) -> Result<NodeSnapshot, Error> {
        let at = Time::now();
        let listed: TaskManagers = self.get("taskmanagers").await?;
        let read = |it: TaskManager| async move { self.node(&it).await };
        let found: Vec<_> = futures::stream::iter(listed.taskmanagers)
            .map(read)
            .buffered(NODES_AT_ONCE)
            .try_collect()
            .await?;
        let tenant =
            |job: Listing| Tenant { name: job.name, run_id: job.run_id, ..Tenant::default() };
        let mut tenants: Vec<_> =
            jobs.into_iter().filter(|job| job.ended.is_none()).map(tenant).collect();
        tenants.sort_by(|a, b| a.run_id.cmp(&b.run_id));
        let mut nodes = Vec::new();
        for (node, details) in found.into_iter().flatten() {
            for slot in details.allocated_slots {
                if let Ok(at) = tenants.binary_search_by(|it| it.run_id.cmp(&slot.job_id)) {
                    *tenants[at].slots.entry(node.id.clone()).or_default() += 1;
                }
            }
            nodes.push(node);
        }
        nodes.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(NodeSnapshot {
            cluster: cluster.into(),
            at,
            period,
            engine: EngineName::FLINK,
            nodes,
            tenants,
        })
    }

    /// `None` if it has gone since it was listed.
    async fn node(&self, listed: &TaskManager) -> Result<Option<(Node, Details)>, Error> {
        let id =
            percent_encoding::utf8_percent_encode(&listed.id, percent_encoding::NON_ALPHANUMERIC);
        let (path, metric) = (
            format!("taskmanagers/{id}"),
            format!("taskmanagers/{id}/metrics?get=Status.JVM.CPU.Load"),
        );
        let (details, load) =
            match futures::try_join!(self.get::<Details>(&path), self.get::<Vec<Gauge>>(&metric)) {
                Err(error) if error.is_not_found("") => return Ok(None),
                other => other?,
            };
        let load = load
            .first()
            .and_then(|it| it.value.parse().ok())
            .filter(|load| (0.0..=1.0).contains(load));
        let node = listed.node();
        Ok(Some((Node { cpu: load.map(|load| node.cores * load), ..node }, details)))
    }
}
