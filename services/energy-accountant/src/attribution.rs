//! What each host draws, and whose that is.

use std::collections::{BTreeMap, HashMap, HashSet};

use config::Energy;
use proto_schemas::{
    Basis, Bytes, Cores, Joules, LogDir, Metrics, Node, NodeSnapshot, Snapshot, Target, Tier,
    UNALLOCATED, Use, Watts, printable,
};

/// The use of one second. The nodes add up to the whole, and so do the jobs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Powers {
    pub nodes: BTreeMap<String, Use>,
    /// By job, then by operator.
    pub jobs: BTreeMap<String, BTreeMap<String, Use>>,
    /// What each job's sources read.
    pub records: BTreeMap<String, f64>,
    /// The base power that would end if the nodes were released.
    pub releasable: Watts,
}

/// One instance of an operator.
struct Share<'a> {
    job: &'a str,
    operator: &'a str,
    cpu: Option<Cores>,
    busy: f64,
}

impl Powers {
    pub fn total(&self) -> Use {
        let mut total = Use::default();
        self.nodes.values().for_each(|node| total.add(*node, 1.0));
        total
    }

    pub fn dynamic_by_job(&self) -> BTreeMap<String, Watts> {
        let dynamic =
            |operators: &BTreeMap<_, Use>| Watts(operators.values().map(|it| it.dynamic.0).sum());
        self.jobs.iter().map(|(job, operators)| (job.clone(), dynamic(operators))).collect()
    }

    /// Sharing out is a model, even of a measured whole.
    fn charge(&mut self, job: &str, operator: &str, base: f64, dynamic: f64, records: f64) {
        let part =
            Use { base: Joules(base), dynamic: Joules(dynamic), records, basis: Basis::Modelled };
        let operators = self.jobs.entry(printable(job, 500)).or_default();
        operators.entry(printable(operator, 100)).or_default().add(part, 1.0);
    }
}

/// `metered` is by host. `jobs` must have windows that describe them.
pub fn of_nodes(
    settings: &Energy,
    cluster: &NodeSnapshot,
    jobs: &[&Snapshot],
    metered: &BTreeMap<String, Watts>,
) -> Powers {
    let mut powers = Powers::default();
    let shares = shares_by_node(cluster, jobs, &mut powers);
    let mut guests = HashMap::<_, Vec<_>>::new();
    for tenant in &cluster.tenants {
        tenant.slots.iter().for_each(|(node, slots)| {
            guests.entry(node).or_default().push((&*tenant.name, *slots))
        });
    }
    let mut hosts = BTreeMap::<_, Vec<_>>::new();
    cluster.nodes.iter().for_each(|node| hosts.entry(&node.host).or_default().push(node));
    for (host, nodes) in hosts {
        let used = |node: &Node| node.cpu.unwrap_or_default().0.max(0.0);
        let cpu: f64 = nodes.iter().map(|node| used(node)).sum();
        let slots: f64 = nodes.iter().map(|node| f64::from(node.slots)).sum();
        // Each node on a host reports all of that host's hardware.
        let cores = nodes.iter().map(|node| node.cores).fold(Cores::ZERO, Cores::max);
        let curve = settings.curve(
            host,
            cores,
            nodes.iter().map(|node| node.memory).max().unwrap_or_default(),
        );
        let (watts, basis) = match metered.get(host) {
            Some(watts) => (*watts, Basis::Measured),
            None => (curve.at(cpu / cores.0), Basis::Modelled),
        };
        let base = curve.base().min(watts);
        let (base, dynamic) = (base.0, (watts - base).0);
        powers.nodes.insert(
            host.clone(),
            Use { base: Joules(base), dynamic: Joules(dynamic), records: 0.0, basis },
        );
        powers.releasable += Watts(base);
        let mut left = (base, dynamic);
        for node in &nodes {
            let own = shares.get(node.id.as_str()).map_or(&[][..], Vec::as_slice);
            let dynamic =
                dynamic * if cpu > 0.0 { used(node) / cpu } else { 1.0 / nodes.len() as f64 };
            let guests = guests.get(&node.id).map_or(&[][..], Vec::as_slice);
            let charged =
                charge_node(&mut powers, guests, node, own, base / slots.max(1.0), dynamic);
            left = (left.0 - charged.0, left.1 - charged.1);
        }
        powers.charge(UNALLOCATED, UNALLOCATED, left.0.max(0.0), left.1.max(0.0), 0.0);
    }
    powers
}

