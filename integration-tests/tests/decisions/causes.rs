//! The discriminator's other diagnoses, and its triggers.

use proto_schemas::Routing::Spread;
use proto_schemas::*;

use crate::model::{ModelJob, Step, step};
use crate::rig::Rig;

fn diagnosis_after_a_minute(model: ModelJob, settings: &str) -> Diagnosis {
    let mut rig = Rig::new(model, &format!("mode = 'advise'\n{settings}"));
    rig.run(60);
    rig.job().diagnosis.clone().unwrap()
}

#[test]
fn one_overloaded_operator_fires_whatever_the_sum_unless_only_the_factors_count() {
    let job = || ModelJob::simple(step("work", 4, 1000.0), Spread, 4200.0);
    let by_default = diagnosis_after_a_minute(job(), "");
    assert_eq!(
        (by_default.load.unwrap().scale_factor, by_default.triggers),
        (1, vec![Planner::Scaler])
    );
    assert_eq!(diagnosis_after_a_minute(job(), "discriminator = 'factors'").triggers, []);
    let eager = diagnosis_after_a_minute(job(), "discriminator = 'factors'\nscale_threshold = 0");
    assert_eq!(eager.triggers, [Planner::Scaler]);
}

#[test]
fn a_job_is_healthy_or_has_spare_capacity() {
    let at = |arrival| {
        diagnosis_after_a_minute(ModelJob::simple(step("work", 4, 1000.0), Spread, arrival), "")
            .cause
    };
    assert_eq!(
        [at(3200.0), at(1200.0)],
        [Cause::Healthy, Cause::SpareCapacity { slots_needed: 2 }]
    );
}

#[test]
fn lag_is_the_age_of_the_oldest_unread_record() {
    // After 60 s at 4,000/s in and 1,000/s out, the next record to be read arrived at 15 s.
    let diagnosis =
        diagnosis_after_a_minute(ModelJob::simple(step("work", 1, 1000.0), Spread, 4000.0), "");
    let load = diagnosis.load.unwrap();
    assert_eq!(
        (load.backlog, load.lag, load.throughput),
        (Some(180_000), Some(Seconds(45.0)), RecordsPerSec(1000.0))
    );
}

#[test]
fn a_slow_node_is_named() {
    let work = Step { first_speed: 0.4, ..step("work", 4, 1000.0) };
    let diagnosis = diagnosis_after_a_minute(ModelJob::simple(work, Spread, 3000.0), "");
    assert!(
        matches!(&diagnosis.cause, Cause::SlowNode { node, speed, .. } if node == "lone" && (speed.0 - 0.4).abs() < 0.02)
    );
    assert!(diagnosis.triggers.contains(&Planner::Placer));
}

#[test]
fn a_stuck_partition_is_reported_and_the_job_is_sized_for_the_others() {
    let steps = vec![step("source", 8, 1e5), step("work", 9, 1000.0).after(0, Spread, 1.0)];
    let mut rig = Rig::new(ModelJob::new(steps, 7000.0), "");
    rig.model().stuck_rate = 3000.0;
    rig.run(1800);
    assert!(matches!(rig.job().cause(), Cause::StuckPartition { instance: 7, .. }));
    assert_eq!(rig.job().diagnosis.clone().unwrap().load.unwrap().arrival.0.round(), 7000.0);
    assert!(rig.job().journal.is_empty());
}
