//! Data folders that earlier releases wrote. Each must open, whole, for ever.
//!
//! A fixture is the folder of a `tidegate up` that scaled the job "orders" of the cluster "prod" and
//! was then paused, without its token and logs, and with no expiry on what was learned.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_nats::jetstream::stream::{Compression, Config};
use proto_schemas::{Event, Reservations, Stage, Target, cluster_key, wire};
use serde::Deserialize;
use service_kit::Store;
use service_kit::bus::{Bucket, Bus};
use service_kit::local_nats::LocalNats;
use testbed::{Tidegate, free_port};

#[derive(Deserialize)]
struct Saved<T> {
    state: T,
}

#[tokio::test]
async fn format_1_opens_whole() -> Result<()> {
    let mut tidegate =
        Tidegate::new(&format!("[clusters.prod]\nflink = '127.0.0.1:{}'", free_port()?))?;
    let unpack = std::process::Command::new("tar")
        .args(["-xzf", "fixtures/format-1.tar.gz", "-C"])
        .arg(tidegate.folder())
        .status();
    ensure!(unpack?.success());
    let key = Target::new("prod", "orders").key();

    let in_sled = Store::open(tidegate.folder(), "scaler")?
        .get::<Saved<scaler::Learned>>(&key)
        .unwrap()
        .state;
    let learned = serde_json::to_value(in_sled)?;
    assert!(
        learned["restarts"]["measured"].is_f64()
            && learned["operators"].as_array().unwrap().len() == 4
    );
    assert!(
        Store::open(tidegate.folder(), "discriminator")?
            .get::<Saved<discriminator::History>>(&key)
            .is_some()
    );

    tidegate.start(&[]).await?;
    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    let on_the_bus = bus
        .get::<Saved<scaler::Learned>>(Bucket::Learned, &format!("scaler.{key}"))
        .await?
        .value
        .unwrap();
    assert_eq!(serde_json::to_value(on_the_bus.state)?, learned);
    assert!(
        bus.get::<Saved<discriminator::History>>(Bucket::Learned, &format!("discriminator.{key}"))
            .await?
            .value
            .is_some()
    );
    assert!(
        bus.get::<Reservations>(Bucket::Reservations, &cluster_key("prod")).await?.value.is_some()
    );

    let stages: Vec<_> =
        tidegate.changes("orders").await?.iter().map(|change| change.stage).collect();
    assert_eq!(
        stages,
        [Stage::Proposed, Stage::Approved, Stage::Applying, Stage::Verifying, Stage::Done]
    );
    assert!(tidegate.run(&["resume", "orders"]).await?.contains("resumed"), "the pause was stored");
    let last = tidegate.journal().await?.pop().unwrap();
    assert_eq!((last.number, last.event), (7, Event::Resumed));
    Ok(())
}

#[test]
fn format_1_of_a_brokers_heat_opens_whole() -> Result<()> {
    let stored = std::fs::read("fixtures/format-1-tier-manager.msgpack")?;
    let learned = wire::decode::<tier_manager::Learned>(&stored)?.body;
    ensure!(
        rmp_serde::to_vec_named(&wire::Envelope { format: 1, trace: None, body: learned })?
            == stored
    );
    Ok(())
}

#[tokio::test]
async fn a_compressed_journal_is_no_longer_compressed() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let _nats = LocalNats::start(folder.path()).await?;
    let address = LocalNats::address(folder.path())?;
    let bus = Bus::connect(&address, Duration::from_secs(30)).await?;
    bus.provision().await?;

    let [url, token] = [address.url, address.token].map(|it| it.unwrap().expose().to_owned());
    let client = async_nats::ConnectOptions::with_token(token).connect(url).await?;
    let jetstream = async_nats::jetstream::new(client);
    let mut journal = jetstream.get_stream("TIDEGATE_JOURNAL").await?;
    let config = journal.cached_info().config.clone();
    assert_ne!(config.compression, Some(Compression::S2));

    let compressed = Config { compression: Some(Compression::S2), ..config.clone() };
    jetstream.update_stream(compressed).await?;
    bus.provision().await?;
    assert_eq!(journal.info().await?.config, config);
    Ok(())
}
