//! The default scaling policy, beyond the well-known cases.

use proto_schemas::Routing::{Forward, Keyed, Spread};
use proto_schemas::*;

use crate::model::{ModelJob, step};
use crate::rig::Rig;

fn steady(settings: &str) -> Rig {
    let mut rig = Rig::new(ModelJob::simple(step("work", 4, 1000.0), Spread, 3200.0), settings);
    rig.run(300);
    rig
}

fn pipeline(settings: &str) -> Rig {
    let steps = vec![
        step("source", 1, 1e6),
        step("parse", 1, 1000.0).after(0, Spread, 1.0),
        step("count", 1, 2000.0).after(1, Keyed, 1.0),
        step("sink", 1, 1e6).after(2, Forward, 1.0),
    ];
    Rig::new(ModelJob::new(steps, 6000.0), settings)
}

#[test]
fn a_burst_that_drains_within_the_objective_needs_no_restart() {
    let mut rig = steady("");
    rig.model().arrival = 7000.0;
    rig.run(30);
    assert!(matches!(rig.job().hold(), NoChange::MayBeABurst { .. }));
    rig.model().arrival = 3200.0;
    rig.run(600);
    assert!(
        rig.job().journal.is_empty() && rig.model().backlog == 0.0 && rig.model().peak_lag < 60.0
    );
}

#[test]
fn a_restart_that_has_never_been_measured_is_left_a_third_of_the_objective() {
    let mut rig = steady("");
    rig.model().arrival = 6000.0;
    rig.run_until(Stage::Applying);
    let committed = rig.model().backlog / rig.model().capacity();
    assert!(committed <= 60.0 - 20.0, "{committed}");
}

#[test]
fn the_longer_a_rescale_waits_for_checkpoints_the_sooner_it_is_decided() {
    let seconds_to_act = |(took, flink_1)| {
        let mut rig = steady("");
        let (began, model) = (rig.now, rig.model());
        (model.arrival, model.checkpoint_took, model.flink_1) = (7000.0, Seconds(took), flink_1);
        (rig.run_until(Stage::Applying).since - began).0
    };
    let [quick, one, two] = [(0.1, false), (13.0, true), (13.0, false)].map(seconds_to_act);
    assert!(two < one && one < quick, "{quick} {one} {two}");
}

#[test]
fn a_large_step_is_decided_sooner_than_a_small_drift() {
    let seconds_to_act = |arrival| {
        let mut rig = steady("");
        let began = rig.now;
        rig.model().arrival = arrival;
        (rig.run_until(Stage::Applying).since - began).0
    };
    let [large, small, tight] = [40_000.0, 4200.0, 3900.0].map(seconds_to_act);
    assert!(large <= 20.0 && small >= 60.0 && tight >= 60.0, "{large} {small} {tight}");
}

#[test]
fn a_step_is_sized_right_in_one_restart_wherever_it_falls_in_a_window_and_mostly_from_that_window()
{
    let mut from_the_first_window = 0;
    for moment in 0..10 {
        let mut rig = Rig::new(
            ModelJob::simple(step("work", 4, 1000.0), Spread, 1000.0),
            "operators = { work = { min_parallelism = 4 } }",
        );
        rig.run(300 + moment);
        rig.model().arrival = 30_000.0;
        rig.run(10 - moment);
        from_the_first_window += rig.job().writes.len().min(1);
        rig.run(60);
        // A size taken from the first window carries the load, but may have less than full headroom.
        assert!(
            matches!(rig.model().rescales[..], [ref sizes] if (31..=50).contains(&sizes[1])),
            "{:?}",
            rig.model().rescales
        );
    }
    assert!(from_the_first_window >= 6, "{from_the_first_window}");
}

#[test]
fn all_operators_change_in_one_restart_and_a_forward_edge_keeps_its_ends_equal() {
    let mut rig = pipeline("");
    rig.run(180);
    assert!(
        matches!(rig.model().rescales[..], [ref sizes] if sizes[1] >= 8 && sizes[2] >= 4 && sizes[2] == sizes[3])
    );
}

#[test]
fn bounds_and_exclusions_hold_and_are_named() {
    let mut rig = pipeline("operators = { parse = { max_parallelism = 3 } }");
    rig.run(1800);
    assert_eq!(rig.model().steps[1].parallelism, 3);
    assert_eq!(
        rig.job().hold(),
        &NoChange::Limited { limit: Limit::Bound { operator: "parse".into(), most: 3 } }
    );

    let mut rig = pipeline("operators = { sink = { exclude = true } }");
    rig.run(1800);
    assert!(matches!(rig.model().sizes()[..], [1, 2..=3, 1, 1]), "{:?}", rig.model().rescales);
}

