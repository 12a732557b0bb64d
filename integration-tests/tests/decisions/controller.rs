//! The controller's rules.

use proto_schemas::Routing::Spread;
use proto_schemas::*;
use reconfig_controller::RescaleWrite as Write;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;

fn overloaded_job() -> ModelJob {
    ModelJob::simple(step("work", 2, 1000.0), Spread, 5000.0)
}

fn overloaded(settings: &str) -> Rig {
    Rig::new(overloaded_job(), settings)
}

/// What a change waits for after two minutes in which nothing was written.
fn blocked(mut rig: Rig) -> Blocked {
    rig.run(120);
    assert_eq!(rig.job().writes, []);
    rig.job().waiting().clone()
}

#[test]
fn a_change_goes_through_every_stage_and_triggers_a_checkpoint() {
    let mut rig = overloaded("");
    rig.run(120);
    let job = rig.job();
    let stages: Vec<_> = job.changes().iter().map(|change| change.stage).collect();
    assert_eq!(
        stages,
        [Stage::Proposed, Stage::Approved, Stage::Applying, Stage::Verifying, Stage::Done]
    );
    assert!(job.journal.iter().map(|entry| entry.number).eq(1..=5));
    assert!(matches!(job.writes[..], [Write::Checkpoint, Write::Resize(_), Write::Checkpoint]));
    assert_eq!(job.first_in(Stage::Done).effect.unwrap().restart, Some(Seconds(5.0)));
    assert!(rig.reservations.held.is_empty());
}

#[test]
fn an_engine_that_restarts_at_once_gets_its_checkpoint_first() {
    let mut rig = overloaded("");
    rig.model().flink_1 = true;
    rig.run(120);
    assert!(matches!(rig.job().writes[..], [Write::Checkpoint, Write::Resize(_)]));
}

#[test]
fn advise_mode_writes_nothing_and_takes_no_approval() {
    let mut rig = overloaded("mode = 'advise'");
    let id = rig.run_until(Stage::Proposed).id;
    assert!(!rig.order(Order::Approve { id }).accepted);
    assert_eq!(blocked(rig), Blocked::AdviseMode);
}

#[test]
fn a_proposal_keeps_its_id_until_it_is_approved() {
    let mut rig =
        Rig::new(ModelJob::simple(step("work", 12, 1000.0), Spread, 3200.0), "mode = 'approve'");
    let id = rig.run_until(Stage::Proposed).id;
    for arrival in [3000.0, 3450.0].repeat(20) {
        rig.model().arrival = arrival;
        rig.run(30);
    }
    assert_eq!((rig.job().waiting().clone(), rig.job().writes.len()), (Blocked::Approval, 0));
    assert!(rig.order(Order::Approve { id }).accepted);
    rig.run(60);
    assert_eq!(rig.model().rescales, [[1, 4]]);
}

#[test]
fn a_proposal_that_is_no_longer_wanted_cannot_be_approved() {
    let mut rig =
        Rig::new(ModelJob::simple(step("work", 12, 1000.0), Spread, 3200.0), "mode = 'approve'");
    let id = rig.run_until(Stage::Proposed).id;
    rig.model().arrival = 10_000.0;
    rig.run(30);
    assert_eq!(rig.job().first_in(Stage::Rejected).reason, Some(Reason::Withdrawn));
    assert!(!rig.order(Order::Approve { id }).accepted);
}

#[test]
fn every_obstacle_limits_a_job_to_advice() {
    use JobBlocker::*;
    for blocker in
        [DefaultScheduler, ReactiveMode, CheckpointsOff, NoCheckpointYet, OtherAutoscaler, Namesake]
    {
        let mut rig = overloaded("");
        rig.model().blockers = vec![blocker.clone()];
        assert_eq!(blocked(rig), Blocked::Job { blocker });
    }
}

#[test]
fn the_engine_is_asked_for_its_checkpoint_whatever_the_snapshot_said() {
    let mut rig = overloaded("");
    rig.model().has_checkpoint = false;
    assert_eq!(blocked(rig), Blocked::Job { blocker: JobBlocker::NoCheckpointYet });
}

