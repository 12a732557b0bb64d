//! Situations that similar tools get wrong.

use proto_schemas::Routing::{Keyed, Spread};
use proto_schemas::*;
use wording::Wording;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;

const MINUTE: u32 = 60;

#[test]
fn incomplete_counters_are_held_on_and_kept_out_of_all_learning() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 10, 1000.0), Spread, 8000.0), "");
    rig.run(5 * MINUTE);
    let knowledge = |rig: &mut Rig| {
        let learned = serde_json::to_value(&rig.job().services.learned).unwrap();
        ["operators", "samples", "restarts"].map(|field| learned.get(field).cloned().unwrap())
    };
    let before = knowledge(&mut rig);
    let gap = Gap::Incomplete { operator: "work".into() };
    rig.model().gap = Some(gap.clone());
    rig.run(3 * rig.period);
    assert_eq!(rig.job().hold(), &NoChange::NoMetrics { gap });
    assert_eq!(knowledge(&mut rig), before);

    rig.model().gap = None;
    rig.run(rig.period);
    let work = rig.job().diagnosis.clone().unwrap().load.unwrap().operators[1].clone();
    assert!(
        (work.busy.unwrap().0 - 0.8).abs() < 0.01
            && (work.service_time.unwrap().rate().unwrap().0 - 1000.0).abs() < 5.0
    );
    rig.run(30 * MINUTE);
    assert!(rig.job().journal.is_empty());
}

#[test]
fn a_first_window_whose_counters_were_read_apart_does_not_inflate_later_demand() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 10, 1000.0), Spread, 2000.0), "");
    let demand = |rig: &mut Rig| {
        Some(rig.job().diagnosis.as_ref()?.load.as_ref()?.operators[1].demand.0.round())
    };
    rig.model().steps[1].input = Some((0, Spread, 4.0));
    while demand(&mut rig).is_none() {
        rig.run(1);
    }
    assert_eq!(demand(&mut rig), Some(8000.0));
    rig.model().steps[1].input = Some((0, Spread, 1.0));
    rig.run(rig.period);
    assert_eq!(demand(&mut rig), Some(2000.0));
}

#[test]
fn a_busy_consumer_behind_a_silent_window_is_not_shrunk() {
    let steps = vec![
        step("source", 1, 1e6),
        step("window", 8, 1000.0).after(0, Keyed, 1.0),
        step("consumer", 8, 1000.0).after(1, Keyed, 8.0),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 800.0), "");
    rig.run(2 * MINUTE);
    rig.model().steps[2] = Step { timers: 1.0, ..step("consumer", 8, 1000.0).after(1, Keyed, 0.0) };
    rig.run(30 * MINUTE);
    assert_eq!(rig.model().rescales, Vec::<Vec<u32>>::new());

    rig.model().steps[2].timers = 0.0;
    rig.run(30 * MINUTE);
    assert_eq!(rig.model().slots(), 1, "once it is idle too, the job shrinks");
}

#[test]
fn an_idle_side_output_stays_at_its_minimum() {
    let steps = vec![
        step("source", 1, 1e6),
        step("work", 4, 10_000.0).after(0, Spread, 1.0),
        step("side", 1, 100.0).after(1, Spread, 1.0 / 6e6),
        step("main", 1, 1e6).after(1, Spread, 1.0),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 100_000.0), "");
    rig.run(30 * MINUTE);
    assert!(rig.model().capacity() > 100_000.0);
    assert!(rig.model().rescales.iter().all(|sizes| sizes[2] == 1));
}

#[test]
fn an_operator_that_has_seen_no_records_does_not_stop_another_being_scaled() {
    let steps = vec![
        step("source", 1, 1e6),
        step("work", 2, 1000.0).after(0, Spread, 1.0),
        step("unused", 2, 1000.0).after(1, Keyed, 0.0),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 5000.0), "");
    rig.run(3 * MINUTE);
    assert!(matches!(rig.model().rescales[..], [ref sizes] if sizes[1] >= 6 && sizes[2] == 2));
}

#[test]
fn nothing_shrinks_until_twenty_minutes_of_backlog_have_drained() {
    let steps = vec![
        step("source", 1, 1e6),
        step("work", 4, 1000.0).after(0, Spread, 1.0),
        step("light", 40, 1000.0).after(1, Spread, 1.0),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 1500.0), "");
    rig.model().backlog = 1500.0 * 1200.0;
    rig.run(MINUTE);
    assert!(matches!(rig.job().cause(), Cause::CatchingUp { drains_in: Some(_) }));
    while rig.model().backlog > 0.0 {
        assert_eq!(rig.model().steps[2].parallelism, 40);
        rig.run(1);
    }
    rig.run(10 * MINUTE);
    assert_eq!(rig.model().slots(), 2);
}

#[test]
fn with_no_backlog_16_000_a_second_at_5_000_an_instance_keep_four_instances() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 12, 5000.0), Spread, 16_000.0), "");
    rig.run(60 * MINUTE);
    assert_eq!(rig.model().rescales, [[1, 4]]);
}

