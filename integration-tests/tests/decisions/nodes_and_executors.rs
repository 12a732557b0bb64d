//! How the controller starts and releases nodes, and rearranges a topology.

use crate::scripted::Scripted;
use config::{Mode, Policy};
use proto_schemas::*;
use reconfig_controller::{ObservedPool, ObservedTenant, ObservedTopology, PoolWrite, Reconciler};

use crate::energy::cluster;
use crate::pool::{pool, scattered};
use crate::rig::over_the_bus;

fn advised(target: Target, advice: PlaceAdvice) -> Reconciler {
    let (record, now) =
        (Record { target: Some(target.clone()), ..Record::default() }, Time::from_millis(1 << 40));
    let mut reconciler = Reconciler::new(
        record,
        Policy { mode: Mode::Auto, ..Policy::default() },
        "controller",
        now,
    );
    reconciler.receive(PlaceVerdict { target, at: now, period: Seconds(10.0), advice });
    reconciler
}

fn observed(nodes: NodeSnapshot, checkpoint_age: f64, blocked: Option<Blocked>) -> ObservedPool {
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
    let tenant = ObservedTenant { name: "orders".into(), deployment: Some(deployment), blocked };
    ObservedPool { settings: pool(1), nodes, tenants: vec![tenant] }
}

fn scaling(release: bool) -> Reconciler {
    let scale =
        ScaleNodes { release, nodes: vec!["tm-3".into()], slots: 4, jobs: Vec::new(), watts: None };
    advised(Target::nodes("prod"), PlaceAdvice::ScaleNodes(scale))
}

fn step(reconciler: &mut Reconciler, pool: ObservedPool) -> Option<PoolWrite> {
    Scripted { pool: Some(pool), ..Scripted::default() }.after(reconciler).to_pool
}

/// A release that has claimed its node's slots, and asked for a checkpoint.
fn releasing() -> Reconciler {
    let (mut reconciler, pool) = (scaling(true), Some(observed(scattered(), 50.0, None)));
    let world = Scripted { pool, ..Scripted::default() }.after(&mut reconciler);
    assert_eq!(world.claim.unwrap().slots, 4);
    assert_eq!(world.to_pool, Some(PoolWrite::Checkpoint(vec!["run".into()])));
    reconciler
}

fn wait(reconciler: &mut Reconciler, seconds: f64) {
    *reconciler = Reconciler::new(
        over_the_bus(&reconciler.state.record),
        Policy { mode: Mode::Auto, ..Policy::default() },
        "successor",
        reconciler.state.now + Seconds(seconds),
    );
}

#[test]
fn a_node_stops_only_after_a_new_checkpoint_and_comes_back_if_its_job_does_not_recover() {
    let (mut reconciler, nodes) = (releasing(), vec!["tm-3".to_owned()]);
    wait(&mut reconciler, 5.0);
    let stop = PoolWrite::Stop { nodes: nodes.clone(), restarting: vec!["orders".into()] };
    assert_eq!(step(&mut reconciler, observed(scattered(), 4.0, None)), Some(stop));
    let limping = || {
        let mut pool = observed(cluster(3, 4, 0.1), 9.0, None);
        pool.tenants[0].deployment.as_mut().unwrap().steady = false;
        pool
    };
    let writes = [5.0, 301.0, 1.0, 1.0].map(|seconds| {
        wait(&mut reconciler, seconds);
        step(&mut reconciler, limping())
    });
    assert_eq!(writes, [None, None, Some(PoolWrite::Start(nodes)), None]);
    step(&mut reconciler, observed(scattered(), 9.0, None));
    assert_eq!(reconciler.state.record.last.unwrap().stage, Stage::RolledBack);
}

#[test]
fn a_release_is_called_off_if_a_job_objects_or_the_room_goes_while_the_checkpoint_is_taken() {
    let paused = || observed(scattered(), 0.0, Some(Blocked::Paused { until: None }));
    for late_news in [paused, || observed(cluster(4, 14, 0.5), 0.0, None)] {
        let mut reconciler = releasing();
        assert_eq!(
            [step(&mut reconciler, late_news()), step(&mut reconciler, late_news())],
            [None, None]
        );
        assert!(matches!(
            reconciler.state.record.last.unwrap().reason,
            Some(Reason::CalledOff { .. })
        ));
    }
}

#[test]
fn a_stop_that_was_lost_is_repeated_only_after_another_checkpoint() {
    let mut reconciler = releasing();
    let writes = [(0.0, 0.0), (30.0, 30.0), (35.0, 65.0), (2.0, 1.0)].map(|(seconds, age)| {
        wait(&mut reconciler, seconds);
        step(&mut reconciler, observed(scattered(), age, None))
    });
    use PoolWrite::{Checkpoint, Stop};
    assert!(
        matches!(writes, [Some(Stop { .. }), None, Some(Checkpoint(_)), Some(Stop { .. })]),
        "{writes:?}"
    );
}

#[test]
fn a_job_in_approve_mode_is_restarted_for_a_node_only_with_approval() {
    let (mut reconciler, pool) =
        (scaling(true), || observed(scattered(), 0.0, Some(Blocked::Approval)));
    assert_eq!(step(&mut reconciler, pool()), None);
    reconciler.obey(
        Order::Approve { id: reconciler.state.record.open.clone().unwrap().id },
        reconciler.state.now,
    );
    assert!(matches!(step(&mut reconciler, pool()), Some(PoolWrite::Stop { .. })));
}

