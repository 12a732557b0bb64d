//! One topology's executors, and the nodes that could take them beside everything else.

use config::{Curve, Energy, Storm};
use proto_schemas::{BytesPerSec, Footprint, Layout, NodeSnapshot, Watts, Worker};

/// CPU, memory, a count of executors, and bytes a second in and out.
pub(crate) type Load = [f64; 5];
pub(crate) const CPU: usize = 0;
pub(crate) const MEMORY: usize = 1;
pub(crate) const COUNT: usize = 2;
pub(crate) const IN: usize = 3;
pub(crate) const OUT: usize = 4;

/// The settings that bear on a plan.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub storm: &'a Storm,
    pub energy: &'a Energy,
    /// The fewest nodes to run on.
    pub spread: u32,
}

/// A node, as this topology sees it.
pub(crate) struct Bin {
    /// What this topology may use.
    pub limit: Load,
    /// Half way from there to all of the node. Only past this is a node overloaded, so that a plan
    /// that fills one to its limit is not undone by noise.
    pub tolerated: Load,
    pub cores: f64,
    /// Of the other topologies, if any runs here.
    pub others_cpu: Option<f64>,
    /// The others have no call to leave it.
    pub stays_on: bool,
    pub curve: Curve,
}

/// What an executor exchanges with one other.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub other: usize,
    pub sent: f64,
    pub received: f64,
}

/// A plan for it is each executor's node, as a position in the snapshot's nodes.
pub struct Problem<'a> {
    pub(crate) snapshot: &'a NodeSnapshot,
    pub layout: &'a Layout,
    pub(crate) bins: Vec<Bin>,
    pub(crate) links: Vec<Vec<Link>>,
    pub(crate) link_speed: f64,
    /// Each executor's node.
    pub current: Vec<usize>,
}

impl<'a> Problem<'a> {
    /// `None` unless the tenant has a sound layout.
    pub fn new(site: Site, snapshot: &'a NodeSnapshot, tenant: usize) -> Option<Self> {
        let count = snapshot.nodes.len();
        let sound = |it: &&Layout| it.is_sound(count) && !it.executors.is_empty();
        let layout = snapshot.tenants.get(tenant)?.layout.as_ref().filter(sound)?;
        let mut others = vec![Load::default(); count];
        for (_, other) in snapshot.tenants.iter().enumerate().filter(|(at, _)| *at != tenant) {
            other.layout.iter().filter(sound).for_each(|layout| add_load(layout, &mut others));
        }
        let mut own = vec![Load::default(); count];
        add_load(layout, &mut own);
        let kept = nodes_to_keep(site, snapshot);
        let executors = layout.executors.len();
        let most = match site.spread as usize {
            0 | 1 => executors,
            spread => executors.div_ceil(spread).min((executors - 1) / (spread - 1)).max(1),
        };
        let bin = |(at, node): (usize, &proto_schemas::Node)| {
            let held = snapshot.tenants[tenant].slots.get(&node.id).copied().unwrap_or(0);
            let shared = node.slots.saturating_sub(node.free_slots) > held;
            // A topology that has not been measured still shows in its node's CPU.
            let unexplained =
                if shared { node.cpu.unwrap_or(node.cores).0 - own[at][CPU] } else { 0.0 };
            let (others, link) = (others[at], site.storm.link.0);
            let others_cpu = others[CPU].max(unexplained);
            let at_share = |share: f64| {
                [
                    node.cores.0 * share - others_cpu,
                    (node.memory.float() * share - others[MEMORY])
                        .min(layout.worker_memory.float() * share),
                    if held + node.free_slots > 0 { most as f64 } else { 0.0 },
                    link * share - others[IN],
                    link * share - others[OUT],
                ]
            };
            Bin {
                limit: at_share(site.storm.node_limit),
                tolerated: at_share((site.storm.node_limit + 1.0) / 2.0),
                cores: node.cores.0,
                others_cpu: shared.then_some(others_cpu),
                stays_on: shared && kept[at],
                curve: site.energy.curve(&node.host, node.cores, node.memory),
            }
        };
        Some(Self {
            snapshot,
            layout,
            bins: snapshot.nodes.iter().enumerate().map(bin).collect(),
            links: links(layout),
            link_speed: site.storm.link.0,
            current: layout.executors.iter().map(|it| it.node).collect(),
        })
    }

    pub(crate) fn needs(&self, executor: usize) -> Load {
        let it = &self.layout.executors[executor];
        [it.cpu.0, it.memory.float(), 1.0, 0.0, 0.0]
    }

    pub fn moves(&self, plan: &[usize]) -> usize {
        plan.iter().zip(&self.current).filter(|(new, old)| new != old).count()
    }

    /// One on each node, sorted.
    pub fn workers(&self, plan: &[usize]) -> Vec<Worker> {
        let mut workers: Vec<_> = self
            .snapshot
            .nodes
            .iter()
            .map(|it| Worker { node: it.id.clone(), tasks: Vec::new() })
            .collect();
        for (executor, node) in self.layout.executors.iter().zip(plan) {
            workers[*node].tasks.extend(executor.first_task..=executor.last_task);
        }
        workers.retain(|worker| !worker.tasks.is_empty());
        workers.iter_mut().for_each(|worker| worker.tasks.sort_unstable());
        workers.sort();
        workers
    }

