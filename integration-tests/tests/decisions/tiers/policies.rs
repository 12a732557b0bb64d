//! Which replicas the tier-manager wants where.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

#[test]
fn a_replica_moves_only_when_its_traffic_outweighs_the_copy() {
    let mut bench = Bench::new("", broker(500.0, &[(HDD, 100.0), (HDD, 1.0), (HDD, 1.0)]));
    (bench.traffic(0).read, bench.traffic(1).read) = (BytesPerSec(MB), BytesPerSec(MB));
    bench.run(3600.0);
    assert_eq!(
        [0, 1, 2].map(|it| bench.reason(it)),
        [Grounds::NotWorthTheCopy, Grounds::Hot, Grounds::Cold]
    );
    assert_eq!(bench.on_ssd(), [1]);
}

#[test]
fn the_ssd_goes_to_the_most_traffic_for_each_byte_stored() {
    let mut bench =
        Bench::new("", broker(12.5, &[(SSD, 10.0), (HDD, 3.0), (HDD, 3.0), (HDD, 3.0)]));
    (0..4)
        .for_each(|at| bench.traffic(at).read = BytesPerSec(if at == 0 { 10.0 } else { 8.0 } * MB));
    bench.run(7200.0);
    assert_eq!((bench.moved(), bench.on_ssd()), (vec![0, 1, 2, 3], vec![1, 2, 3]));
}

#[test]
fn a_full_ssd_demotes_its_coldest_first_and_no_more_while_the_files_await_deletion() {
    let mut bench = Bench::new("", broker(10.0, &[(SSD, 3.0), (SSD, 3.0), (SSD, 3.0), (HDD, 0.1)]));
    [0, 2, 3].into_iter().for_each(|at| bench.traffic(at).read = BytesPerSec(50.0 * MB));
    bench.run_until(|it| it.moved().len() == 1);
    bench.broker.dirs[SSD].usable = Bytes::of(GB);
    bench.now = bench.now + TICK;
    bench.plan();
    assert_eq!(bench.review.as_ref().unwrap().verdict.proposal, None);
    bench.run(3600.0);
    assert_eq!(bench.moved(), [1, 3]);
}

#[test]
fn a_brief_change_of_leader_moves_nothing_and_a_lasting_one_does() {
    for settings in ["leader_follower = true", ""] {
        let mut bench = Bench::new(settings, broker(1.5, &[(SSD, 1.0), (HDD, 1.0)]));
        (bench.broker.replicas[1].leader, bench.broker.replicas[1].preferred) = (false, false);
        (bench.traffic(0).read, bench.traffic(1).read) = (BytesPerSec(MB), BytesPerSec(100.0 * MB));
        let swap_leaders =
            |bench: &mut Bench| bench.broker.replicas.iter_mut().for_each(|it| it.leader ^= true);
        for _ in 0..4 {
            bench.run(540.0);
            swap_leaders(&mut bench);
        }
        assert_eq!(bench.journal, [], "{settings}");
        swap_leaders(&mut bench);
        bench.run(1800.0);
        assert_eq!(bench.on_ssd(), [1], "{settings}");
    }
}

#[test]
fn pins_come_before_leaders_and_leaders_before_heat() {
    let settings = "leader_follower = true\npins = { 'orders:0' = 'ssd', 'orders:1' = 'hdd' }";
    let mut bench = Bench::new(
        settings,
        broker(2.6, &[(HDD, 1.0), (SSD, 1.0), (SSD, 1.0), (HDD, 1.0), (HDD, 1.0)]),
    );
    for follower in [0, 2] {
        (bench.broker.replicas[follower].leader, bench.broker.replicas[follower].preferred) =
            (false, false);
    }
    bench.traffic(1).read = BytesPerSec(90.0 * MB);
    (bench.traffic(2).written, bench.traffic(4).read) = (BytesPerSec(MB), BytesPerSec(0.1 * MB));
    bench.run(3600.0);
    assert_eq!(bench.on_ssd(), [0, 4]);
    use Grounds::{Follower, Leader, NoRoom, Pinned};
    assert_eq!(
        [0, 1, 2, 3, 4].map(|it| bench.reason(it)),
        [Pinned, Pinned, Follower, NoRoom, Leader]
    );
}

#[test]
fn with_heat_off_only_pins_move_anything() {
    let mut bench =
        Bench::new("heat = false\npins = { 'orders:0' = 'ssd' }", broker(10.0, &[(HDD, 1.0); 2]));
    bench.traffic(1).read = BytesPerSec(90.0 * MB);
    bench.run(3600.0);
    assert_eq!((bench.on_ssd(), bench.reason(1)), (vec![0], Grounds::NoPolicy));
}

#[test]
fn heat_outlasts_a_restart_and_a_directory_that_was_offline() {
    let mut bench = Bench::new("", broker(10.0, &[(SSD, 1.0), (HDD, 1.0)]));
    bench.traffic(0).read = BytesPerSec(5.0 * MB);
    bench.run(600.0);
    let whole = bench.broker.clone();
    bench.broker.replicas.remove(0);
    bench.broker.blockers.push(BrokerBlocker::Offline { path: "/ssd".into() });
    bench.tick();
    (bench.broker, bench.learned) = (whole, over_the_bus(&bench.learned));
    bench.broker.replicas[0].traffic = None;
    bench.tick();
    assert_eq!(bench.review.unwrap().replicas[0].heat.unwrap().to_string(), "5.0 MB/s");
}

proptest! {
    #![proptest_config(crate::properties::seeded(60))]

    #[test]
    fn under_steady_traffic_every_ssd_keeps_its_headroom_and_no_replica_returns(
        replicas in vec((0..4usize, 0.0..0.4, 0.0..5.0), 1..25),
        ssd in 0.3..3.0,
    ) {
        let mut broker = broker(ssd, &Vec::from_iter(replicas.iter().map(|it| (it.0, it.1))));
        let more = broker.dirs.iter().map(|dir| LogDir { path: format!("{}2", dir.path), ..dir.clone() });
        broker.dirs.extend(Vec::from_iter(more));
        tally(&mut broker);
        let mut bench = Bench::new("", broker);
        replicas.iter().enumerate().for_each(|(at, it)| bench.traffic(at).read = BytesPerSec(it.2 * MB));
        bench.run(2400.0);
        prop_assert!(bench.broker.dirs.iter().all(|dir| dir.room(0.15) >= 0.0), "{:?}", bench.broker.dirs);
        let moved = bench.moved();
        prop_assert!(moved.iter().all(|it| moved.iter().filter(|other| it == *other).count() <= 2), "{moved:?}");
        prop_assert!(bench.journal.iter().all(|it| !matches!(it, Event::Change(change) if change.stage == Stage::RolledBack)));
    }
}
