//! How the controller starts and releases nodes, and rearranges a topology.

use proto_schemas::*;
use reconfig_controller::{Assignment, Desk, Floor, Occupant, PoolWrite};
use service_kit::config::{Mode, Policy};

use crate::energy::cluster;
use crate::pool::{pool, scattered};
use crate::rig::over_the_bus;

fn desk_advised(target: Target, advice: PlaceAdvice) -> Desk {
    let (record, now) =
        (Record { target: Some(target.clone()), ..Record::default() }, Time::from_millis(1 << 40));
    let mut desk =
        Desk::new(record, Policy { mode: Mode::Auto, ..Policy::default() }, "controller", now);
    desk.advised_on_placement(PlaceVerdict { target, at: now, period: Seconds(10.0), advice });
    desk
}

fn floor(nodes: NodeSnapshot, checkpoint_age: f64, objection: Option<Wait>) -> Floor {
    let deployment = Deployment {
        run_id: "run".into(),
        submitted: Time::default(),
        steady: true,
        running: Sizes::new(),
        requested: Sizes::new(),
        restarts: true,
        replays: false,
        checkpoint: Some(Checkpoint {
            age: Seconds(checkpoint_age),
            took: Seconds::ZERO,
            bytes: 1,
        }),
        checkpointing: false,
        savepointing: false,
        rescales_on_checkpoint: true,
        checkpoints_failing: false,
    };
    Floor {
        nodes,
        occupants: vec![Occupant {
            name: "orders".into(),
            deployment: Some(deployment),
            objection,
        }],
    }
}

fn shifting(release: bool) -> Desk {
    let shift =
        Shift { release, nodes: vec!["tm-3".into()], slots: 4, jobs: Vec::new(), watts: None };
    let mut desk = desk_advised(Target::nodes("prod"), PlaceAdvice::Shift(shift));
    assert!(desk.shift_to_read().is_some());
    let claim = desk.claim_for_shift(&pool(1), &floor(scattered(), 50.0, None)).unwrap();
    assert_eq!(claim.slots, if release { 4 } else { 0 });
    desk.begin_shift(Ok(()));
    desk
}

fn wait(desk: &mut Desk, seconds: f64) {
    *desk = Desk::new(
        over_the_bus(&desk.record),
        Policy { mode: Mode::Auto, ..Policy::default() },
        "successor",
        desk.now + Seconds(seconds),
    );
}

#[test]
fn a_node_stops_only_after_a_new_checkpoint_and_comes_back_if_its_job_does_not_recover() {
    let (mut desk, nodes) = (shifting(true), vec!["tm-3".to_owned()]);
    assert_eq!(
        desk.drive_pool(&floor(scattered(), 50.0, None)),
        Some(PoolWrite::Checkpoint(vec!["run".into()]))
    );
    wait(&mut desk, 5.0);
    let stop = PoolWrite::Stop { nodes: nodes.clone(), restarting: vec!["orders".into()] };
    assert_eq!(desk.drive_pool(&floor(scattered(), 4.0, None)), Some(stop));
    let mut limping = floor(cluster(3, 4, 0.1), 9.0, None);
    limping.occupants[0].deployment.as_mut().unwrap().steady = false;
    let writes = [5.0, 301.0, 1.0, 1.0].map(|seconds| {
        wait(&mut desk, seconds);
        desk.drive_pool(&limping)
    });
    assert_eq!(writes, [None, None, Some(PoolWrite::Start(nodes)), None]);
    desk.drive_pool(&floor(scattered(), 9.0, None));
    assert_eq!(desk.record.last.unwrap().stage, Stage::RolledBack);
}

#[test]
fn a_release_is_called_off_if_a_job_objects_or_the_room_goes_while_the_checkpoint_is_taken() {
    for late_news in [
        floor(scattered(), 0.0, Some(Wait::Paused { until: None })),
        floor(cluster(4, 14, 0.5), 0.0, None),
    ] {
        let mut desk = shifting(true);
        assert_eq!([desk.drive_pool(&late_news), desk.drive_pool(&late_news)], [None, None]);
        assert!(matches!(desk.record.last.unwrap().reason, Some(Reason::CalledOff { .. })));
    }
}

#[test]
fn a_stop_that_was_lost_is_repeated_only_after_another_checkpoint() {
    let mut desk = shifting(true);
    let writes = [(0.0, 0.0), (30.0, 30.0), (35.0, 65.0), (2.0, 1.0)].map(|(seconds, age)| {
        wait(&mut desk, seconds);
        desk.drive_pool(&floor(scattered(), age, None))
    });
    use PoolWrite::{Checkpoint, Stop};
    assert!(
        matches!(writes, [Some(Stop { .. }), None, Some(Checkpoint(_)), Some(Stop { .. })]),
        "{writes:?}"
    );
}

#[test]
fn a_job_in_approve_mode_is_restarted_for_a_node_only_with_approval() {
    let shift = Shift {
        release: true,
        nodes: vec!["tm-3".into()],
        slots: 4,
        jobs: Vec::new(),
        watts: None,
    };
    let mut desk = desk_advised(Target::nodes("prod"), PlaceAdvice::Shift(shift));
    let floor = floor(scattered(), 0.0, Some(Wait::Approval));
    assert!(desk.claim_for_shift(&pool(1), &floor).is_none());
    desk.obey(Order::Approve { id: desk.record.open.clone().unwrap().id }, desk.now);
    assert!(desk.claim_for_shift(&pool(1), &floor).is_some());
}

