//! Loads on which autoscalers are known to swing.

use proto_schemas::Routing::{Keyed, Spread};
use proto_schemas::*;

use crate::model::{ModelJob, step};
use crate::rig::Rig;

const HOUR: u32 = 3600;

fn simple(parallelism: u32, arrival: f64) -> Rig {
    Rig::new(ModelJob::simple(step("work", parallelism, 1000.0), Spread, arrival), "")
}

fn slots(rig: &mut Rig) -> Vec<u32> {
    rig.model().rescales.iter().map(|sizes| *sizes.iter().max().unwrap()).collect()
}

#[test]
fn a_steady_source_without_a_backlog_metric_settles_within_two_rescales() {
    for arrival in [3600.0, 4200.0, 4800.0] {
        let mut rig = simple(2, arrival);
        rig.model().reports_backlog = false;
        rig.run(3 * HOUR);
        let sizes = slots(&mut rig);
        assert!(sizes.len() <= 2 && rig.model().slots() <= 7, "{arrival}: {sizes:?}");
        assert_eq!(rig.model().backlog, 0.0);
    }
}

#[test]
fn a_jvm_that_is_slow_for_its_first_minute_causes_no_second_rescale_and_no_undo() {
    for (from, arrival) in [(4, 8000.0), (20, 4000.0)] {
        let mut rig = simple(from, f64::from(from) * 840.0);
        rig.model().cold_for = 60;
        rig.run(600);
        rig.model().arrival = arrival;
        rig.run(HOUR);
        assert_eq!(slots(&mut rig).len(), 1, "{:?}", slots(&mut rig));
        assert_eq!(rig.job().changes().last().unwrap().stage, Stage::Done);
    }
}

#[test]
fn the_consumer_of_a_window_that_fires_once_a_minute_is_sized_over_whole_cycles() {
    let steps = vec![
        step("source", 1, 1e6),
        step("window", 2, 1000.0).after(0, Keyed, 1.0),
        step("consumer", 6, 1000.0).after(1, Spread, 0.0),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 1000.0), "");
    for _ in 0..120 {
        for (selectivity, seconds) in [(6.0, 20), (0.0, 40)] {
            rig.model().steps[2].input = Some((1, Spread, selectivity));
            rig.run(seconds);
        }
    }
    let sizes = slots(&mut rig);
    assert!(sizes.len() <= 1 && rig.model().slots() >= 3, "{sizes:?}");
    assert!(rig.model().peak_lag < 60.0);
}

#[test]
fn a_minutes_records_that_arrive_at_once_and_drain_in_time_need_no_rescale() {
    let mut rig = simple(8, 0.0);
    for _ in 0..180 {
        for (arrival, seconds) in [(380_000.0, 1), (0.0, 59)] {
            rig.model().arrival = arrival;
            rig.run(seconds);
        }
    }
    assert_eq!(slots(&mut rig), [0; 0]);
}

#[test]
fn a_job_six_hours_behind_grows_says_when_it_will_have_caught_up_and_shrinks_afterwards() {
    let mut rig = simple(2, 50.0);
    rig.model().backlog = 6.0 * 3600.0 * 2000.0;
    let change = rig.run_until(Stage::Applying);
    let promised = change.origin.rationale().unwrap().prediction.drains_in.unwrap();
    assert!(promised < Seconds(3600.0), "{promised}");
    rig.run(promised.0 as u32 + 60);
    assert_eq!(rig.model().backlog, 0.0);
    rig.run(HOUR);
    assert!(matches!(slots(&mut rig)[..], [_, 1]), "{:?}", slots(&mut rig));
}