#[test]
fn a_node_that_never_joins_is_stopped_again() {
    let (mut reconciler, three, nodes) =
        (scaling(false), || observed(cluster(3, 4, 0.1), 0.0, None), vec!["tm-3".to_owned()]);
    let writes = [1.0, 301.0, 1.0, 1.0, 1.0].map(|seconds| {
        let write = step(&mut reconciler, three());
        wait(&mut reconciler, seconds);
        write
    });
    let stop = PoolWrite::Stop { nodes: nodes.clone(), restarting: Vec::new() };
    assert_eq!(writes, [Some(PoolWrite::Start(nodes)), None, None, Some(stop), None]);
    assert_eq!(reconciler.state.record.last.unwrap().stage, Stage::RolledBack);
}

/// A reconciler that is advised to rearrange the topology "words".
fn placing(from: Vec<Worker>, to: Vec<Worker>) -> Reconciler {
    let (before, after) = (Footprint::default(), Footprint::default());
    let plan = PlaceExecutors {
        run_id: "run".into(),
        from,
        to,
        before,
        after,
        moves: 1,
        overloaded: false,
        watts: Watts::ZERO,
    };
    advised(Target::new("prod", "words"), PlaceAdvice::PlaceExecutors(plan))
}

/// Each worker has one task, on the node that is given for it.
fn on(nodes: &[&str]) -> Vec<Worker> {
    (1..)
        .zip(nodes)
        .map(|(task, node)| Worker { node: node.to_string(), tasks: vec![task] })
        .collect()
}

fn assigned(workers: Vec<Worker>, rebalancing: bool) -> ObservedTopology {
    let components = [(1, "tally".into()), (2, "count".into())].into();
    ObservedTopology {
        workers,
        steady: !rebalancing,
        rebalancing,
        blockers: Vec::new(),
        components,
    }
}

/// The workers that the reconciler asks for, having seen the topology.
fn look(
    reconciler: &mut Reconciler,
    topology: &ObservedTopology,
    throughput: f64,
) -> Option<Vec<Worker>> {
    let load = Load {
        window: Seconds(10.0),
        arrival: RecordsPerSec(1000.0),
        throughput: RecordsPerSec(throughput),
        backlog: Some(0),
        ..Load::default()
    };
    reconciler.receive(Diagnosis {
        target: Target::new("prod", "words"),
        at: reconciler.state.now,
        period: Seconds(10.0),
        objective: Seconds(60.0),
        job: Job { blockers: topology.blockers.clone(), ..Job::default() },
        cause: Cause::Healthy,
        triggers: Vec::new(),
        load: Some(load),
        other_causes: Vec::new(),
    });
    let write = Scripted { topology: Some(topology.clone()), ..Scripted::default() }
        .after(reconciler)
        .to_topology;
    wait(reconciler, 10.0);
    write
}

#[test]
fn a_rearrangement_is_asked_for_once_and_undone_if_the_topology_falls_behind() {
    let mut reconciler = placing(on(&["a"]), on(&["b"]));
    let mut step = |node: &str, rebalancing: bool, throughput: f64| {
        look(&mut reconciler, &assigned(on(&[node]), rebalancing), throughput)
    };
    let mut writes = vec![step("a", false, 1000.0), step("a", true, 0.0), step("a", true, 0.0)];
    writes.extend((0..5).map(|_| step("b", false, 500.0)));
    step("a", false, 1000.0);
    assert_eq!(Vec::from_iter(writes.into_iter().flatten()), [on(&["b"]), on(&["a"])]);
    assert_eq!(
        (reconciler.state.record.last.unwrap().stage, reconciler.state.record.restarts.len()),
        (Stage::RolledBack, 2)
    );
}

#[test]
fn a_rearrangement_that_nimbus_took_and_dropped_is_asked_for_again() {
    let mut reconciler = placing(on(&["a"]), on(&["b"]));
    let writes = [false, true, true, false].map(|rebalancing| {
        look(&mut reconciler, &assigned(on(&["a"]), rebalancing), 1000.0).is_some()
    });
    assert_eq!(writes, [true, false, false, true]);
}

#[test]
fn a_bolts_state_stops_only_a_rearrangement_that_restarts_its_worker() {
    let blocker = JobBlocker::BoltState { bolt: "tally".into(), kept: StateKept::Unknown };
    let topology =
        ObservedTopology { blockers: vec![blocker.clone()], ..assigned(on(&["a", "b"]), false) };
    let joined = vec![Worker { node: "a".into(), tasks: vec![1, 2] }];
    for to in [on(&["c", "b"]), joined] {
        let mut reconciler = placing(on(&["a", "b"]), to);
        assert_eq!(look(&mut reconciler, &topology, 1000.0), None);
        assert_eq!(
            reconciler.state.record.waiting,
            Some(Blocked::Job { blocker: blocker.clone() })
        );
    }
    let mut reconciler = placing(on(&["a", "b"]), on(&["a", "c"]));
    assert_eq!(look(&mut reconciler, &topology, 1000.0), Some(on(&["a", "c"])));
}
