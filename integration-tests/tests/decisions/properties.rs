//! Seeded properties of the whole loop.

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use proto_schemas::*;
use wording::Wording;

use crate::model::{ModelJob, Step, step};
use crate::rig::{Rig, over_the_bus, policy};

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..ProptestConfig::default()
    }
}

fn routing() -> impl Strategy<Value = Routing> {
    prop::sample::select(vec![Routing::Spread, Routing::Keyed, Routing::Forward])
}

/// A tree of two to five steps, none of which needs more than 45 instances for 5,000 records a second.
fn steps() -> impl Strategy<Value = Vec<Step>> {
    vec((any::<prop::sample::Index>(), routing(), 0.2..1.2, 1..20u32, 300.0..8000.0), 1..5)
        .prop_map(|drawn| {
            let mut steps = vec![step(NAMES[0], 1, 1e5)];
            for (upstream, routing, selectivity, parallelism, rate) in drawn {
                let upstream = upstream.index(steps.len());
                let parallelism = if routing == Routing::Forward {
                    steps[upstream].parallelism
                } else {
                    parallelism
                };
                steps.push(step(NAMES[steps.len()], parallelism, rate).after(
                    upstream,
                    routing,
                    selectivity,
                ));
            }
            steps
        })
}

fn wild() -> impl Strategy<Value = f64> + Clone {
    prop_oneof![
        200 => 0.0..1.0,
        200 => 0.0..1e4,
        60 => Just(0.0),
        20 => prop::sample::select(vec![1e-300, 1e-9, 1.0, 999.0, 1e12]),
        1 => any::<f64>(),
        1 => prop::sample::select(vec![f64::NAN, f64::INFINITY, -1.0, f64::MAX]),
    ]
}

fn wild_instances(count: usize) -> impl Strategy<Value = Instances> {
    let rates = vec(wild().prop_map(RecordsPerSec), count);
    let shares = || vec(wild().prop_map(|share| Ratio(share % 7.0 - 0.2)), count);
    let records = || prop_oneof![0..10_000u64, Just(0), any::<u64>()];
    let backlog = (records(), wild(), wild())
        .prop_map(|(records, up, down)| Backlog { records, growth: RecordsPerSec(up - down) });
    (
        vec(0..3u32, count),
        rates.clone(),
        rates,
        option::weighted(0.9, shares()),
        shares(),
        option::of(vec(option::of(backlog), count)),
        option::of(records()),
    )
        .prop_map(|(node, input, output, busy, backpressured, backlog, queued)| Instances {
            cpu: None,
            node,
            input,
            output,
            busy,
            backpressured,
            backlog,
            queued,
            lag: None,
            watermarks: None,
        })
}

/// Any that the bus would carry.
fn wild_outlook() -> impl Strategy<Value = Outlook> {
    let finite = || wild().prop_filter("the bus refuses it", |it| it.is_finite());
    let rates = || vec(finite().prop_map(RecordsPerSec), 0..12);
    (finite(), finite(), rates(), rates()).prop_map(|(trust, step, likely, margin)| Outlook {
        forecaster: Forecaster::Markov,
        trust: Ratio(trust),
        step: Seconds(step),
        likely,
        margin,
    })
}

