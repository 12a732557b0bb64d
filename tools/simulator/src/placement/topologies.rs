//! Models of the four benchmark topologies, dealt round robin to like nodes.

use config::Storm;
use proto_schemas::{
    Bytes, BytesPerSec, Cores, EngineName, Executor, Flows, Layout, Node, NodeSnapshot, Seconds,
    Tenant,
};
use rand::prelude::*;

pub struct Cluster {
    pub snapshot: NodeSnapshot,
    pub storm: Storm,
}

const PUBLISHED_NODES: usize = 16;
const CORES: f64 = 4.0;
const MEMORY: f64 = 8e9;
const LINK: BytesPerSec = BytesPerSec(12.5e6);
/// At full load under round robin, the shares of the memory and of the links that are used.
const MEMORY_USED: f64 = 0.6;
const LINKS_USED: f64 = 0.7;
/// In a larger cluster, an executor sends to no more than this many of the next operator's.
const MOST_RECEIVERS: usize = 128;

pub struct Shape {
    pub name: &'static str,
    stages: &'static [Stage],
}

/// An operator's name, its executors on 16 nodes, its weight of CPU and of bytes received, and
/// whether its input is grouped by a key.
struct Stage(&'static str, usize, f64, f64, bool);

pub const SHAPES: [Shape; 4] = [
    Shape {
        name: "word-count",
        stages: &[
            Stage("sentences", 60, 1.0, 0.0, false),
            Stage("split", 120, 2.0, 1.0, false),
            Stage("count", 120, 3.0, 3.0, true),
        ],
    },
    Shape {
        name: "sol",
        stages: &[
            Stage("messages", 62, 1.0, 0.0, false),
            Stage("first", 132, 1.5, 1.0, false),
            Stage("second", 132, 1.5, 1.0, false),
        ],
    },
    Shape {
        name: "rolling-sort",
        stages: &[Stage("messages", 106, 1.0, 0.0, false), Stage("sort", 160, 4.0, 1.0, false)],
    },
    Shape {
        name: "rolling-count",
        stages: &[
            Stage("sentences", 56, 1.0, 0.0, false),
            Stage("split", 110, 2.0, 1.0, false),
            Stage("rolling-count", 120, 4.0, 3.0, true),
        ],
    },
];

/// `load` is the share of all the nodes' CPU that the topology uses.
pub fn generate(shape: &Shape, nodes: usize, load: f64, seed: u64) -> Cluster {
    let mut random = StdRng::seed_from_u64(seed);
    let total = |weight: fn(&Stage) -> f64| {
        shape.stages.iter().map(weight).sum::<f64>() / load / nodes as f64
    };
    let (mut executors, mut flows) = (Vec::new(), Flows::default());
    let mut senders: Vec<(usize, f64)> = Vec::new();
    for (stage, Stage(name, count, cpu, bytes, keyed)) in shape.stages.iter().enumerate() {
        let unevenness = if *keyed { 0.5 } else { 0.1 };
        let weights: Vec<f64> = (0..(count * nodes).div_ceil(PUBLISHED_NODES))
            .map(|_| 1.0 + random.random_range(-unevenness..unevenness))
            .collect();
        let shares = weights.iter().map(|weight| weight / weights.iter().sum::<f64>());
        let own: Vec<_> = (executors.len()..).zip(shares).collect();
        for &(at, share) in &own {
            let share = share * cpu / total(|it| it.2);
            executors.push(Executor {
                operator: name.to_string(),
                stage: stage as u32,
                first_task: at as u32 + 1,
                last_task: at as u32 + 1,
                node: at % nodes,
                cpu: Cores(share * CORES),
                memory: Bytes::of(share * MEMORY * MEMORY_USED),
            });
        }
        for &(from, share) in &senders {
            let receivers: Vec<_> = own.choose_multiple(&mut random, MOST_RECEIVERS).collect();
            let sent = LINK * (LINKS_USED * share * bytes / total(|it| it.3));
            let whole: f64 = receivers.iter().map(|it| it.1).sum();
            receivers
                .into_iter()
                .for_each(|(to, part)| flows.push(from, *to, sent * (part / whole)));
        }
        senders = own;
    }
    let node = |at| Node {
        id: format!("node-{at:04}"),
        host: format!("node-{at:04}"),
        slots: 1,
        free_slots: 0,
        cores: Cores(CORES),
        memory: Bytes::of(MEMORY),
        cpu: None,
    };
    let nodes: Vec<_> = (0..nodes).map(node).collect();
    let layout = Layout {
        up_for: Seconds(3600.0),
        worker_memory: Bytes::of(MEMORY),
        workers: Vec::new(),
        executors,
        flows,
    };
    let slots = nodes.iter().map(|node| (node.id.clone(), 1)).collect();
    let tenant =
        Tenant { name: shape.name.into(), run_id: shape.name.into(), slots, layout: Some(layout) };
    Cluster {
        snapshot: NodeSnapshot {
            engine: EngineName::STORM,
            nodes,
            tenants: vec![tenant],
            ..NodeSnapshot::default()
        },
        storm: Storm { link: LINK, ..Storm::default() },
    }
}