fn shares_by_node<'a>(
    cluster: &NodeSnapshot,
    jobs: &[&'a Snapshot],
    powers: &mut Powers,
) -> BTreeMap<&'a str, Vec<Share<'a>>> {
    let mut shares = BTreeMap::<_, Vec<_>>::new();
    let tenants = HashSet::<_>::from_iter(cluster.tenants.iter().map(|it| &it.name));
    for snapshot in jobs.iter().filter(|job| tenants.contains(&job.target.name)) {
        let (Metrics::Measured(window), job) = (&snapshot.metrics, &snapshot.target.name) else {
            continue;
        };
        for (at, (operator, instances)) in
            snapshot.job.operators.iter().zip(&window.operators).enumerate()
        {
            let records = instances.input.iter().map(|rate| rate.0).sum();
            powers.charge(job, &operator.name, 0.0, 0.0, records);
            if snapshot.job.is_source(at) {
                *powers.records.entry(printable(job, 500)).or_default() += records;
            }
            for (index, node) in instances.node.iter().enumerate() {
                let Some(node) = window.nodes.get(*node as usize) else { continue };
                shares.entry(node.as_str()).or_default().push(Share {
                    job,
                    operator: &operator.name,
                    cpu: instances
                        .cpu
                        .as_ref()
                        .and_then(|all| all.get(index))
                        .map(|cpu| cpu.max(Cores::ZERO)),
                    busy: instances.busy.as_ref().map_or(0.0, |all| all[index].0.max(0.0)),
                });
            }
        }
    }
    shares
}

/// `guests` are jobs, with their slots there. Returns the base and the dynamic power charged to them.
fn charge_node(
    powers: &mut Powers,
    guests: &[(&str, u32)],
    node: &Node,
    shares: &[Share],
    per_slot: f64,
    dynamic: f64,
) -> (f64, f64) {
    let weight = |share: &Share| share.cpu.map_or(share.busy, |cpu| cpu.0);
    let weights: f64 = shares.iter().map(weight).sum();
    // Where CPU time is known, what the process spends besides is no operator's.
    let whole = if shares.iter().any(|it| it.cpu.is_some()) {
        weights.max(node.cpu.unwrap_or_default().0)
    } else {
        weights
    };
    let (mut slots_left, mut charged) = (node.slots, (0.0, 0.0));
    let mut by_job = BTreeMap::<_, Vec<_>>::new();
    shares.iter().for_each(|share| by_job.entry(share.job).or_default().push(share));
    // A job that has just restarted may have been measured on a node where it has no slot now.
    let departed = by_job.keys().filter(|job| guests.iter().all(|guest| guest.0 != **job));
    for (job, slots) in guests.iter().copied().chain(departed.map(|job| (*job, 0))) {
        let slots = slots_left.min(slots);
        slots_left -= slots;
        let (base, own) =
            (per_slot * f64::from(slots), by_job.get(job).map_or(&[][..], Vec::as_slice));
        if own.is_empty() && slots > 0 {
            powers.charge(job, UNALLOCATED, base, 0.0, 0.0);
        }
        for instances in own.chunk_by(|a, b| a.operator == b.operator) {
            let weight: f64 = instances.iter().map(|share| weight(share)).sum();
            let dynamic = if whole > 0.0 { dynamic * weight / whole } else { 0.0 };
            let base = base * instances.len() as f64 / own.len() as f64;
            powers.charge(job, instances[0].operator, base, dynamic, 0.0);
            charged.1 += dynamic;
        }
        charged.0 += base;
    }
    charged
}

/// A broker's disks draw by what they store.
pub fn of_disks(broker: &Target, dirs: &[LogDir]) -> Powers {
    let mut powers = Powers::default();
    let mut total = Use { basis: Basis::Modelled, ..Use::default() };
    for tier in [Tier::Ssd, Tier::Hdd] {
        let stored =
            dirs.iter().filter(|dir| dir.tier == Some(tier)).map(|dir| dir.stored.float()).sum();
        let watts = tier.draws(Bytes::of(stored)).0;
        powers.charge("disks", &tier.to_string(), 0.0, watts, 0.0);
        total.dynamic += Joules(watts);
    }
    powers.nodes.insert(broker.name.clone(), total);
    powers
}
