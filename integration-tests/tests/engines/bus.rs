//! The service kit against a real NATS server.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use config::{self, Override};
use proto_schemas::*;
use service_kit::bus::{Bucket, Bus};
use service_kit::local_nats::LocalNats;
use service_kit::{CancellationToken, Membership, Memory, Replica, Share};
use tempfile::TempDir;
use testbed::eventually;

use crate::PATIENCE;

async fn start() -> Result<(Bus, LocalNats, TempDir)> {
    let folder = tempfile::tempdir()?;
    let nats = LocalNats::start(folder.path()).await?;
    let bus = Bus::connect(&LocalNats::address(folder.path())?, Duration::from_secs(30)).await?;
    bus.provision().await?;
    Ok((bus, nats, folder))
}

#[tokio::test]
async fn a_snapshot_larger_than_the_payload_limit_arrives_whole() -> Result<()> {
    let (bus, _nats, _folder) = start().await?;
    let instances = Instances {
        input: (0..400_000).map(|rate| RecordsPerSec(rate.into())).collect(),
        ..Instances::default()
    };
    let window = Window { length: Seconds(1.0), nodes: Vec::new(), operators: vec![instances] };
    let target = Target::new("prod", "wide");
    let snapshot = Snapshot {
        target,
        at: Time::now(),
        period: Seconds(1.0),
        job: Job::default(),
        metrics: Metrics::Measured(window),
    };
    assert!(wire::encode(&snapshot, None)?.len() > 3 << 20);

    let mut subscription = bus.subscribe::<Snapshot>().await?;
    bus.publish(&snapshot).await?;
    assert!(subscription.next().await?.decode::<Snapshot>().unwrap().body == snapshot);
    let replayed = async || {
        ensure!(
            bus.kept::<Snapshot>(&snapshot.target.key()).await? == std::slice::from_ref(&snapshot)
        );
        Ok(())
    };
    eventually(PATIENCE, replayed).await
}

