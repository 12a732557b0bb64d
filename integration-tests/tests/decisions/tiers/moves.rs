//! How the controller makes moves.

use super::*;
use wording::Wording;

const ALL_PINNED: &str = "pins = { orders = 'ssd' }";

fn pinned(count: usize) -> Bench {
    Bench::new(ALL_PINNED, broker(100.0, &vec![(HDD, 1.0); count]))
}

fn half_way(bench: &mut Bench, finished: usize) {
    bench.run_until(|it| {
        it.moved().len() == finished && it.broker.copies.iter().any(|copy| copy.size.0 > 0)
    });
}

#[test]
fn ten_moves_are_throttled_first_and_the_earlier_value_comes_back_after_a_crash_too() {
    for crashing in [false, true] {
        let mut bench = Bench { crashing, ..pinned(10) };
        bench.broker.throttle.own = Some(90_000_000);
        bench.run_until(|it| it.last_is(Stage::Done));
        assert_eq!(bench.moved(), Vec::from_iter(0..10));
        let [first, between @ .., last] = &bench.writes[..] else { panic!() };
        assert_eq!(
            [first, last],
            [&Write::Throttle(Some(20_000_000)), &Write::Throttle(Some(90_000_000))]
        );
        assert_eq!(between.len(), 10);
    }
}

#[test]
fn clean_up_ends_and_leaves_a_cluster_wide_throttle_alone() {
    for (inherited, writes) in [(50_000_000, 3), (5_000_000, 1)] {
        let mut bench = pinned(1);
        bench.broker.throttle.inherited = Some(inherited);
        bench.run_until(|it| it.last_is(Stage::Done));
        assert_eq!(bench.broker.throttle, Throttle { own: None, inherited: Some(inherited) });
        assert_eq!(bench.writes.len(), writes, "a stricter limit needs no other");
    }
}

#[test]
fn a_copy_that_stops_advancing_times_out_and_is_named_and_finished_moves_are_not_repeated() {
    let mut bench = pinned(3);
    half_way(&mut bench, 1);
    bench.stuck = true;
    bench.run_until(|it| it.last_is(Stage::RolledBack));
    let said = bench.reconciler.state.record.last.as_ref().unwrap().text();
    assert!(
        said.contains("1 of 3 finished. The copy of orders-1 came no closer for 5 min"),
        "{said}"
    );
    assert_eq!((bench.broker.copies.len(), bench.broker.throttle.own), (0, None));

    bench.stuck = false;
    bench.run_until(|it| it.last_is(Stage::Done));
    assert_eq!(bench.moved(), [0, 1, 2]);
}

#[test]
fn a_replica_that_would_outgrow_the_free_space_during_its_copy_is_refused() {
    let settings = format!("{ALL_PINNED}\nheadroom = 0");
    let mut bench = Bench::new(&settings, broker(150.0, &[(HDD, 100.0)])).in_mode(Mode::Approve);
    bench.tick();
    assert!(bench.order(Order::Approve { id: bench.open_id() }).accepted);
    bench.traffic(0).written = BytesPerSec(10.0 * MB);
    let action = bench.reconciler.state.record.open.clone().unwrap().action;
    let Action::MoveReplicas(mut moves) = action else { panic!("{action:?}") };
    let mut approved = moves.moves.remove(0);
    approved.written = bench.traffic(0).written;
    assert_eq!(
        reconfig_controller::before_copying(&bench.settings, &bench.broker, &approved),
        Err(MoveBlocker::NoRoom {
            path: "/ssd".into(),
            needed: Bytes::of(200.0 * GB),
            room: Bytes::of(150.0 * GB)
        })
    );
    bench.run(600.0);
    assert_eq!((bench.reason(0), &bench.writes[..]), (Grounds::NoRoom, &[][..]));

    bench.traffic(0).written = BytesPerSec(20.0 * MB);
    bench.tick();
    assert_eq!(bench.reason(0), Grounds::OutrunsTheCopy);
}

