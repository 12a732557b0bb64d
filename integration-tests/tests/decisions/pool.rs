//! Which nodes of a pool start, and which are released.

use config::{Energy, Pool};
use placer::{Demand, Spare, plan_nodes};
use proto_schemas::*;

use crate::energy::cluster;
use crate::rig::over_the_bus;

pub fn pool(min_nodes: usize) -> Pool {
    Pool {
        nodes: (0..4).map(|at| format!("tm-{at}")).collect(),
        slots: 4,
        min_nodes,
        ..Pool::default()
    }
}

/// The advice after this many seconds of the same snapshot.
fn after(
    seconds: i64,
    pool: &Pool,
    mut snapshot: NodeSnapshot,
    demand: &Demand,
    spare: &mut Spare,
    from: i64,
) -> PlaceAdvice {
    let step = |second: i64| {
        snapshot.at = Time::from_millis((1 << 40) + second * 1000);
        *spare = over_the_bus(spare);
        plan_nodes(pool, &Energy::default(), &snapshot, demand, spare)
    };
    (from..=from + seconds).step_by(10).map(step).fold(None, |_, advice| Some(advice)).unwrap()
}

fn shifted(advice: PlaceAdvice) -> (bool, Vec<String>) {
    let PlaceAdvice::ScaleNodes(scaling) = advice else { panic!("{advice:?}") };
    (scaling.release, scaling.nodes)
}

/// Four slots in use, one on each of four nodes.
pub fn scattered() -> NodeSnapshot {
    let mut snapshot = cluster(4, 16, 0.1);
    snapshot.nodes.iter_mut().for_each(|node| node.free_slots = 3);
    snapshot.tenants[0].slots.values_mut().for_each(|slots| *slots = 1);
    snapshot
}

#[test]
fn when_parallelism_falls_from_16_to_4_it_is_packed_onto_one_node_unless_a_spread_is_asked_for() {
    for (min_nodes, released) in [(1, 3), (2, 2)] {
        let (pool, none, spare) = (pool(min_nodes), Demand::default(), &mut Spare::default());
        assert_eq!(
            after(600, &pool, cluster(4, 16, 0.8), &none, spare, 0),
            PlaceAdvice::NoChange(NoChange::AllNeeded)
        );
        assert_eq!(
            after(290, &pool, scattered(), &none, spare, 610),
            PlaceAdvice::NoChange(NoChange::SpareTooBriefly { left: Seconds(10.0) })
        );
        let (release, nodes) = shifted(after(0, &pool, scattered(), &none, spare, 910));
        assert_eq!((release, nodes.len()), (true, released));
    }
}

#[test]
fn only_the_pools_nodes_are_released_and_those_of_a_job_that_refused_are_passed_over() {
    let only_last = Pool { nodes: vec!["host-3".into()], ..pool(0) };
    assert_eq!(
        shifted(after(
            300,
            &only_last,
            cluster(4, 4, 0.1),
            &Demand::default(),
            &mut Spare::default(),
            0
        )),
        (true, vec!["host-3".into()])
    );
    let refused = Demand { refused: Some("orders".into()), ..Demand::default() };
    assert_eq!(
        after(300, &pool(1), scattered(), &refused, &mut Spare::default(), 0),
        PlaceAdvice::NoChange(NoChange::AllNeeded)
    );
}

#[test]
fn as_many_nodes_start_as_a_waiting_scale_up_needs() {
    let needs = |slots, nodes| {
        let demand = Demand { slots: [("orders".into(), slots)].into(), ..Demand::default() };
        after(0, &pool(1), cluster(nodes, 3, 0.9), &demand, &mut Spare::default(), 0)
    };
    assert_eq!(shifted(needs(6, 1)), (false, vec!["tm-1".into(), "tm-2".into()]));
    assert_eq!(needs(20, 4), PlaceAdvice::NoChange(NoChange::PoolExhausted { short_by: 7 }));
}
