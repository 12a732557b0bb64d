//! Sharing out a node's power, booking it, and reporting it.

use std::collections::BTreeMap;

use config::Energy;
use energy_accountant::{Powers, Report, Resolution, book, of_disks, of_nodes};
use proptest::collection::vec;
use proptest::prelude::*;
use proto_schemas::*;

fn settings() -> Energy {
    toml::from_str("[hosts.'*']\ncurve = [100, 120, 140, 160, 180, 200, 220, 240, 260, 280, 300]")
        .unwrap()
}

/// Each node has 4 slots and 4 cores. The job holds `slots` of the first.
pub fn cluster(nodes: usize, slots: u32, load: f64) -> NodeSnapshot {
    let node = |at: usize| Node {
        id: format!("tm-{at}"),
        host: format!("host-{at}"),
        slots: 4,
        free_slots: 4 - slots.saturating_sub(4 * at as u32).min(4),
        cores: Cores(4.0),
        memory: Bytes(0),
        cpu: Some(Cores(4.0 * load)),
    };
    let nodes: Vec<_> = (0..nodes).map(node).collect();
    let slots = nodes
        .iter()
        .filter(|it| it.free_slots < 4)
        .map(|it| (it.id.clone(), 4 - it.free_slots))
        .collect();
    let tenants = vec![Tenant { name: "orders".into(), run_id: "run".into(), slots, layout: None }];
    NodeSnapshot {
        cluster: "prod".into(),
        period: Seconds(10.0),
        nodes,
        tenants,
        ..NodeSnapshot::default()
    }
}

/// A source and a count on the first node, each busy by this share.
fn job(busy: [f64; 2]) -> Snapshot {
    let operator = |name: &str| Operator {
        id: name.into(),
        name: name.into(),
        parallelism: 1,
        max_parallelism: 1,
        sharing_group: 0,
        partitions: None,
        split: None,
        pin: None,
    };
    let instances = |busy| Instances {
        node: vec![0],
        input: vec![RecordsPerSec(1000.0)],
        busy: Some(vec![Ratio(busy)]),
        ..Instances::default()
    };
    let edges = vec![Edge { from: 0, to: 1, routing: Routing::Keyed }];
    Snapshot {
        target: Target::new("prod", "orders"),
        at: Time::default(),
        period: Seconds(10.0),
        job: Job { operators: ["read", "count"].map(operator).into(), edges, ..Job::default() },
        metrics: Metrics::Measured(Window {
            length: Seconds(10.0),
            nodes: vec!["tm-0".into()],
            operators: busy.map(instances).into(),
        }),
    }
}

fn sum_of_jobs(powers: &Powers) -> f64 {
    powers.jobs.values().flat_map(|operators| operators.values()).map(|it| it.total().0).sum()
}

/// Books each reading, given by its second, and reports on everything.
fn ledger(readings: &[(i64, Powers)], by: Breakdown) -> EnergyReport {
    let (mut pages, mut last) = (BTreeMap::new(), LedgerPage::default());
    for (second, powers) in readings {
        for page in book(
            &last.clone(),
            Resolution::Minute,
            Time::from_millis(1_800_000_000_000 + second * 1000),
            Seconds(10.0),
            powers,
        ) {
            pages.insert(page.start, page.clone());
            last = page;
        }
    }
    let query =
        EnergyQuery { from: Time::default(), to: Time::from_millis(i64::MAX), by, spans: 0 };
    let mut report = Report::new(&query);
    pages.values().for_each(|page| report.add(page));
    report.finish(&settings())
}

#[test]
fn at_any_load_base_stays_100_watts_and_the_parts_add_up_to_the_total() {
    for (load, watts) in [(0.0, 100.0), (0.5, 200.0), (1.0, 300.0), (3.0, 300.0)] {
        let powers =
            of_nodes(&settings(), &cluster(1, 1, load), &[&job([0.2, 0.6])], &BTreeMap::new());
        let total = powers.total();
        assert_eq!((total.base.0, total.total().0, total.basis), (100.0, watts, Basis::Modelled));
        assert!((sum_of_jobs(&powers) - watts).abs() < 1e-9);
        let count = powers.jobs["orders"]["count"];
        assert!(
            count.base.0 == 12.5 && (count.dynamic.0 - 0.75 * (watts - 100.0)).abs() < 1e-9,
            "{count:?}"
        );
        assert_eq!(powers.jobs[UNALLOCATED][UNALLOCATED].base.0, 75.0);
    }
}