#[test]
fn a_job_outside_its_bounds_is_brought_within_them() {
    let mut rig = steady("operators = { work = { min_parallelism = 6 } }");
    assert_eq!(rig.model().rescales, [[1, 6]]);
}

#[test]
fn settings_for_an_operator_that_does_not_exist_stop_all_changes() {
    let mut rig = pipeline("operators = { snik = { exclude = true } }");
    rig.run(300);
    assert_eq!(rig.job().hold(), &NoChange::UnknownOperator { name: "snik".into() });
}

#[test]
fn a_source_without_a_backlog_metric_is_scaled_on_utilisation() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 2, 1000.0), Spread, 3000.0), "");
    rig.model().reports_backlog = false;
    rig.run(3600);
    assert_eq!(rig.job().diagnosis.clone().unwrap().load.unwrap().lag, None);
    assert_eq!((rig.model().slots(), rig.model().backlog), (4, 0.0), "{:?}", rig.model().rescales);
}

#[test]
fn a_slow_restart_is_learned_kept_across_restarts_of_tidegate_and_makes_savings_wait() {
    let wait_after_a_dip = |restart_seconds| {
        let mut rig = steady("");
        (rig.model().restart_seconds, rig.model().arrival) = (restart_seconds, 6400.0);
        rig.run(7200);
        rig.restart_services("second");
        let began = rig.now;
        rig.model().arrival = 3200.0;
        let change = rig.run_until(Stage::Applying);
        assert_eq!(
            change.origin.rationale().unwrap().prediction.restart,
            Seconds(restart_seconds.into())
        );
        (change.since - began).0
    };
    assert!(wait_after_a_dip(40) > 4.0 * wait_after_a_dip(2));
}

#[test]
fn a_ramp_is_sized_for_ahead_and_climbed_within_the_objective() {
    let climb = |settings| {
        let mut rig = steady(settings);
        for _ in 0..600 {
            rig.model().arrival += 20.0;
            rig.run(1);
        }
        let model = rig.model();
        assert!(
            model.peak_lag < 60.0 && model.slots() <= 24,
            "{} {:?}",
            model.peak_lag,
            model.rescales
        );
        let foreseen =
            rig.job().changes().iter().filter_map(|it| it.origin.rationale()).any(|it| {
                it.evidence.expected.is_some_and(|it| it.forecaster == Forecaster::Slope)
            });
        (rig.model().rescales.len(), foreseen)
    };
    let ((strides, foreseen), (reactions, _)) = (climb(""), climb("forecast = false"));
    assert!(foreseen && strides <= reactions, "{strides} {reactions}");
}

#[test]
fn spare_slots_are_kept_while_the_load_climbs_towards_them() {
    let mut rig = steady("");
    rig.model().arrival = 500.0;
    for _ in 0..125 {
        rig.model().arrival += 10.0;
        rig.run(1);
    }
    assert_eq!((rig.job().hold().clone(), rig.model().slots()), (NoChange::LoadIsRising, 4));
}

#[test]
fn a_wide_job_whose_load_falls_to_a_few_records_a_window_shrinks_in_one_restart() {
    let job = ModelJob::simple(step("work", 20, 10.0), Spread, 160.0);
    let mut rig = Rig::new(job, "lag_objective = '6s'");
    rig.run(120);
    rig.model().arrival = 50.0;
    rig.run(60);
    assert!(
        matches!(rig.model().rescales[..], [ref sizes] if sizes[1] <= 7),
        "{:?}",
        rig.model().rescales
    );
}

#[test]
fn a_load_that_keeps_coming_back_is_soon_left_alone() {
    let mut rig = steady("");
    for _ in 0..40 {
        for arrival in [800.0, 3200.0] {
            rig.model().arrival = arrival;
            rig.run(150);
        }
    }
    assert!(rig.model().rescales.len() <= 6, "{:?}", rig.model().rescales);
}

#[test]
fn a_job_takes_the_slots_that_there_are_when_they_are_too_few() {
    let mut rig = pipeline("");
    rig.slots = 4;
    rig.run(180);
    assert_eq!(rig.model().slots(), 4);
    assert!(matches!(
        rig.job().first_in(Stage::Applying).origin.rationale().unwrap().limit,
        Some(Limit::Slots { offered: 4, .. })
    ));
}

#[test]
fn the_ds2_baseline_can_be_selected_and_leaves_no_headroom() {
    let mut rig =
        Rig::new(ModelJob::simple(step("work", 2, 1000.0), Spread, 7900.0), "scaler = 'ds2'");
    rig.run(120);
    assert_eq!(rig.model().rescales, [[1, 8]]);
}