#[test]
fn an_approved_change_holds_on_a_savepoint_a_crash_loop_a_failover_and_stale_metrics() {
    let failover = Gap::NotRunning { state: "restarting".into() };
    for gap in
        [Gap::Savepoint, Gap::CrashLoop { failures: 3, exception: None }, failover, Gap::Stale]
    {
        let mut rig = overloaded("mode = 'approve'");
        let id = rig.run_until(Stage::Proposed).id;
        (rig.job().silent, rig.model().gap) = (gap == Gap::Stale, Some(gap.clone()));
        rig.run(60);
        assert!(rig.order(Order::Approve { id }).accepted);
        assert_eq!(blocked(rig), Blocked::Unsettled { gap });
    }
}

#[test]
fn a_freeze_window_holds_a_change_until_it_ends() {
    let mut rig = overloaded("freeze = [{ days = ['mon'], from = '00:00', to = '00:05' }]");
    rig.run(299);
    assert_eq!((rig.job().waiting().clone(), rig.job().writes.len()), (Blocked::Frozen, 0));
    rig.run(20);
    assert_eq!(rig.model().rescales.len(), 1);
}

#[test]
fn the_restart_budget_is_never_overridden_even_to_undo_a_change() {
    let work = Step { ceiling: 2000.0, ..step("work", 2, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 5000.0), "restarts_per_hour = 1");
    rig.run(3500);
    assert_eq!(rig.model().rescales.len(), 1);
    assert!(matches!(
        rig.job().first_in(Stage::Failed).reason,
        Some(Reason::CannotUndo { blocked: Blocked::RestartBudget { .. }, .. })
    ));
}

#[test]
fn a_pause_stops_new_changes_and_expires() {
    let mut rig = overloaded("");
    rig.order(Order::Pause { span: Some(Seconds(200.0)) });
    rig.run(199);
    assert!(
        matches!(rig.job().waiting(), Blocked::Paused { until: Some(_) })
            && rig.job().writes.is_empty()
    );
    rig.run(20);
    assert_eq!(rig.model().rescales.len(), 1);

    let mut rig = overloaded("");
    rig.pause_of_all = Some(Pause { until: None });
    assert_eq!(blocked(rig), Blocked::Paused { until: None });
}

#[test]
fn a_command_that_comes_twice_or_late_is_turned_down() {
    let mut rig = overloaded("");
    let first = rig.now;
    rig.order(Order::Resume);
    rig.run(1);
    rig.order(Order::Pause { span: None });
    let after_the_pause = rig.now + Seconds(1.0);
    assert!(!rig.job().services.reconciler.obey(Order::Resume, first).accepted);
    rig.run(120);
    assert!(!rig.job().services.reconciler.obey(Order::Resume, after_the_pause).accepted);
    assert_eq!(blocked(rig), Blocked::Paused { until: None });
}

#[test]
fn a_pause_lets_a_change_in_flight_finish() {
    let mut rig = overloaded("");
    let id = rig.run_until(Stage::Applying).id;
    rig.order(Order::Pause { span: None });
    rig.run(120);
    assert_eq!(rig.job().first_in(Stage::Done).id, id);
}

#[test]
fn a_revert_undoes_a_change_and_pauses_its_job_until_it_is_resumed() {
    let mut rig = overloaded("");
    rig.run(120);
    let id = rig.job().first_in(Stage::Done).id.clone();
    assert!(rig.order(Order::Revert { id: id.clone() }).accepted);
    rig.run(600);
    assert_eq!(
        (rig.model().slots(), rig.job().waiting().clone()),
        (2, Blocked::Paused { until: None })
    );
    assert!(!rig.order(Order::Revert { id }).accepted);
    rig.order(Order::Resume);
    rig.run(30);
    assert!(rig.model().slots() > 5);
}

