//! Clients that connect and then stall.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use integration_tests::PATIENCE;
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use testbed::Tidegate;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::{http, status};

/// What a limit of 1,024 leaves beside a collector that takes 600.
const DESCRIPTORS: u64 = 424;

#[tokio::test]
async fn more_stalled_clients_than_descriptors_are_all_dropped_and_use_none_up() -> Result<()> {
    let mut tidegate = Tidegate::new("")?;
    let id = tidegate.spawn(&["up", "--spark"])?;
    let limit = Rlimit { current: Some(DESCRIPTORS), maximum: Some(DESCRIPTORS) };
    prlimit(Pid::from_raw(id.try_into()?), Resource::Nofile, limit)?;
    let (console, token) = (tidegate.console().await?, tidegate.console_token().await?);

    let half_an_order = format!(
        "POST /api/orders HTTP/1.1\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: 99\r\n\r\n{{"
    );
    let stall = async |nth: u64| {
        // In turn, so that the kernel's backlog does not overflow at once and lose some unseen.
        sleep(Duration::from_millis(nth)).await;
        let mut stream = TcpStream::connect(console.trim_start_matches("http://")).await?;
        let start = match nth {
            ..10 => &half_an_order,
            _ if nth.is_multiple_of(2) => "GET / HTTP/1.1\r\nhost: local",
            _ => "",
        };
        stream.write_all(start.as_bytes()).await?;
        // An end and a reset both mean that it was dropped.
        let _ = stream.read_to_end(&mut Vec::new()).await;
        anyhow::Ok(())
    };
    let all_dropped = timeout(Duration::from_secs(PATIENCE), try_join_all((0..500).map(stall)));
    let descriptors_last = async {
        loop {
            let open = std::fs::read_dir(format!("/proc/{id}/fd")).unwrap().count() as u64;
            assert!(open < DESCRIPTORS * 3 / 4, "{open} descriptors are open");
            sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        dropped = all_dropped => dropped.context("some connections are held")??,
        never = descriptors_last => never,
    };
    assert_eq!(status(http().get(format!("{console}/api/fleet"))).await?, 200);
    assert!(!tidegate.log().contains("Too many open files"), "{}", tidegate.log());
    Ok(())
}