#[test]
fn a_node_that_never_joins_is_stopped_again() {
    let (mut desk, three, nodes) =
        (shifting(false), floor(cluster(3, 4, 0.1), 0.0, None), vec!["tm-3".to_owned()]);
    let writes = [0.0, 1.0, 301.0, 1.0, 1.0].map(|seconds| {
        wait(&mut desk, seconds);
        desk.drive_pool(&three)
    });
    let stop = PoolWrite::Stop { nodes: nodes.clone(), restarting: Vec::new() };
    assert_eq!(writes, [Some(PoolWrite::Start(nodes)), None, None, Some(stop), None]);
    assert_eq!(desk.record.last.unwrap().stage, Stage::RolledBack);
}

/// A desk that is advised to rearrange the topology "words".
fn rearranging(from: Vec<Worker>, to: Vec<Worker>) -> Desk {
    let (before, after) = (Footprint::default(), Footprint::default());
    let plan = Rearrangement {
        run_id: "run".into(),
        from,
        to,
        before,
        after,
        moves: 1,
        overloaded: false,
        watts: Watts::ZERO,
    };
    desk_advised(Target::new("prod", "words"), PlaceAdvice::Rearrange(Box::new(plan)))
}

/// Each worker has one task, on the node that is given for it.
fn on(nodes: &[&str]) -> Vec<Worker> {
    (1..)
        .zip(nodes)
        .map(|(task, node)| Worker { node: node.to_string(), tasks: vec![task] })
        .collect()
}

fn assigned(workers: Vec<Worker>, rebalancing: bool) -> Assignment {
    let components = [(1, "tally".into()), (2, "count".into())].into();
    Assignment { workers, steady: !rebalancing, rebalancing, obstacles: Vec::new(), components }
}

/// The workers that the desk asks for, having seen the topology.
fn look(desk: &mut Desk, topology: &Assignment, throughput: f64) -> Option<Vec<Worker>> {
    let load = Load {
        window: Seconds(10.0),
        arrival: RecordsPerSec(1000.0),
        throughput: RecordsPerSec(throughput),
        backlog: Some(0),
        ..Load::default()
    };
    desk.diagnosed(Diagnosis {
        target: Target::new("prod", "words"),
        at: desk.now,
        period: Seconds(10.0),
        objective: Seconds(60.0),
        job: Job { obstacles: topology.obstacles.clone(), ..Job::default() },
        cause: Cause::Healthy,
        triggers: Vec::new(),
        load: Some(load),
        other_causes: Vec::new(),
    });
    let write = desk.topology_to_read().and_then(|_| desk.drive_topology(Some(topology)));
    wait(desk, 10.0);
    write
}

#[test]
fn a_rearrangement_is_asked_for_once_and_undone_if_the_topology_falls_behind() {
    let mut desk = rearranging(on(&["a"]), on(&["b"]));
    let mut step = |node: &str, rebalancing: bool, throughput: f64| {
        look(&mut desk, &assigned(on(&[node]), rebalancing), throughput)
    };
    let mut writes = vec![step("a", false, 1000.0), step("a", true, 0.0), step("a", true, 0.0)];
    writes.extend((0..5).map(|_| step("b", false, 500.0)));
    step("a", false, 1000.0);
    assert_eq!(Vec::from_iter(writes.into_iter().flatten()), [on(&["b"]), on(&["a"])]);
    assert_eq!(
        (desk.record.last.unwrap().stage, desk.record.restarts.len()),
        (Stage::RolledBack, 2)
    );
}

#[test]
fn a_rearrangement_that_nimbus_took_and_dropped_is_asked_for_again() {
    let mut desk = rearranging(on(&["a"]), on(&["b"]));
    let writes = [false, true, true, false]
        .map(|rebalancing| look(&mut desk, &assigned(on(&["a"]), rebalancing), 1000.0).is_some());
    assert_eq!(writes, [true, false, false, true]);
}

#[test]
fn a_bolts_state_stops_only_a_rearrangement_that_restarts_its_worker() {
    let obstacle = Obstacle::BoltState { bolt: "tally".into(), kept: StateKept::Unknown };
    let topology =
        Assignment { obstacles: vec![obstacle.clone()], ..assigned(on(&["a", "b"]), false) };
    let joined = vec![Worker { node: "a".into(), tasks: vec![1, 2] }];
    for to in [on(&["c", "b"]), joined] {
        let mut desk = rearranging(on(&["a", "b"]), to);
        assert_eq!(look(&mut desk, &topology, 1000.0), None);
        assert_eq!(desk.record.waiting, Some(Wait::Obstacle { obstacle: obstacle.clone() }));
    }
    let mut desk = rearranging(on(&["a", "b"]), on(&["a", "c"]));
    assert_eq!(look(&mut desk, &topology, 1000.0), Some(on(&["a", "c"])));
}