#[test]
fn a_copy_is_cancelled_when_it_becomes_unsafe() {
    type Fault = fn(&mut Broker);
    let faults: [(Fault, &str); 4] = [
        (|broker| broker.replicas[0].replicated = false, "under-replicated"),
        (
            |broker| broker.blockers.push(BrokerBlocker::Offline { path: "/other".into() }),
            "offline",
        ),
        (|broker| broker.dirs[SSD].capacity = Bytes::of(0.5 * GB), "has room for"),
        (
            |broker| broker.replicas[0].traffic.as_mut().unwrap().written.0 = 50.0 * MB,
            "would never catch up",
        ),
    ];
    for (fault, expected) in faults {
        let mut bench = pinned(1);
        half_way(&mut bench, 0);
        fault(&mut bench.broker);
        bench.run(3600.0);
        let said = bench.reconciler.state.record.last.as_ref().unwrap().text();
        assert!(said.contains("orders-0 was cancelled") && said.contains(expected), "{said}");
        assert_eq!(
            (bench.on_ssd(), bench.writes.len(), bench.broker.throttle.own),
            (vec![], 4, None)
        );
    }
}

#[test]
fn nothing_begins_while_someone_else_is_copying() {
    let mut bench = pinned(2).in_mode(Mode::Approve);
    bench.tick();
    bench.order(Order::Approve { id: bench.open_id() });
    bench.broker.copies.push(FutureReplica { partition: partition(1), dir: SSD, size: Bytes(0) });
    bench.control();
    let blocker = MoveBlocker::OtherCopy { partition: partition(1) };
    assert_eq!(
        bench.reconciler.state.record.waiting,
        Some(Blocked::Move { partition: partition(0), blocker })
    );
    assert_eq!(bench.writes, []);
}

#[test]
fn advice_keeps_its_id_while_heat_wavers_and_nothing_is_written() {
    let mut bench = Bench::new("", broker(100.0, &[(HDD, 0.1); 30])).in_mode(Mode::Advise);
    for round in 0..100 {
        (0..30).for_each(|at| {
            bench.traffic(at).read = BytesPerSec((10 + (at + round) % 7) as f64 * MB)
        });
        bench.tick();
    }
    assert_eq!((bench.journal.len(), bench.writes.len()), (1, 0));
    assert!(!bench.order(Order::Approve { id: bench.open_id() }).accepted);
}

#[test]
fn a_pause_lets_the_copy_in_flight_finish_and_no_other_begin() {
    let mut bench = pinned(3);
    half_way(&mut bench, 0);
    bench.order(Order::Pause { span: None });
    bench.run(3600.0);
    assert_eq!((bench.on_ssd(), bench.broker.throttle.own), (vec![0], None));
    bench.order(Order::Resume);
    bench.run(3600.0);
    assert_eq!(bench.moved(), [0, 1, 2]);
}

#[test]
fn revert_cancels_the_copy_and_a_second_revert_undoes_the_finished_moves() {
    let mut bench = pinned(3);
    half_way(&mut bench, 2);
    let id = bench.open_id();
    assert!(bench.order(Order::Revert { id: id.clone() }).accepted);
    bench.run(600.0);
    assert_eq!(bench.on_ssd(), [0, 1]);
    assert!(bench.order(Order::Revert { id }).accepted);
    bench.run(3600.0);
    assert_eq!((bench.moved(), bench.on_ssd()), (vec![0, 1, 1, 0], vec![]));
}

#[test]
fn a_throttle_that_someone_else_raises_stays_and_tidegate_stands_back() {
    let mut bench = pinned(3);
    half_way(&mut bench, 0);
    bench.broker.throttle.own = Some(500_000_000);
    bench.run(1200.0);
    assert_eq!((bench.moved(), bench.broker.throttle.own), (vec![0], Some(500_000_000)));
    assert!(matches!(bench.reconciler.state.record.waiting, Some(Blocked::StandingBack { .. })));
}