#[tokio::test]
async fn only_one_of_two_swaps_on_a_revision_wins() -> Result<()> {
    let (bus, _nats, _folder) = start().await?;
    let revision = bus.swap(Bucket::Records, "key", &1, 0).await?.unwrap();
    assert_eq!(bus.swap(Bucket::Records, "key", &2, 0).await?, None);
    assert!(bus.swap(Bucket::Records, "key", &3, revision).await?.is_some());
    assert_eq!(bus.get(Bucket::Records, "key").await?.value, Some(3));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reading_fails_when_its_server_goes_half_way() -> Result<()> {
    let (bus, nats, _folder) = start().await?;
    // More than one fetch takes.
    for key in 0..600 {
        bus.put(Bucket::Records, &key.to_string(), &key).await?;
    }
    let mut nats = Some(nats);
    let stop = |_: u32| {
        nats.take().map_or(Ok(()), |it| {
            futures::executor::block_on(it.stop(Duration::from_secs(PATIENCE)))
        })
    };
    let reading = bus.written_since(Bucket::Records, Default::default(), stop);
    assert!(tokio::time::timeout(Duration::from_secs(PATIENCE), reading).await?.is_err());
    Ok(())
}

#[tokio::test]
async fn the_journal_takes_each_entry_once_however_long_it_is() -> Result<()> {
    let (bus, _nats, _folder) = start().await?;
    let entry =
        |number| JournalEntry { target: None, number, at: Time::default(), event: Event::Resumed };
    let entries: Vec<_> = (1..=600).map(entry).collect();
    for batch in [&entries[..2], &entries[..3], &entries[1..]] {
        bus.append(batch).await?;
    }
    assert_eq!(bus.kept::<JournalEntry>("*").await?, entries);
    Ok(())
}

#[tokio::test]
async fn the_local_server_admits_nobody_without_its_token() -> Result<()> {
    let (_bus, _nats, folder) = start().await?;
    let without_token = config::Nats { token: None, ..LocalNats::address(folder.path())? };
    let error = Bus::connect(&without_token, Duration::ZERO).await.err().unwrap();
    assert!(error.to_string().contains("authorization"), "{error}");
    Ok(())
}

#[tokio::test]
async fn replicas_divide_targets_and_hand_over_what_they_learned() -> Result<()> {
    let (bus, _nats, folder) = start().await?;
    let join = async |name: &str| {
        let own_folder = folder.path().join(name).display().to_string();
        let config = Arc::new(config::load(None, &[Override::flag("data-dir", &own_folder)])?);
        let (membership, presence) = Membership::join(&bus, "scaler").await?;
        anyhow::Ok((
            Replica {
                service: "scaler",
                bus: bus.clone(),
                settings: tokio::sync::watch::Sender::new(config).subscribe(),
                membership,
                shutdown: CancellationToken::new(),
            },
            presence,
        ))
    };
    let ((first, leaving), (second, _staying)) = (join("first").await?, join("second").await?);
    let keys: Vec<_> = (0..100).map(|number| format!("job-{number}")).collect();
    let divided = async || {
        ensure!(keys.iter().all(|key| first.membership.owns(key) != second.membership.owns(key)));
        Ok(())
    };
    eventually(PATIENCE, divided).await?;
    let mut shares =
        [Share::of::<PowerDraw>(&first).await?, Share::of::<PowerDraw>(&second).await?];
    let draw_all = async || {
        for key in &keys {
            let (from, to, watts) = (Time::now(), Time::now(), Watts(1.0));
            let (account, basis, jobs) = (key.clone(), Default::default(), Default::default());
            bus.publish(&PowerDraw { account, from, to, watts, basis, jobs }).await?;
        }
        anyhow::Ok(())
    };
    draw_all().await?;
    for (replica, share) in [&first, &second].into_iter().zip(&mut shares) {
        for _ in keys.iter().filter(|key| replica.membership.owns(key)) {
            assert!(replica.membership.owns(share.next().await?.key()));
        }
    }
    let key = keys.iter().find(|key| first.membership.owns(key)).unwrap();

    let mut memory = Memory::<u32>::open(&first)?;
    *memory.recall(key).await = 42;
    memory.close().await;
    leaving.leave().await?;
    let moved = async || {
        ensure!(keys.iter().all(|key| second.membership.owns(key)));
        Ok(())
    };
    eventually(PATIENCE, moved).await?;
    let (inherited, drawn) = tokio::join!(biased; shares[1].next(), draw_all());
    assert_eq!(drawn.and(inherited)?.key(), keys[0]);
    assert_eq!(*Memory::<u32>::open(&second)?.recall(key).await, 42);
    Ok(())
}

#[tokio::test]
async fn a_broker_of_100_000_replicas_crosses_the_bus_and_explain_lists_them_all() -> Result<()> {
    let mut tidegate = testbed::Tidegate::new("[kafka.crowded]\nbrokers = '127.0.0.1:1'")?;
    let _nats = LocalNats::start(tidegate.folder()).await?;
    let bus =
        Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::from_secs(30)).await?;
    tidegate.spawn(&["serve", "tier-manager"])?;
    let snapshot = testbed::crowded_broker(100_000, 1);
    let cluster = ClusterSnapshot {
        cluster: snapshot.target.cluster.clone(),
        at: snapshot.at,
        period: Seconds(300.0),
        error: None,
        settings: None,
        slots: None,
        jobs: Vec::new(),
        brokers: Some(vec![1]),
        error_since: None,
    };
    let listed = async || {
        bus.publish(&cluster).await?;
        bus.publish(&BrokerSnapshot { at: Time::now(), ..snapshot.clone() }).await?;
        tokio::time::sleep(Duration::from_secs(3)).await;
        let view = tidegate.json(&["explain", "broker-1"]).await?;
        ensure!(view["replicas"].as_array().map(Vec::len) == Some(100_000), "{}", tidegate.log());
        ensure!(view["verdict"]["proposal"]["moves"][0].is_object());
        Ok(())
    };
    eventually(PATIENCE, listed).await
}