#[test]
fn after_a_change_by_hand_it_stands_back_and_says_so() {
    let mut rig = overloaded("mode = 'approve'\nstand_back = '10min'");
    let id = rig.run_until(Stage::Proposed).id;
    // The engine has the request and has not acted on it, so no snapshot shows it yet.
    rig.model().requested = vec![1, 3];
    rig.order(Order::Approve { id });
    rig.run(1);
    assert_eq!(rig.job().first_in(Stage::Rejected).reason, Some(Reason::ChangedByHand));
    assert!(
        rig.job().journal.iter().any(|entry| matches!(entry.event, Event::ChangedByHand { .. }))
    );
    rig.run(590);
    assert!(
        matches!(rig.job().waiting(), Blocked::StandingBack { .. }) && rig.job().writes.is_empty()
    );
    rig.run(20);
    assert_eq!(rig.job().waiting(), &Blocked::Approval);
}

#[test]
fn a_proposal_made_against_a_size_that_has_since_changed_is_rejected() {
    let mut rig = overloaded("mode = 'approve'");
    let id = rig.run_until(Stage::Proposed).id;
    // The job has lost a slot, and runs below what it asks for.
    (rig.slots, rig.max_slots, rig.model().steps[1].parallelism) = (1, Some(100), 1);
    rig.order(Order::Approve { id });
    rig.run(1);
    assert_eq!(rig.job().first_in(Stage::Rejected).reason, Some(Reason::ConfigurationChanged));
    assert_eq!(rig.job().writes, []);
}

#[test]
fn a_load_that_outgrows_a_scale_down_gets_a_size_of_its_own_and_no_rollback() {
    let work = Step { cramped_below: 6, ..step("work", 20, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 1500.0), "");
    rig.run_until(Stage::Verifying);
    rig.model().arrival = 2200.0;
    // At first its slowness cannot be told from a cold JVM's, so lag may pass the objective by a poll.
    for _ in 0..150 {
        rig.run(1);
        assert!(rig.model().backlog / 2200.0 < 70.0, "{:?}", rig.model().rescales);
    }
    assert!(rig.job().changes().iter().all(|it| it.stage != Stage::RolledBack));
    assert!(rig.model().slots() > 4, "{:?}", rig.model().rescales);
}

#[test]
fn a_scale_up_that_gains_little_but_ends_the_overload_is_kept() {
    let work = Step { ceiling: 4120.0, ..step("work", 4, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 4100.0), "");
    let id = rig.run_until(Stage::Verifying).id;
    rig.run(60);
    assert!(rig.model().backlog > 0.0, "it is still flat out");
    assert_eq!(rig.job().first_in(Stage::Done).id, id);
}

#[test]
fn a_selectivity_that_settles_does_not_pass_for_a_gain() {
    let work = Step { ceiling: 2000.0, ..step("work", 2, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 5000.0), "");
    rig.model().steps[1].input = Some((0, Spread, 2.0));
    let id = rig.run_until(Stage::Applying).id;
    rig.model().steps[1].input = Some((0, Spread, 1.0));
    rig.run(180);
    assert_eq!(rig.job().first_in(Stage::RolledBack).id, id);
}

#[test]
fn a_scale_down_that_does_harm_is_undone() {
    let work = Step { cramped_below: 6, ..step("work", 8, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, Spread, 3200.0), "");
    rig.run(300);
    assert_eq!(rig.model().rescales[..2], [[1, 4], [1, 8]]);
    assert!(matches!(
        rig.job().first_in(Stage::RolledBack).reason,
        Some(Reason::FellBehind { .. })
    ));
    rig.run(7200);
    assert!(
        rig.model().rescales.len() <= 5 && rig.model().backlog == 0.0,
        "{:?}",
        rig.model().rescales
    );
}

#[test]
fn a_change_after_which_the_job_keeps_failing_is_undone_and_not_tried_again_at_once() {
    let mut rig = overloaded("");
    rig.run_until(Stage::Verifying);
    rig.model().failures = vec![rig.now + Seconds(1.0), rig.now + Seconds(2.0)];
    rig.run(60);
    assert_eq!(
        rig.job().first_in(Stage::RolledBack).reason,
        Some(Reason::Crashing { failures: 2 })
    );
    assert_eq!(rig.model().slots(), 2);
    assert!(matches!(rig.job().waiting(), Blocked::Backoff { .. }));
}

