//! The receiver-allocator with the scaler, on a model job.

use proto_schemas::Routing::Spread;
use proto_schemas::*;
use wording::Wording;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;

/// A reader does 500 records a second, and waits for its fetches nine tenths of that time.
fn idle_looking_readers(arrival: f64, settings: &str) -> Rig {
    let source = Step { partitions: Some(16), looks_busy: 0.1, ..step("source", 2, 500.0) };
    Rig::new(
        ModelJob::new(vec![source, step("work", 1, 1e5).after(0, Spread, 1.0)], arrival),
        settings,
    )
}

#[test]
fn readers_that_look_idle_under_a_growing_backlog_are_at_their_limit_and_that_is_remembered() {
    let mut rig = idle_looking_readers(2000.0, "");
    rig.run(3 * 3600);
    let load = rig.job().diagnosis.clone().unwrap().load.unwrap();
    assert_eq!(load.operators[0].service_time.unwrap().rate().unwrap().0.round(), 500.0);
    let model = rig.model();
    assert!(model.backlog == 0.0 && model.rescales.len() <= 2, "{:?}", model.rescales);
    assert_eq!(model.sizes()[0], 6, "the fewest over 4 that 16 partitions divide well on");
    assert_eq!(rig.job().forecast.as_ref().unwrap().sources[0].channels, Some(6));
}

#[test]
fn a_source_never_gets_more_readers_than_it_has_partitions() {
    let mut rig = idle_looking_readers(20_000.0, "");
    rig.run(3600);
    assert_eq!(rig.model().sizes()[0], 16);
    assert!(matches!(rig.job().hold(), NoChange::Limited { limit: Limit::Bound { most: 16, .. } }));
}

#[test]
fn under_the_baseline_a_source_gains_one_reader_at_a_time_and_only_while_the_rate_rises() {
    let mut rig = idle_looking_readers(2000.0, "allocator = 'markov'");
    rig.run(600);
    assert_eq!(rig.model().sizes()[0], 2);
    for _ in 0..30 {
        rig.model().arrival *= 1.04;
        rig.run(10);
    }
    let readers: Vec<_> = rig.model().rescales.iter().map(|sizes| sizes[0]).collect();
    assert!(readers.starts_with(&[3, 4]), "{readers:?}");
}

/// Low at night, three times that from 07:00 to 18:00, with a dip of a quarter of an hour at noon.
fn day(minute: u32) -> f64 {
    match minute % 1440 {
        720..735 => 5000.0,
        0..360 | 1080.. => 4000.0,
        climbing @ 360..420 => 4000.0 + f64::from(climbing - 360) * 8000.0 / 60.0,
        _ => 12_000.0,
    }
}

#[test]
fn with_days_that_it_has_stored_the_job_grows_for_the_whole_morning_and_skips_a_short_dip() {
    let mut rig = Rig::new(
        ModelJob::simple(step("work", 5, 1000.0), Spread, day(0)),
        "lag_objective = '2min'\nrestarts_per_day = 2",
    );
    rig.model().restart_seconds = 30;
    let mut holds = Vec::new();
    for minute in 0..6 * 1440 {
        if minute == 5 * 1440 {
            rig.restart_services("second");
            rig.job().journal.clear();
            rig.model().rescales.clear();
        }
        rig.model().arrival = day(minute);
        rig.run(60);
        holds.extend((minute == 5 * 1440 + 730).then(|| rig.job().hold().clone()));
    }
    let first = rig.job().first_in(Stage::Applying).clone();
    let evidence = &first.origin.rationale().unwrap().evidence;
    assert_eq!(evidence.expected.map(|it| it.forecaster), Some(Forecaster::History));
    assert!(evidence.arrival.0 < 8000.0, "{}", first.text());
    let sizes = Vec::from_iter(rig.model().rescales.iter().map(|sizes| sizes[1]));
    assert!(matches!(sizes[..], [12..=15, 5]), "{sizes:?} {holds:?}");
    assert!(!matches!(holds[..], [NoChange::RightSize]), "{holds:?}");
}
