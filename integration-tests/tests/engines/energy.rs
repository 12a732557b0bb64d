//! The ledger on a real bus. The test plays the collector, so that the true energy is known.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use energy_accountant::Resolution;
use proto_schemas::*;
use service_kit::bus::{Bucket, Bus};
use service_kit::local_nats::LocalNats;
use service_kit::{Membership, owner};
use testbed::{Tidegate, eventually};

use crate::PATIENCE;

const PERIOD: Seconds = Seconds(0.5);
const CURVE: &str = "curve = [100, 120, 140, 160, 180, 200, 220, 240, 260, 280, 300]";

/// Publishes a node at half load, each snapshot twice, until the ledger has one of them.
async fn until_booked(bus: &Bus, times: &mut Vec<Time>) -> Result<()> {
    let node = Node {
        id: "a".into(),
        host: "a".into(),
        cores: Cores(4.0),
        cpu: Some(Cores(2.0)),
        ..Node::default()
    };
    let began = Time::now();
    loop {
        let snapshot = NodeSnapshot {
            cluster: "prod".into(),
            at: Time::now(),
            period: PERIOD,
            nodes: vec![node.clone()],
            ..Default::default()
        };
        bus.publish(&snapshot).await?;
        bus.publish(&snapshot).await?;
        tokio::time::sleep(PERIOD.duration()).await;
        if bus
            .latest::<PowerDraw>(&cluster_key("prod"))
            .await?
            .is_some_and(|it| it.to == snapshot.at)
        {
            times.push(snapshot.at);
            return Ok(());
        }
        ensure!(Time::now() - began < Seconds(PATIENCE as f64), "nothing is booked");
    }
}

#[tokio::test]
async fn no_window_is_lost_or_doubled_through_a_failover_a_restart_and_a_lost_store() -> Result<()>
{
    let settings = format!(
        "[energy]\nprice_per_kwh = 0.5\npue = 1.2\n[energy.hosts.a]\n{CURVE}\npowercap = '/no/such/powercap'"
    );
    let mut tidegate = Tidegate::new(&settings)?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    let (serve, mut times) = (["serve", "energy-accountant"], Vec::new());
    tidegate.spawn(&serve)?;
    until_booked(&bus, &mut times).await?;

    // Replicas are added until the newest has the cluster, and that one is killed.
    loop {
        let before = Membership::of(&bus, serve[1]).await?;
        tidegate.spawn(&serve)?;
        let joined = async || {
            Some(Membership::of(&bus, serve[1]).await?)
                .filter(|it| it.len() > before.len())
                .context("it has not joined")
        };
        let members = eventually(PATIENCE, joined).await?;
        until_booked(&bus, &mut times).await?;
        if owner(&members, &cluster_key("prod"))
            .is_some_and(|it| !before.iter().any(|old| old == it))
        {
            break;
        }
        tidegate.stop_newest().await?;
    }
    tidegate.kill().await?;
    until_booked(&bus, &mut times).await?;
    tidegate.stop().await?;
    std::fs::remove_dir_all(tidegate.folder().join(serve[1]))?;
    tidegate.spawn(&serve)?;
    until_booked(&bus, &mut times).await?;

    // The first of these is read by the minute, and the second by the longest pages that fit.
    let (from, seconds) = (times[0].0.to_string(), (times[times.len() - 1] - times[0]).0);
    let report: EnergyReport =
        serde_json::from_value(tidegate.json(&["energy", "--by", "node", "--from", &from]).await?)?;
    assert!((report.total.kwh * 3.6e6 - 200.0 * seconds).abs() < 1.0, "{report:?} in {seconds} s");
    assert_eq!(report.total.basis, Basis::Modelled);
    // Reading a float from JSON can change its last bit.
    assert!((report.total.cost.unwrap() / report.total.kwh - 1.2 * 0.5).abs() < 1e-12);
    let [by_minute, by_hour] =
        [tidegate.json(&["energy"]).await?, tidegate.json(&["energy", "--from", "30d"]).await?];
    assert!(
        (by_minute["total"]["kwh"].as_f64().unwrap() / by_hour["total"]["kwh"].as_f64().unwrap()
            - 1.0)
            .abs()
            < 1e-9
    );
    assert!(tidegate.run(&["energy", "--csv"]).await?.contains("\nprod,unallocated,,,0.0"));
    assert!(tidegate.log().contains(
        "the power of a is modelled, since its meter fails: cannot read /no/such/powercap"
    ));
    Ok(())
}

/// A replica can die with its open page written long before the finished one.
#[tokio::test]
async fn a_format_1_page_is_continued_and_finished_pages_count_once_and_take_no_key() -> Result<()>
{
    let mut tidegate = Tidegate::new(&format!("[energy.hosts.a]\n{CURVE}"))?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    let (account, start) =
        (cluster_key("prod"), Resolution::Minute.start_of(Time::now()) - Seconds(180.0));
    let page = |minute: f64, seconds, joules| LedgerPage {
        account: account.clone(),
        cluster: "prod".into(),
        start: start + Seconds(60.0 * minute),
        booked_to: start + Seconds(60.0 * minute + seconds),
        covered: Seconds(seconds),
        nodes: [("a".into(), Use { base: Joules(joules), ..Use::default() })].into(),
        ..LedgerPage::default()
    };
    let old_key = format!("{account}.{}", start.millis());
    bus.put(Bucket::EnergyMinutes, &old_key, &page(0.0, 30.0, 1000.0)).await?;
    bus.archive(Bucket::EnergyMinutes, &page(1.0, 60.0, 7.0)).await?;

    let mut times = Vec::new();
    tidegate.spawn(&["serve", "energy-accountant"])?;
    until_booked(&bus, &mut times).await?;
    let from = start.0.to_string();
    let report: EnergyReport =
        serde_json::from_value(tidegate.json(&["energy", "--by", "node", "--from", &from]).await?)?;
    let expected = 1007.0 + 200.0 * ((times[0] - start).0 - 90.0);
    assert!((report.total.kwh * 3.6e6 - expected).abs() < 1.0, "{report:?} is not {expected} J");
    let keys = bus.keys(Bucket::EnergyMinutes, ">").await?;
    assert_eq!(keys.len(), 2, "{keys:?}");
    Ok(())
}

#[tokio::test]
async fn a_host_with_a_working_exporter_is_measured_and_its_jobs_shares_are_not() -> Result<()> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let settings = format!(
        "[energy.hosts.a]\n{CURVE}\nprometheus = 'http://{}/{{host}}'",
        listener.local_addr()?
    );
    let exporter = axum::Router::new()
        .route("/a", axum::routing::get(async || "scaph_host_power_microwatts 170000000\n"));
    tokio::spawn(async { axum::serve(listener, exporter).await });
    let mut tidegate = Tidegate::new(&settings)?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    tidegate.spawn(&["serve", "energy-accountant"])?;
    for _ in 0..2 {
        until_booked(&bus, &mut Vec::new()).await?;
    }
    let draw = bus.latest::<PowerDraw>(&cluster_key("prod")).await?.context("it has gone")?;
    assert_eq!((draw.watts, draw.basis), (Watts(170.0), Basis::Measured));
    assert_eq!(tidegate.json(&["energy"]).await?["rows"][0]["basis"], "modelled");
    Ok(())
}