#[test]
fn a_request_that_an_elastic_cluster_does_not_meet_in_time_is_taken_back() {
    let mut rig = overloaded("apply_timeout = '2min'");
    (rig.slots, rig.max_slots) = (2, Some(50));
    rig.run_until(Stage::Applying);
    rig.run(125);
    assert!(matches!(
        rig.job().first_in(Stage::RolledBack).reason,
        Some(Reason::NotDelivered { .. })
    ));
    assert_eq!((rig.model().requested.clone(), rig.model().rescales.len()), (vec![1, 2], 0));
}

#[test]
fn changes_in_flight_are_capped_for_each_cluster() {
    let mut rig = overloaded("");
    (0..4).for_each(|_| rig.add(overloaded_job(), ""));
    rig.most_in_flight = 2;
    let mut most = 0;
    for _ in 0..120 {
        rig.run(1);
        most = most.max(rig.jobs.iter().filter(|job| job.record().attempt.is_some()).count());
    }
    assert_eq!(most, 2);
    assert!(rig.jobs.iter().all(|job| job.model.rescales.len() == 1));
}

#[test]
fn a_refused_write_fails_the_change() {
    let mut rig = overloaded("");
    rig.job().refuses_writes = true;
    rig.run(90);
    assert!(matches!(rig.job().first_in(Stage::Failed).reason, Some(Reason::EngineRefused { .. })));
    assert_eq!(rig.job().writes.iter().filter(|it| **it != Write::Checkpoint).count(), 1);
}

#[test]
fn a_change_is_finished_exactly_once_whenever_the_controller_restarts() {
    for moment in 15..70 {
        let mut rig = overloaded("");
        rig.run(moment);
        rig.restart_services("second");
        rig.run(150 - moment);
        assert_eq!(
            rig.job().changes().iter().filter(|change| change.stage == Stage::Done).count(),
            1,
            "at {moment}"
        );
        assert_eq!(rig.model().rescales.len(), 1, "at {moment}");
    }
}

#[test]
fn a_superseded_request_that_arrives_late_is_repaired() {
    let mut rig = overloaded("");
    let change = rig.run_until(Stage::Applying);
    let late = Vec::from_iter(change.action.rescale().unwrap().operators.iter().map(|it| it.to));
    rig.restart_services("second");
    rig.run(120);
    rig.model().arrival = 20_000.0;
    rig.run(120);
    let intended = rig.model().sizes();
    assert_ne!(intended, late);
    rig.model().requested = late;
    rig.run(30);
    assert_eq!(rig.model().requested, intended);
    assert!(rig.job().changes().iter().any(|change| change.origin == Origin::Repair));
    assert!(rig.job().record().standing_back_until.is_none());
}

#[test]
fn a_rejected_change_is_not_proposed_again_until_the_rejection_lapses_or_the_job_is_resumed() {
    let reject = |rig: &mut Rig| {
        let id = rig.job().record().open.as_ref().expect("a proposal").id.clone();
        assert!(rig.order(Order::Reject { id }).accepted);
        rig.run(240);
        assert_eq!(rig.job().changes().last().unwrap().reason, Some(Reason::Declined));
    };
    let mut rig = overloaded("mode = 'approve'\nstand_back = '5min'");
    rig.run(120);
    reject(&mut rig);
    rig.run(90);
    reject(&mut rig);
    assert!(rig.order(Order::Resume).accepted);
    rig.run(20);
    assert_eq!(rig.job().waiting(), &Blocked::Approval);
    assert_eq!(rig.job().writes, []);
}

#[test]
fn rejecting_a_saving_holds_up_no_rescue_and_an_applied_change_cannot_be_rejected() {
    let roomy = ModelJob::simple(step("work", 12, 1000.0), Spread, 2000.0);
    let mut rig = Rig::new(roomy, "mode = 'approve'");
    let saving = rig.run_until(Stage::Proposed);
    assert!(saving.is_saving() && rig.order(Order::Reject { id: saving.id }).accepted);
    rig.model().arrival = 20_000.0;
    rig.run(120);
    let id = rig.job().record().open.as_ref().expect("a proposal").id.clone();
    assert!(rig.order(Order::Approve { id: id.clone() }).accepted);
    rig.run_until(Stage::Verifying);
    assert!(!rig.order(Order::Reject { id }).accepted);
}
