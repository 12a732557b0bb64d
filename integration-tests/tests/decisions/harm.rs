//! What a rescale must leave alone, on a model job.

use proto_schemas::Routing::{Forward, Rescale, Spread};
use proto_schemas::*;
use reconfig_controller::RescaleWrite as Write;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;

fn overloaded(work: Step, settings: &str) -> Rig {
    Rig::new(ModelJob::simple(work, Spread, 5000.0), settings)
}

#[test]
fn no_bound_frees_a_source_that_may_not_be_parallel_or_what_a_forward_edge_ties_to_it() {
    let source = Step { pin: Some(Pin::NonParallelSource), ..step("source", 1, 1e6) };
    let job = ModelJob::new(vec![source, step("work", 1, 1000.0).after(0, Forward, 1.0)], 5000.0);
    let mut rig = Rig::new(job, "operators.source.max_parallelism = 9");
    rig.run(600);
    assert_eq!(rig.job().writes, []);
    let limit = Limit::Pinned {
        operator: "work".into(),
        pinned: "source".into(),
        pin: Pin::NonParallelSource,
    };
    assert_eq!(rig.job().hold(), &NoChange::Limited { limit });
}

#[test]
fn a_vertex_that_was_shrunk_to_one_is_not_taken_for_its_authors_choice() {
    let mut rig = Rig::new(ModelJob::simple(step("work", 8, 1000.0), Spread, 100.0), "");
    rig.run(900);
    assert_eq!(rig.model().sizes(), [1, 1]);
    rig.model().steps[1].pin = Some(Pin::SetByAuthor);
    rig.restart_services("second");
    rig.model().arrival = 5000.0;
    rig.run(120);
    assert!(rig.model().sizes()[1] >= 6);
}

#[test]
fn behind_a_rescale_edge_the_receivers_are_a_multiple_of_the_senders() {
    let steps = vec![step("source", 2, 1000.0), step("work", 2, 700.0).after(0, Rescale, 1.0)];
    let mut rig = Rig::new(ModelJob::new(steps, 2400.0), "operators.source.max_parallelism = 3");
    rig.run(300);
    let [senders, receivers] = rig.model().rescales[0][..] else { panic!("two steps") };
    assert_eq!((senders, receivers % senders), (3, 0), "{receivers}");
}

#[test]
fn a_size_is_never_requested_before_a_checkpoint_has_completed_for_it() {
    for flink_1 in [false, true] {
        let mut rig = overloaded(step("work", 2, 1000.0), "");
        rig.model().flink_1 = flink_1;
        rig.run_until(Stage::Applying);
        rig.model().checkpoints_fail = true;
        rig.run(900);
        assert_eq!(rig.job().first_in(Stage::Failed).reason, Some(Reason::CheckpointFailed));
        assert_eq!(rig.job().writes, [Write::Checkpoint]);
    }
}

#[test]
fn a_request_that_is_held_for_a_checkpoint_is_taken_back_when_that_fails() {
    let mut rig = overloaded(step("work", 2, 1000.0), "");
    while rig.model().requested == [1, 2] {
        rig.run(1);
    }
    rig.model().checkpoints_fail = true;
    rig.run(2);
    assert_eq!(rig.job().first_in(Stage::RolledBack).reason, Some(Reason::CheckpointFailed));
    assert_eq!((rig.model().requested.clone(), rig.model().rescales.len()), (vec![1, 2], 0));
}

#[test]
fn a_size_at_which_the_job_never_gets_going_is_undone() {
    let mut rig = overloaded(step("work", 2, 1000.0), "");
    rig.model().restart_seconds = 40;
    while rig.model().rescales.is_empty() {
        rig.run(1);
    }
    rig.run(2);
    rig.model().failures = vec![rig.now - Seconds(1.0), rig.now];
    rig.run(180);
    assert_eq!(
        rig.job().first_in(Stage::RolledBack).reason,
        Some(Reason::Crashing { failures: 2 })
    );
    assert_eq!(rig.job().changes()[3].stage, Stage::RollingBack, "it was never verified");
}