#[test]
fn task_managers_that_share_a_host_share_its_watts() {
    let mut cluster = cluster(2, 1, 0.25);
    cluster.nodes[1].host = cluster.nodes[0].host.clone();
    assert_eq!(of_nodes(&settings(), &cluster, &[], &BTreeMap::new()).total().total().0, 200.0);
}

#[test]
fn savings_count_only_released_nodes() {
    let saved = |nodes_later| {
        let powers = |nodes, slots| {
            of_nodes(&settings(), &cluster(nodes, slots, 0.1), &[], &BTreeMap::new())
        };
        let readings =
            Vec::from_iter((1..=20).map(|at| {
                (at * 10, if at <= 10 { powers(4, 16) } else { powers(nodes_later, 4) })
            }));
        (ledger(&readings, Breakdown::Node).clusters[0].saved_against_peak.kwh * 3.6e6).round()
    };
    assert_eq!([saved(4), saved(1)], [0.0, 3.0 * 100.0 * 100.0]);
}

#[test]
fn a_figure_is_measured_only_if_all_of_it_is() {
    let metered = of_nodes(
        &settings(),
        &cluster(2, 1, 0.5),
        &[&job([0.2, 0.6])],
        &[("host-0".into(), Watts(80.0))].into(),
    );
    let bases = |seconds: &[i64], by| {
        let report = ledger(&Vec::from_iter(seconds.iter().map(|it| (*it, metered.clone()))), by);
        assert_eq!(report.total.basis, Basis::Modelled);
        report.rows.iter().filter(|it| it.amounts.basis == Basis::Measured).count()
    };
    assert_eq!(
        [
            bases(&[10, 20], Breakdown::Node),
            bases(&[10, 20], Breakdown::Job),
            bases(&[10, 90], Breakdown::Node)
        ],
        [1, 0, 0]
    );
}

#[test]
fn a_job_is_charged_for_each_million_records_that_its_sources_read() {
    let powers = of_nodes(&settings(), &cluster(1, 4, 0.5), &[&job([0.2, 0.6])], &BTreeMap::new());
    let row = ledger(&[(10, powers)], Breakdown::Job).rows.remove(0);
    assert_eq!(
        (row.job.as_deref(), row.amounts.joules_per_million_records.map(f64::round)),
        (Some("orders"), Some(200_000.0))
    );
}

#[test]
fn disks_draw_by_their_tier() {
    let dir = |tier| LogDir {
        path: String::new(),
        tier: Some(tier),
        capacity: Bytes(0),
        stored: Bytes::of(2e12),
        usable: Bytes(0),
        closed: false,
    };
    let powers = of_disks(&Target::broker("prod", 1), &[dir(Tier::Ssd), dir(Tier::Hdd)]);
    assert_eq!(
        [powers.jobs["disks"]["SSD"].dynamic.0, powers.nodes["broker-1"].dynamic.0],
        [2.4, 3.7]
    );
}

proptest! {
    #![proptest_config(crate::properties::seeded(200))]

    #[test]
    fn readings_that_come_twice_late_or_not_at_all_book_each_second_once(seconds in vec(0..290i64, 1..40)) {
        let powers = of_nodes(&settings(), &cluster(1, 1, 0.5), &[&job([0.2, 0.6])], &BTreeMap::new());
        let readings = Vec::from_iter(seconds.iter().map(|second| (*second, powers.clone())));
        let expected = 200.0 * (seconds.iter().max().unwrap() - seconds[0] + 10) as f64;
        for by in [Breakdown::Job, Breakdown::Operator, Breakdown::Node] {
            let joules: f64 = ledger(&readings, by).rows.iter().map(|row| row.amounts.kwh * 3.6e6).sum();
            prop_assert!((joules - expected).abs() < 1e-3, "{joules} {expected}");
        }
    }
}