/// Any graph, sound or not, and a series of windows for it.
fn wild_run() -> impl Strategy<Value = (Job, Vec<(f64, Vec<Instances>)>)> {
    let operator = (
        1..4u32,
        prop::sample::select(vec![3, 4, 128, 128, 128, 1000]),
        0..2u32,
        option::of(0..5u32),
    );
    (vec(operator, 1..5), vec((0..4usize, 0..4usize, routing()), 0..5), prop::bool::weighted(0.9))
        .prop_flat_map(|(operators, edges, sound)| {
            let count = operators.len();
            let edges =
                edges.into_iter().filter(|(from, to, _)| !sound || from < to && *to < count);
            let job = Job {
                edges: edges.map(|(from, to, routing)| Edge { from, to, routing }).collect(),
                operators: operators
                    .iter()
                    .zip(NAMES)
                    .map(|(&(parallelism, max_parallelism, sharing_group, partitions), name)| {
                        Operator {
                            id: name.into(),
                            name: name.into(),
                            parallelism,
                            max_parallelism,
                            sharing_group,
                            partitions,
                            split: None,
                            pin: None,
                        }
                    })
                    .collect(),
                run: Run { up_for: Seconds(1000.0), ..Run::default() },
                cluster_offers: 5,
                ..Job::default()
            };
            let window: Vec<_> =
                operators.iter().map(|operator| wild_instances(operator.0 as usize)).collect();
            (Just(job), vec((wild(), window), 1..8))
        })
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn plans_stay_within_bounds(
        steps in steps(),
        loads in vec(0.0..20_000.0, 4),
        (least, room, own_most) in (1..4u32, 0..30u32, 4..10u32),
        ds2 in any::<bool>(),
    ) {
        let settings = format!(
            "scaler = '{}'\nmin_parallelism = {least}\nmax_parallelism = {}\noperators = {{ b = {{ max_parallelism = {own_most} }} }}",
            if ds2 { "ds2" } else { "default" },
            least + room,
        );
        let mut rig = Rig::new(ModelJob::new(steps.clone(), 0.0), &settings);
        // The last is more than the job can do at its first size.
        for load in loads.into_iter().chain([1e6]) {
            rig.model().arrival = load;
            rig.run(300);
        }
        // A job that starts at or above all of its bounds may have nothing to propose.
        let can_grow = steps.iter().all(|step| step.parallelism < (least + room).min(own_most));
        let must_shrink = steps[1].parallelism > own_most && steps.iter().all(|it| it.input.is_none_or(|it| it.1 != Routing::Forward));
        prop_assert!(!rig.job().changes().is_empty() || !(can_grow || must_shrink), "nothing was proposed");
        for change in rig.job().changes() {
            let sizes = &change.action.rescale().unwrap().operators;
            for resize in change.action.rescale().unwrap().changed() {
                let most = if resize.name == "b" { own_most } else { least + room };
                prop_assert!((least..=most).contains(&resize.to), "{}", change.text());
            }
            for (index, step) in steps.iter().enumerate() {
                if let Some((upstream, Routing::Forward, _)) = step.input {
                    prop_assert_eq!(sizes[index].to, sizes[upstream].to, "{}", change.text());
                }
            }
        }
    }

    #[test]
    fn a_steady_load_converges_and_stays_put(
        steps in steps(),
        arrival in 50.0..5000.0,
        restart_seconds in 1..15u32,
        objective in prop::sample::select(vec![20, 60, 300]),
    ) {
        let mut rig = Rig::new(ModelJob::new(steps, arrival), &format!("lag_objective = '{objective}s'"));
        rig.model().restart_seconds = restart_seconds;
        rig.run(7200);
        let settled = rig.model().rescales.clone();
        rig.run(3600);
        let model = rig.model();
        prop_assert_eq!(&model.rescales, &settled);
        prop_assert!(settled.len() <= 3 && model.backlog == 0.0, "{settled:?}");
        let slots = model.slots();
        model.steps.iter_mut().for_each(|step| step.parallelism = step.parallelism.min((slots * 3 / 4).max(1)));
        prop_assert!(slots == 1 || model.capacity() * 0.8 < arrival, "a quarter of {slots} slots are spare");
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn no_input_yields_nan_or_a_panic((job, windows) in wild_run(), outlooks in vec(option::of(wild_outlook()), 2), ds2 in any::<bool>()) {
        let policy = policy(if ds2 { "scaler = 'ds2'" } else { "lag_objective = '2s'" });
        let (mut history, mut learned) = (discriminator::History::default(), scaler::Learned::default());
        let mut allocator = receiver_allocator::Sources::default();
        for (number, (length, operators)) in windows.into_iter().enumerate() {
            let snapshot = Snapshot {
                target: Target::new("model", "wild"),
                at: Time::from_millis(20_000 * (1 + number as i64)),
                period: Seconds(20.0),
                job: job.clone(),
                metrics: Metrics::Measured(Window { length: Seconds(length), nodes: vec!["a".into(), "b".into()], operators }),
            };
            let diagnosis = over_the_bus(&history.diagnose(&policy, snapshot).unwrap());
            over_the_bus(&allocator.forecast(&policy, &diagnosis));
            let source = |it: &Operator| SourceForecast { id: it.id.clone(), now: RecordsPerSec(100.0), channels: None, trend: outlooks[0].clone(), season: outlooks[1].clone() };
            let forecast = Forecast { target: diagnosis.target.clone(), at: diagnosis.at, sources: job.operators.iter().map(source).collect() };
            let verdict = over_the_bus(&scaler::answer(&policy, &diagnosis, Some(&forecast), &mut learned));
            if let Some(Verdict { advice: Advice::Propose(proposal), .. }) = verdict {
                let allowed = |(resize, operator): (&Resize, &Operator)| (1..=operator.max_parallelism).contains(&resize.to);
                prop_assert!(proposal.rescale.operators.iter().zip(&job.operators).all(allowed));
            }
        }
    }
}