#[test]
fn failures_from_before_a_size_was_requested_are_not_blamed_on_it() {
    let mut rig = overloaded(step("work", 2, 1000.0), "");
    rig.run_until(Stage::Applying);
    rig.model().failures = vec![rig.now + Seconds(0.1), rig.now + Seconds(0.2)];
    rig.run(120);
    assert_eq!(rig.model().rescales.len(), 1);
    assert_eq!(rig.job().first_in(Stage::Done).reason, None);
}

#[test]
fn a_revert_that_would_harm_the_job_is_refused_without_a_recipe() {
    for (blocker, has_recipe) in
        [(JobBlocker::OtherAutoscaler, true), (JobBlocker::CannotReplay, false)]
    {
        let mut rig = overloaded(step("work", 2, 1000.0), "");
        rig.run(120);
        let id = rig.job().first_in(Stage::Done).id.clone();
        rig.model().blockers = vec![blocker];
        rig.run(10);
        let reply = rig.order(Order::Revert { id });
        assert_eq!((reply.accepted, reply.message.contains("by hand")), (false, has_recipe));
    }
}

#[test]
fn a_vertex_whose_output_changes_with_its_size_is_put_back_until_the_user_says_otherwise() {
    let steps = vec![
        step("source", 1, 1e6),
        step("dedup", 2, 1000.0).after(0, Spread, 1.0),
        step("sink", 1, 1e6).after(1, Spread, 0.5),
    ];
    let mut rig = Rig::new(ModelJob::new(steps, 1000.0), "");
    rig.run(60);
    rig.model().arrival = 5000.0;
    rig.run_until(Stage::Verifying);
    rig.model().steps[2].input = Some((1, Spread, 0.9));
    rig.run(7200);
    let undone = rig.job().first_in(Stage::RolledBack).reason.clone();
    assert!(matches!(undone, Some(Reason::OutputChanged { .. })), "{undone:?}");
    assert_eq!(rig.model().rescales.len(), 2);
    assert_eq!(rig.job().waiting(), &Blocked::HarmedByRescale { operator: "dedup".into() });
    rig.order(Order::Resume);
    rig.run(20);
    assert_eq!(rig.model().rescales.len(), 3);
}

#[test]
fn a_second_resize_by_someone_else_is_taken_for_another_autoscaler() {
    let mut rig =
        Rig::new(ModelJob::simple(step("work", 6, 1000.0), Spread, 5000.0), "stand_back = '5min'");
    for size in [7, 3] {
        rig.run(120);
        assert_eq!(rig.job().record().other_autoscaler, None);
        rig.model().requested = vec![1, size];
    }
    rig.run(3600);
    assert!(matches!(rig.job().waiting(), Blocked::OtherAutoscaler { .. }));
    assert_eq!(rig.job().writes, []);
}

#[test]
fn a_source_whose_backlog_cannot_be_seen_is_given_no_more_than_a_reader_has_done() {
    // A reader does 500 a second, and looks as if it could do ten times that.
    let source = Step { looks_busy: 0.1, ..step("source", 8, 500.0) };
    let mut rig = Rig::new(ModelJob::new(vec![source], 3200.0), "");
    rig.model().reports_backlog = false;
    rig.run(1800);
    assert_eq!(rig.model().rescales.len(), 0);
    rig.model().arrival = 800.0;
    rig.run(1800);
    assert_eq!((rig.model().sizes(), rig.model().backlog), (vec![2], 0.0));
}

#[test]
fn a_backlog_that_never_changes_while_its_reader_idles_is_named_as_stale_and_is_no_lag() {
    let mut rig =
        Rig::new(ModelJob::new(vec![step("source", 2, 1000.0)], 500.0), "min_parallelism = 2");
    (rig.model().stuck_rate, rig.job().silent) = (1.0, true);
    rig.run(30);
    // Too little to add a record.
    (rig.model().stuck_rate, rig.job().silent) = (1e-9, false);
    rig.run(600);
    let diagnosis = rig.job().diagnosis.clone().unwrap();
    let load = diagnosis.load.unwrap();
    assert_eq!((diagnosis.cause, load.lag), (Cause::Healthy, Some(Seconds::ZERO)));
    assert_eq!(load.operators[0].stale_backlogs.len(), 1);
}
