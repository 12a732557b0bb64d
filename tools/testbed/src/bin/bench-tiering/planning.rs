//! One broker of 100,000 replicas, whose snapshots cross a real bus to the tier-manager's review.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use config::Kafka;
use proto_schemas::{BrokerSnapshot, Seconds, wire};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::crowded_broker;
use tier_manager::{Learned, review};

const REPLICAS: usize = 100_000;

pub async fn time() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let _nats = LocalNats::start(folder.path()).await?;
    let bus = Bus::connect(&LocalNats::address(folder.path())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    let mut news = bus.subscribe::<BrokerSnapshot>().await?;
    let (mut learned, mut crossings, mut plannings, mut size) =
        (Learned::default(), Vec::new(), Vec::new(), 0);
    for round in 0..21 {
        let mut sent = crowded_broker(REPLICAS, round);
        sent.at = sent.at + Seconds(20.0) * round as f64;
        size = wire::encode(&sent, None)?.len();
        let began = Instant::now();
        bus.publish(&sent).await?;
        let snapshot =
            news.next().await?.decode::<BrokerSnapshot>().context("it was garbled")?.body;
        crossings.push(began.elapsed());
        ensure!(snapshot == sent, "the snapshot changed on its way");
        let began = Instant::now();
        let review = review(&Kafka::default(), &snapshot, &mut learned);
        plannings.push(began.elapsed());
        ensure!(review.is_some_and(|it| it.verdict.proposal.is_some()), "nothing was proposed");
    }
    println!(
        "{REPLICAS} replicas, in a snapshot of {:.1} MB | least | median | most",
        size as f64 / 1e6
    );
    for (name, mut times) in
        [("encoding, the bus and decoding", crossings), ("planning", plannings)]
    {
        times.sort();
        println!(
            "{name} | {:.0?} | {:.0?} | {:.0?}",
            times[0],
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    Ok(())
}
