//! The backtest, on generated traces.

use proto_schemas::Seconds;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use simulator::scaling::{Contender, Scenario, Score, Settings, Trace};

const HOUR: f64 = 3600.0;

fn run(points: &[(f64, f64)], contender: Contender, objective: f64, warm_up: f64) -> Score {
    let (objective, warm_up) = (Seconds(objective), Seconds(warm_up));
    let settings = Settings { peak_slots: 12, restart: Seconds(30.0), objective, warm_up };
    Scenario::new(&Trace::new(points.to_vec()).unwrap(), settings).unwrap().run(contender, || ())
}

#[test]
fn no_policy_but_the_oracle_can_see_the_future() {
    // Three days of a cycle, so that the season is in use when the two traces part.
    let hourly = |hour: u32| {
        (
            f64::from(hour) * HOUR,
            600.0 - 400.0 * (f64::from(hour) / 24.0 * std::f64::consts::TAU).cos(),
        )
    };
    let past: Vec<_> = (0..=72).map(hourly).collect();
    let parting = 72.0 * HOUR + 150.0;
    let with_future = |rate| {
        [&past[..], &[(parting, 200.0), (parting + 1.0, rate), (parting + HOUR, rate)]].concat()
    };
    for contender in Contender::ALL {
        let [calm, storm] =
            [200.0, 1000.0].map(|rate| run(&with_future(rate), contender, 120.0, 0.0).sizes);
        let before = |sizes: &[(f64, u32)]| {
            sizes.iter().copied().filter(|it| it.0 <= parting).collect::<Vec<_>>()
        };
        assert_eq!(
            before(&calm) != before(&storm),
            contender == Contender::Oracle,
            "{contender:?}"
        );
        assert_eq!(
            calm == storm,
            contender == Contender::Static,
            "{contender:?} must notice in the end"
        );
    }
}

#[test]
fn without_a_daily_cycle_forecasting_does_no_worse_than_reacting() {
    let (mut random, mut level) = (StdRng::seed_from_u64(1), 500.0_f64);
    let wander = |step: u32| {
        level = (level + random.random_range(-150.0..150.0)).clamp(100.0, 1000.0);
        (f64::from(step) * 600.0, level)
    };
    let points: Vec<_> = (0..4 * 144).map(wander).collect();
    let [forecasting, reacting] =
        [Contender::Default, Contender::Reactive].map(|it| run(&points, it, 120.0, 48.0 * HOUR));
    let hours = (forecasting.slot_hours, reacting.slot_hours);
    // One rescale that falls differently moves the sum of two days by up to 2%.
    assert!(hours.0 <= hours.1 * 1.02, "{hours:?}");
    assert!(forecasting.late_share <= reacting.late_share);
}

#[test]
fn the_queue_matches_a_case_worked_by_hand() {
    // The load goes from 1 slot to 12 at once. The 2 slots that `threshold` has do not change for 15
    // minutes, so a record that comes t seconds after the step waits 5 t: all but 12 s of them are late.
    let points = [(0.0, 1.0), (100.0, 1.0), (100.001, 12.0), (700.0, 12.0)];
    let score = run(&points, Contender::Threshold, 60.0, 100.0);
    assert!((score.slot_hours - 2.0 / 6.0).abs() < 1e-9 && (score.peak_backlog - 6e6).abs() < 10.0);
    // Nor is the last minute's worth, which has not yet waited that long.
    assert!(
        (score.late_share - (600.0 - 12.0 - 60.0) / 600.0).abs() < 0.001,
        "{}",
        score.late_share
    );
}
