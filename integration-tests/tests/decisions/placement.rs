//! The placers of Storm's executors.

use config::{Energy, Storm};
use placer::{Problem, Site, erdm, place};
use proptest::prelude::*;
use proto_schemas::*;
use simulator::placement::{Cluster, SHAPES, compare, generate};

use crate::energy::cluster;

/// Executors are a stage, a node and cores, on nodes of one core. Flows are in megabytes a second.
fn small(nodes: usize, executors: &[(u32, usize, f64)], flows: &[(usize, usize, f64)]) -> Cluster {
    let mut snapshot = cluster(nodes, 0, 0.0);
    snapshot
        .nodes
        .iter_mut()
        .for_each(|node| (node.cores, node.memory) = (Cores(1.0), Bytes(1 << 30)));
    let executor = |(task, &(stage, node, cpu)): (u32, &(u32, usize, f64))| Executor {
        operator: String::new(),
        stage,
        first_task: task,
        last_task: task,
        node,
        cpu: Cores(cpu),
        memory: Bytes(1),
    };
    let mut layout = Layout {
        worker_memory: Bytes(1 << 30),
        executors: (1..).zip(executors).map(executor).collect(),
        ..Layout::default()
    };
    flows.iter().for_each(|&(from, to, rate)| layout.flows.push(from, to, BytesPerSec(rate * 1e6)));
    snapshot.tenants[0].layout = Some(layout);
    Cluster { snapshot, storm: Storm { link: BytesPerSec(10e6), ..Storm::default() } }
}

#[test]
fn erdm_works_as_by_hand() {
    // The path 0 → 1 costs 0.2 + 0.3 + 0.4, so nodes 0 and 1 are critical. Executor 3 joins its one
    // parent. Executor 4 has a parent on each, and takes the node with fewer executors. Executor 5
    // would overfill its parent's node, and executor 6 fits neither.
    let executors =
        [(0, 0, 0.2), (1, 1, 0.4), (0, 1, 0.1), (1, 2, 0.1), (1, 2, 0.1), (1, 3, 0.3), (1, 3, 0.5)];
    let flows = [(0, 1, 3.0), (2, 3, 0.1), (0, 4, 0.1), (2, 4, 0.1), (2, 5, 0.1), (2, 6, 0.1)];
    let (cluster, energy) = (small(4, &executors, &flows), Energy::default());
    let problem = cluster.problem(&energy).unwrap();
    assert_eq!(erdm::critical_path(&problem), [1, 0]);
    assert_eq!(erdm::place(&problem), [0, 1, 1, 1, 0, 0, 3]);
}

#[test]
fn executors_that_talk_end_together_and_a_spread_is_kept() {
    let pairs = small(
        4,
        &[(0, 0, 0.4), (0, 1, 0.4), (1, 2, 0.4), (1, 3, 0.4)],
        &[(0, 3, 2.0), (1, 2, 2.0), (0, 2, 0.1)],
    );
    let energy = Energy::default();
    let plan = place(&pairs.problem(&energy).unwrap()).unwrap();
    assert!(plan[0] == plan[3] && plan[1] == plan[2], "{plan:?}");
    let spread =
        Problem::new(Site { storm: &pairs.storm, energy: &energy, spread: 4 }, &pairs.snapshot, 0)
            .unwrap();
    assert_eq!(spread.footprint(&place(&spread).unwrap()).nodes, 4);
}

#[test]
fn a_workers_heap_limits_packing_and_what_cannot_fit_gets_no_plan() {
    let (mut cluster, energy) =
        (small(2, &[(0, 0, 0.1), (1, 1, 0.1)], &[(0, 1, 1.0)]), Energy::default());
    cluster.snapshot.tenants[0].layout.as_mut().unwrap().worker_memory = Bytes(2);
    assert_eq!(place(&cluster.problem(&energy).unwrap()), Some(vec![0, 1]));
    assert_eq!(place(&small(1, &[(0, 0, 0.5), (1, 0, 0.5)], &[]).problem(&energy).unwrap()), None);
}

#[test]
fn two_topologies_that_share_every_node_both_leave_the_same_ones() {
    let (mut cluster, energy) =
        (small(3, &[(0, 0, 0.1), (0, 1, 0.12), (0, 2, 0.1)], &[]), Energy::default());
    let snapshot = &mut cluster.snapshot;
    snapshot.tenants[0].slots = snapshot.nodes.iter().map(|node| (node.id.clone(), 1)).collect();
    snapshot.tenants.push(snapshot.tenants[0].clone());
    snapshot.nodes.iter_mut().for_each(|node| node.free_slots = 2);
    for tenant in 0..2 {
        let problem = Problem::new(
            Site { storm: &cluster.storm, energy: &energy, spread: 1 },
            snapshot,
            tenant,
        )
        .unwrap();
        assert_eq!(place(&problem), Some(vec![1; 3]));
    }
}

proptest! {
    #![proptest_config(crate::properties::seeded(12))]

    #[test]
    fn the_default_is_near_the_bound_beats_erdm_and_breaks_no_limit(shape in 0..4usize, high: bool, seed: u64) {
        let cluster = generate(&SHAPES[shape], 16, if high { 0.6 } else { 0.3 }, seed);
        let [default, erdm, _, bound] = compare(&cluster).unwrap().map(|it| it.1);
        prop_assert!(default.watts <= bound.watts * 1.05 && default.watts <= erdm.watts, "{default:?} {bound:?}");
        prop_assert!(default.cross_node_bytes_per_sec <= erdm.cross_node_bytes_per_sec, "{default:?} {erdm:?}");

        let energy = Energy::default();
        let problem = cluster.problem(&energy).unwrap();
        let (plan, layout, mut loads) = (place(&problem).unwrap(), problem.layout, [[0.0; 4]; 16]);
        for (executor, node) in layout.executors.iter().zip(&plan) {
            loads[*node][0] += executor.cpu.0 / cluster.snapshot.nodes[*node].cores.0;
            loads[*node][1] += executor.memory.float() / cluster.snapshot.nodes[*node].memory.float();
        }
        for (from, to, rate) in layout.flows.iter().filter(|it| plan[it.0] != plan[it.1]) {
            loads[plan[from]][2] += rate.0 / cluster.storm.link.0;
            loads[plan[to]][3] += rate.0 / cluster.storm.link.0;
        }
        prop_assert!(loads.as_flattened().iter().all(|share| *share <= 0.85 + 1e-6), "{loads:?}");
    }
}
