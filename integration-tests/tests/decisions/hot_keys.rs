//! The partitioner with the scaler and the controller, on a model job.

use proto_schemas::*;
use wording::Wording;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;
use crate::routers::ModelRouters;

/// An instance does 1,000 records a second, and half the records have one key.
fn skewed(routing: Routing, parallelism: u32, arrival: f64, settings: &str) -> Rig {
    let work = Step { hot_share: 0.5, ..step("work", parallelism, 1000.0) };
    let mut rig = Rig::new(ModelJob::simple(work, routing, arrival), settings);
    rig.period = 2;
    rig
}

/// It has the right size once its key is spread.
fn splittable(settings: &str) -> Rig {
    skewed(Routing::Split, 8, 6500.0, settings)
}

fn routers(rig: &mut Rig) -> &mut ModelRouters {
    &mut rig.model().steps[1].routers
}

fn applied(rig: &mut Rig) -> Vec<Option<Purpose>> {
    let changes = rig.job().changes();
    changes
        .into_iter()
        .filter(|it| it.stage == Stage::Applying)
        .map(|it| it.origin.purpose())
        .collect()
}

#[test]
fn a_hot_key_is_spread_without_a_restart_and_hashed_again_when_it_has_cooled() {
    let mut rig = splittable("");
    rig.run(120);
    assert_eq!(routers(&mut rig).routings[1].hot, [FanOut { id: "0".into(), instances: 8 }]);
    assert_eq!(rig.model().backlog, 0.0);
    assert!(rig.job().first_in(Stage::Done).effect.is_some());
    rig.model().steps[1].hot_share = 0.0;
    rig.run(120);
    assert_eq!(routers(&mut rig).routings[1].method, KeyMethod::Hash);
    assert_eq!(applied(&mut rig), [Some(Purpose::Spread), Some(Purpose::SkewEnded)]);
    assert!(rig.job().writes.is_empty() && rig.job().record().restarts.is_empty());
}

#[test]
fn a_new_hot_key_does_not_wait_for_the_last_routing_to_be_verified() {
    let mut rig = splittable("");
    rig.run_until(Stage::Verifying);
    routers(&mut rig).key = 1;
    rig.run(4);
    assert_eq!(routers(&mut rig).routings[0].hot, [FanOut { id: "1".into(), instances: 8 }]);
}

#[test]
fn a_job_that_is_both_skewed_and_too_small_is_sized_for_its_spread_load_in_one_restart() {
    for parallelism in [1, 2] {
        let mut rig = skewed(Routing::Split, parallelism, 10_000.0, "");
        rig.run(150);
        assert_eq!(rig.model().rescales.len(), 1, "from {parallelism}");
        assert!((12..=16).contains(&rig.model().slots()));
        rig.run(600);
        assert_eq!(rig.model().backlog, 0.0);
        assert!(rig.job().changes().iter().all(|change| change.stage != Stage::RollingBack));
    }
}

#[test]
fn spreading_lets_a_job_that_was_sized_around_its_hot_key_shrink() {
    let mut rig = skewed(Routing::Split, 32, 1600.0, "");
    rig.run(600);
    assert_eq!((rig.model().slots(), rig.model().backlog), (2, 0.0));
}

#[test]
fn a_job_without_dkg_is_told_what_it_would_gain() {
    let mut rig = skewed(Routing::Keyed, 16, 6500.0, "mode = 'advise'");
    rig.run(60);
    let advice = &rig.job().skew[0];
    assert_eq!((&advice.response, advice.skew.instance), (&Response::CannotSplit, 0));
    assert!(advice.text().contains("8.5 times as much"), "{}", advice.text());
}

#[test]
fn with_silent_routers_or_spreading_off_the_scaler_takes_the_key_as_unsplittable() {
    let (mut silent, mut off) = (splittable(""), splittable("partitioner = 'hash'"));
    routers(&mut silent).silent = true;
    for (rig, response) in
        [(&mut silent, Response::RoutersSilent), (&mut off, Response::SpreadingOff)]
    {
        rig.run(300);
        assert_eq!(rig.job().skew[0].response, response);
        assert!(matches!(rig.job().hold(), NoChange::Limited { limit: Limit::HotKey { .. } }));
        assert_eq!(applied(rig), []);
    }
}

