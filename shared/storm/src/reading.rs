//! What Nimbus and the workers answer in one round.

use anyhow::Result;
use proto_schemas::{
    Bytes, Cores, EngineName, NimbusReport, Node, NodeSnapshot, Seconds, Tenant, Time,
    WorkerReport, printable,
};
use service_kit::bus::Bus;

use crate::topology::{Topology, node_id};

pub struct Reading {
    pub at: Time,
    pub nimbus: NimbusReport,
    pub workers: Vec<WorkerReport>,
}

impl Reading {
    pub async fn take(bus: &Bus, cluster: &str) -> Result<Self> {
        let nimbus = bus.read_nimbus(cluster).await?;
        let mut reading = Self { at: Time::now(), nimbus, workers: Vec::new() };
        let expected = reading.topologies().map(|it| it.workers().len()).sum();
        reading.workers = bus.survey_workers(cluster, expected).await?;
        Ok(reading)
    }

    pub fn topologies(&self) -> impl Iterator<Item = Topology<'_>> {
        let live = self.nimbus.topologies.iter().filter(|it| it.status != "KILLED");
        live.map(|report| Topology::new(report, &self.workers))
    }

    pub fn topology(&self, id: &str) -> Option<Topology<'_>> {
        self.topologies().find(|it| it.report.id == id)
    }

    /// CPU is since `previous`. Each layout is since the first of `window` that has the same workers.
    pub fn nodes(
        &self,
        cluster: &str,
        period: Seconds,
        previous: Option<&Self>,
        window: &[&Self],
    ) -> NodeSnapshot {
        let node = |it: &proto_schemas::SupervisorReport| Node {
            id: node_id(&it.id),
            host: printable(&it.host, 255),
            slots: it.slots,
            free_slots: it.slots,
            cores: Cores(f64::from(it.cpu_percent) / 100.0),
            memory: Bytes(it.memory_mb.saturating_mul(1 << 20)),
            cpu: Some(Cores::ZERO),
        };
        let mut nodes: Vec<_> = self.nimbus.supervisors.iter().map(node).collect();
        nodes.sort_by(|a, b| a.id.cmp(&b.id));
        let mut tenants = Vec::new();
        for topology in self.topologies() {
            let id = &topology.report.id;
            let mut tenant =
                Tenant { name: topology.name(), run_id: id.clone(), ..Tenant::default() };
            for worker in topology.workers() {
                let used =
                    topology.worker_cpu(&worker, previous.and_then(|it| it.topology(id)).as_ref());
                if let Some(node) = nodes.iter_mut().find(|node| node.id == worker.node) {
                    node.free_slots = node.free_slots.saturating_sub(1);
                    node.cpu = node.cpu.zip(used).map(|(sum, used)| sum + used);
                }
                *tenant.slots.entry(worker.node).or_default() += 1;
            }
            tenant.layout =
                window.iter().find_map(|then| topology.layout(&then.topology(id)?, &nodes));
            tenants.push(tenant);
        }
        NodeSnapshot {
            cluster: cluster.into(),
            at: self.at,
            period,
            engine: EngineName::STORM,
            nodes,
            tenants,
        }
    }
}