fn behind_a_ceiling(parallelism: u32) -> Rig {
    let work = Step { ceiling: 5000.0, ..step("work", parallelism, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 8000.0), "");
    rig.run(9 * MINUTE);
    rig
}

#[test]
fn an_outside_bottleneck_is_named_and_the_useless_step_undone() {
    for start in [2, 4, 5] {
        let mut rig = behind_a_ceiling(start);
        assert!((5..=6).contains(&rig.model().slots()), "from {start}: {:?}", rig.model().rescales);
        assert!(matches!(
            rig.job().first_in(Stage::RolledBack).reason,
            Some(Reason::BoughtNothing { .. })
        ));
        assert!(
            matches!(rig.job().cause(), Cause::OutsideBottleneck { operator, ceiling } if operator == "work" && (ceiling.0 - 5000.0).abs() < 1.0)
        );
        assert!(matches!(
            rig.job().hold(),
            NoChange::Limited { limit: Limit::OutsideBottleneck { .. } }
        ));
    }
}

#[test]
fn when_the_bottleneck_lifts_it_tries_again_and_catches_up() {
    let mut rig = behind_a_ceiling(2);
    rig.run(30 * MINUTE);
    rig.model().steps[1].ceiling = f64::INFINITY;
    rig.run(90 * MINUTE);
    assert_eq!((rig.model().backlog, rig.model().slots()), (0.0, 10), "{:?}", rig.model().rescales);
}

#[test]
fn a_load_that_steps_up_16_times_takes_at_most_two_rescales() {
    for moment in 0..10 {
        let mut rig = Rig::new(ModelJob::simple(step("work", 2, 1000.0), Keyed, 1500.0), "");
        rig.run(5 * MINUTE + moment);
        rig.model().arrival *= 16.0;
        rig.run(120 * MINUTE);
        let model = rig.model();
        assert!(
            (1..=2).contains(&model.rescales.len()) && model.backlog == 0.0,
            "{:?}",
            model.rescales
        );
    }
}

#[test]
fn of_two_jobs_that_need_the_last_four_slots_one_gets_them_and_the_other_is_told_why_not() {
    let overloaded = || ModelJob::simple(step("work", 1, 1000.0), Spread, 3600.0);
    let mut rig = Rig::new(overloaded(), "");
    rig.add(overloaded(), "");
    rig.slots = 6;
    rig.run_until(Stage::Applying);
    assert_eq!(
        rig.jobs[1].waiting(),
        &Blocked::NoSlots { needed: 4, offered: 0, reserved_by: vec!["job-0".into()] }
    );
    rig.run(2 * MINUTE);
    assert_eq!([rig.jobs[0].model.slots(), rig.jobs[1].model.slots()], [5, 1]);
    assert!(
        matches!(rig.jobs[1].waiting(), Blocked::NoSlots { offered: 0, .. })
            && rig.jobs[1].writes.is_empty()
    );
}

#[test]
fn a_job_scaled_from_4_to_40_and_redeployed_at_4_is_back_at_40_in_one_step() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 4, 1000.0), Spread, 33_800.0), "");
    rig.run(60 * MINUTE);
    assert_eq!(rig.model().slots(), 40);
    rig.model().rescales.clear();
    rig.model().redeploy(&[1, 4]);
    rig.run(15);
    assert_eq!(rig.model().rescales, [[1, 40]]);
    rig.run(60 * MINUTE);
    assert_eq!(rig.model().rescales.len(), 1);
    assert!(rig.job().record().standing_back_until.is_none());
}

#[test]
fn with_128_key_groups_a_raw_need_of_100_goes_to_128_and_blames_no_hot_key() {
    for start in [64, 100] {
        let mut rig = Rig::new(ModelJob::simple(step("work", start, 1000.0), Keyed, 99_500.0), "");
        rig.run(10);
        match (start, rig.job().cause()) {
            (64, Cause::ShortOfCapacity { .. }) | (100, Cause::UnevenKeyGroups { .. }) => {}
            (_, cause) => panic!("at {start}: {}", cause.text()),
        }
        rig.run(60 * MINUTE);
        assert_eq!(rig.model().rescales, [[1, 128]]);
    }
}

#[test]
fn a_key_with_half_the_records_is_named_and_the_job_stops_growing() {
    let work = Step { hot_share: 0.5, ..step("work", 2, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Keyed, 4000.0), "");
    rig.run(60 * MINUTE);
    assert!(
        matches!(rig.job().cause(), Cause::HotKey { instance: 0, share, .. } if (share.0 - 0.5).abs() < 0.01)
    );
    assert!(matches!(rig.job().hold(), NoChange::Limited { limit: Limit::HotKey { .. } }));
    assert!(rig.job().diagnosis.as_ref().unwrap().triggers.contains(&Planner::Partitioner));
    assert!(
        rig.model().rescales.len() <= 1 && rig.model().slots() <= 6,
        "{:?}",
        rig.model().rescales
    );
}