#[test]
fn nothing_spreads_in_advise_mode_in_a_freeze_or_in_a_pause() {
    let mut paused = splittable("");
    paused.pause_of_all = Some(Pause { until: None });
    let rigs = [
        (splittable("mode = 'advise'"), Blocked::AdviseMode),
        (splittable("freeze = [{ from = '00:00', to = '12:00' }]"), Blocked::Frozen),
        (paused, Blocked::Paused { until: None }),
    ];
    for (mut rig, wait) in rigs {
        rig.run(900);
        assert_eq!(rig.job().waiting(), &wait);
        assert_eq!(
            rig.job().record().open.as_ref().unwrap().origin.purpose(),
            Some(Purpose::Spread)
        );
        assert_eq!(routers(&mut rig).routings[0].version, 0);
        assert!(rig.job().journal.len() <= 3, "the advice is not repeated");
    }
}

#[test]
fn a_job_that_cannot_be_restarted_can_still_be_rerouted() {
    let mut rig = splittable("");
    rig.model().blockers = vec![JobBlocker::DefaultScheduler, JobBlocker::CheckpointsOff];
    rig.run(60);
    assert_eq!(applied(&mut rig), [Some(Purpose::Spread)]);
}

#[test]
fn a_routing_is_approved_and_reverted_like_any_change() {
    let mut rig = splittable("mode = 'approve'");
    rig.run(30);
    let id = rig.job().record().open.clone().unwrap().id;
    rig.model().steps[1].hot_share = 0.45;
    rig.run(30);
    assert!(rig.order(Order::Approve { id: id.clone() }).accepted);
    rig.run(6);
    assert_eq!(routers(&mut rig).routings[0].method, KeyMethod::Default);
    assert!(rig.order(Order::Revert { id }).accepted);
    rig.run(300);
    let routing = routers(&mut rig).routings[0].clone();
    assert_eq!((routing.method, routing.version), (KeyMethod::Hash, 2));
}

#[test]
fn a_routing_that_buys_nothing_is_undone_and_tried_less_and_less_often() {
    let mut rig = splittable("max_parallelism = 8");
    routers(&mut rig).useless = true;
    rig.run(900);
    let undone = rig.job().first_in(Stage::RolledBack);
    assert!(matches!(undone.reason, Some(Reason::BoughtNothing { .. })));
    assert_eq!(applied(&mut rig).len(), 4);
    assert_eq!(rig.job().record().backoff, None, "rescales are not held up");
}

#[test]
fn a_routing_that_one_router_missed_fails_and_is_sent_again() {
    let mut rig = splittable("");
    routers(&mut rig).second_is_deaf = true;
    rig.run(45);
    assert_eq!(rig.job().first_in(Stage::Failed).reason, Some(Reason::RoutersSilent));
    routers(&mut rig).second_is_deaf = false;
    rig.run(90);
    let [first, second] = routers(&mut rig).routings.clone();
    assert_eq!((&first, first.version), (&second, 2));
}

#[test]
fn services_that_restart_in_the_middle_of_a_routing_finish_it_once() {
    let mut rig = splittable("");
    rig.run_until(Stage::Applying);
    rig.restart_services("second");
    rig.run(120);
    assert_eq!(applied(&mut rig), [Some(Purpose::Spread)]);
    assert!(rig.job().first_in(Stage::Done).action.reroute().is_some());
}

#[test]
fn a_job_that_fails_over_to_a_checkpoint_without_the_routing_gets_it_again() {
    let mut rig = splittable("");
    rig.run(120);
    routers(&mut rig).routings = Default::default();
    rig.model().restart_at(&[1, 8]);
    rig.run(30);
    assert_eq!(routers(&mut rig).routings[0].method, KeyMethod::Default);
}

#[test]
fn a_baseline_is_applied_as_configured_whatever_the_load() {
    let mut rig = splittable("partitioner = 'two-choice-hot'");
    rig.model().steps[1].hot_share = 0.0;
    rig.run(120);
    assert_eq!(routers(&mut rig).routings[0].method, KeyMethod::TwoChoiceHot);
    assert_eq!(applied(&mut rig), [Some(Purpose::Configured)]);
}

#[test]
fn a_routing_that_no_partitioner_stands_behind_does_not_block_a_rescale() {
    let mut rig = skewed(Routing::Split, 2, 10_000.0, "mode = 'approve'");
    rig.run(60);
    assert!(rig.job().record().open.as_ref().unwrap().action.reroute().is_some());
    rig.job().partitioner_is_down = true;
    rig.run(30);
    assert!(rig.job().record().open.as_ref().unwrap().origin.rationale().is_some());
}