    /// The plan that gives these workers, if they still suit the executors and the nodes.
    pub fn plan_of(&self, workers: &[Worker]) -> Option<Vec<usize>> {
        let mut nodes = std::collections::HashMap::new();
        for worker in workers {
            let node = self.snapshot.nodes.iter().position(|it| it.id == worker.node)?;
            nodes.extend(worker.tasks.iter().map(|task| (*task, node)));
        }
        let plan: Vec<_> = self
            .layout
            .executors
            .iter()
            .map(|it| nodes.get(&it.first_task).copied())
            .collect::<Option<_>>()?;
        (self.workers(&plan) == workers).then_some(plan)
    }

    /// The fewest nodes that hold the total CPU and memory, evenly loaded.
    pub fn lower_bound(&self) -> Footprint {
        let (cpu, memory) = self
            .layout
            .executors
            .iter()
            .fold((0.0, 0.0), |sum, it| (sum.0 + it.cpu.0, sum.1 + it.memory.float()));
        let mut bins: Vec<_> = self.bins.iter().collect();
        bins.sort_by(|a, b| b.limit[CPU].total_cmp(&a.limit[CPU]));
        let mut room = (0.0, 0.0);
        let too_few = |bin: &&&Bin| {
            room = (room.0 + bin.limit[CPU], room.1 + bin.limit[MEMORY]);
            room.0 < cpu || room.1 < memory
        };
        let nodes = (bins.iter().take_while(too_few).count() + 1).min(bins.len());
        let cores: f64 = bins[..nodes].iter().map(|bin| bin.cores).sum();
        let watts =
            |(at, bin): (usize, &&Bin)| bin.watts((at < nodes).then(|| cpu * bin.cores / cores));
        Footprint {
            nodes,
            watts: bins.iter().enumerate().map(watts).sum(),
            cross_node_bytes_per_sec: BytesPerSec::ZERO,
        }
    }
}

impl Bin {
    /// A node that the topology leaves is counted as released, unless others are to stay on it.
    pub fn watts(&self, cpu: Option<f64>) -> Watts {
        let watts =
            self.curve.at((cpu.unwrap_or(0.0) + self.others_cpu.unwrap_or(0.0)) / self.cores);
        if cpu.is_some() || self.stays_on { watts } else { watts - self.curve.base() }
    }
}

/// The fullest nodes, as many as all topologies together need. Topologies move one at a time, and
/// without this shared aim none would gain by leaving a node that another is on.
fn nodes_to_keep(site: Site, snapshot: &NodeSnapshot) -> Vec<bool> {
    let (nodes, limit) = (&snapshot.nodes, site.storm.node_limit);
    let (mut loads, mut kept) = (vec![Load::default(); nodes.len()], vec![false; nodes.len()]);
    for tenant in &snapshot.tenants {
        match tenant.layout.as_ref().filter(|it| it.is_sound(nodes.len())) {
            Some(layout) => add_load(layout, &mut loads),
            None => kept
                .iter_mut()
                .zip(nodes)
                .for_each(|(kept, it)| *kept |= tenant.slots.contains_key(&it.id)),
        }
    }
    let mut order: Vec<_> = (0..nodes.len()).collect();
    order.sort_by(|a, b| kept[*b].cmp(&kept[*a]).then(loads[*b][CPU].total_cmp(&loads[*a][CPU])));
    let total = |resource: usize| loads.iter().map(|load| load[resource]).sum::<f64>();
    let mut needed = [total(CPU), total(MEMORY), snapshot.tenants.len() as f64];
    for at in order {
        kept[at] |= needed.iter().any(|it| *it > 0.0);
        let offered =
            [nodes[at].cores.0 * limit, nodes[at].memory.float() * limit, nodes[at].slots.into()];
        needed.iter_mut().zip(offered).for_each(|(needed, offered)| *needed -= offered);
    }
    kept
}

fn add_load(layout: &Layout, nodes: &mut [Load]) {
    for it in &layout.executors {
        nodes[it.node][CPU] += it.cpu.0;
        nodes[it.node][MEMORY] += it.memory.float();
    }
    for (from, to, rate) in layout.flows.iter() {
        let (from, to) = (layout.executors[from].node, layout.executors[to].node);
        if from != to {
            nodes[from][OUT] += rate.0;
            nodes[to][IN] += rate.0;
        }
    }
}

fn links(layout: &Layout) -> Vec<Vec<Link>> {
    let mut counts = vec![0; layout.executors.len()];
    layout.flows.iter().flat_map(|(from, to, _)| [from, to]).for_each(|at| counts[at] += 1);
    let mut links: Vec<_> = counts.into_iter().map(Vec::with_capacity).collect();
    for (from, to, rate) in layout.flows.iter().filter(|(from, to, _)| from != to) {
        links[from].push(Link { other: to, sent: rate.0, received: 0.0 });
        links[to].push(Link { other: from, sent: 0.0, received: rate.0 });
    }
    links
}
