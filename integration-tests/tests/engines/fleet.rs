//! More clusters and larger replies than a real Flink can supply here, and jobs that go for good.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use proto_schemas::{Record, Target};
use service_kit::bus::{Bucket, Bus};
use service_kit::local_nats::LocalNats;
use testbed::{Flink, Manner, Setup, Size, StandInFleet, Tidegate, Workload, eventually};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{BRISK, PATIENCE};

#[tokio::test(flavor = "multi_thread")]
async fn more_clusters_than_open_files_are_measured_beside_many_that_hang() -> Result<()> {
    let flink = StandInFleet::start().await?;
    for number in 0..260 {
        let manner = if number % 13 < 3 { Manner::Hangs } else { Manner::Prompt };
        flink.add(number, Size { jobs: 1, operators: 2, width: 1 }, manner, false);
    }
    let mut tidegate = Tidegate::new(&flink.settings())?;
    tidegate.open_files = Some(160);
    tidegate.start(&[]).await?;
    let all_are_measured = async || {
        let status = tidegate.json(&["status"]).await?;
        let jobs = status["jobs"].as_array().into_iter().flatten();
        let measured = jobs.filter(|job| job["lag"].is_number()).count();
        ensure!(measured == 200, "{measured} are measured");
        Ok(())
    };
    eventually(PATIENCE, all_are_measured).await?;
    assert!(!tidegate.log().contains("open files"), "{}", tidegate.log());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn large_replies_of_all_clusters_take_turns_within_one_budget() -> Result<()> {
    const HALF: usize = 25 << 20;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let settings = format!("flink = '{}'", listener.local_addr()?);
    let (half_read, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (half_read.clone(), most.clone());
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let (half_read, most) = counts.clone();
            tokio::spawn(async move {
                ensure!(socket.read(&mut [0; 1024]).await? > 0);
                let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", 2 * HALF);
                socket.write_all(head.as_bytes()).await?;
                // Far more than the sockets hold, so the client is reading it.
                socket.write_all(&vec![0; HALF]).await?;
                most.fetch_max(half_read.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                tokio::time::sleep(Duration::from_millis(500)).await;
                half_read.fetch_sub(1, Ordering::SeqCst);
                Ok(socket.write_all(&vec![0; HALF]).await?)
            });
        }
    });
    let read = async |_| anyhow::Ok(flink::Client::new(&toml::from_str(&settings)?)?.slots().await);
    for reply in futures::future::try_join_all((0..5).map(read)).await? {
        assert!(matches!(reply, Err(flink::Error::Malformed { .. })), "{reply:?}");
    }
    assert!((1..=2).contains(&most.load(Ordering::SeqCst)), "{most:?}");
    Ok(())
}

#[tokio::test]
async fn the_record_and_journal_of_a_job_that_has_gone_are_deleted_unless_it_is_paused()
-> Result<()> {
    let flink = Flink::start(Setup::tuned()).await?;
    let tidegate =
        Tidegate::up(&format!("retention = '3s'\n{BRISK}"), &["--flink", &flink.url]).await?;
    let mut jobs = Vec::new();
    for name in ["gone", "paused", "running"] {
        jobs.push(Workload::new("1:3600").with("name", name).submit(&flink).await?);
        eventually(PATIENCE, async || tidegate.run(&["pause", name]).await).await?;
    }
    tidegate.run(&["resume", "gone"]).await?;
    tidegate.run(&["resume", "running"]).await?;
    flink.cancel(&jobs[1].id).await?;
    flink.cancel(&jobs[0].id).await?;

    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    let names = |targets: Vec<Option<Target>>| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            targets.into_iter().flatten().map(|it| it.name),
        ))
    };
    let is_deleted = async || {
        let records = bus.values::<Record>(Bucket::Records).await?.into_iter().map(|it| it.target);
        let entries = tidegate.journal().await?.into_iter().map(|it| it.target);
        let kept = [names(records.collect()), names(entries.collect())];
        ensure!(kept == [["paused", "running"]; 2], "{kept:?}");
        Ok(())
    };
    eventually(PATIENCE, is_deleted).await?;
    flink.stop().await
}
