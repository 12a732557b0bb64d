//! The ends of the range: one idle job, one very wide job, and what is past the limits.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use proto_schemas::Stage;
use rustix::process::Signal;
use testbed::{Size, StandIn, Tidegate, eventually, free_port, usage};

use crate::cost::{self, USUAL};

const RUNS: usize = 3;

pub async fn idle() -> Result<()> {
    let flink = StandIn::start(USUAL).await?;
    let mut running = Vec::new();
    for _ in 0..RUNS {
        let (mut tidegate, address) = (Tidegate::new("")?, format!("127.0.0.1:{}", free_port()?));
        let (http, began) = (reqwest::Client::builder().no_proxy().build()?, Instant::now());
        let process = tidegate.spawn(&["up", "--flink", &flink.url, "--listen", &address])?;
        let lists_the_job = async || {
            Some(
                http.get(format!("http://{address}/api/fleet"))
                    .send()
                    .await
                    .ok()?
                    .text()
                    .await
                    .ok()?
                    .contains("job-0"),
            )
        };
        while lists_the_job().await != Some(true) {
            ensure!(began.elapsed().as_secs() < 60, "{}", tidegate.log());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        running.push((tidegate, process, began.elapsed().as_secs_f64()));
    }
    tokio::time::sleep(Duration::from_secs(30)).await;
    let processes = running.iter().map(|(_, process, _)| Ok([*process, usage::nats_of(*process)?]));
    let processes = processes.collect::<Result<Vec<_>>>()?;
    let cores = cost::cores(processes.as_flattened(), Duration::from_secs(60)).await?;
    println!();
    for (((mut tidegate, _, ready), [own, nats]), cores) in
        running.into_iter().zip(processes).zip(cores.chunks(2))
    {
        println!(
            "One idle job: listed by the console after {ready:.2} s; {:.0} MB and {:.2}% of a core, and NATS {:.0} MB and {:.2}%.",
            usage::peak_megabytes(own)?,
            100.0 * cores[0],
            usage::peak_megabytes(nats)?,
            100.0 * cores[1]
        );
        tidegate.stop().await?;
    }
    Ok(())
}

pub async fn wide() -> Result<()> {
    let flink = StandIn::start(Size { width: 1000, ..USUAL }).await?;
    flink.load(1.6);
    let (mut tidegate, processes) = cost::up(&flink).await?;
    let cores: f64 = cost::cores(&processes, Duration::from_secs(60)).await?.iter().sum();
    let done = async || {
        let changes = tidegate.changes("job-0").await?;
        changes.into_iter().find(|it| it.stage == Stage::Done).context("no change is done")
    };
    let change = eventually(240, done).await.with_context(|| tidegate.log())?;
    let rescale = change.action.rescale().context("it is no rescale")?;
    println!(
        "\nA job of 20,000 instances went from {} to {} slots, and that was verified. With NATS, it took {cores:.3} cores and {:.0} MB.",
        rescale.slots_from,
        rescale.slots_to,
        usage::peak_megabytes(processes[0])? + usage::peak_megabytes(processes[1])?
    );
    tidegate.stop().await.map(drop)
}

pub async fn limits() -> Result<()> {
    println!();
    let cases = [
        (Size { jobs: 2001, ..USUAL }, &["status"][..]),
        (Size { operators: 501, ..USUAL }, &["explain", "job-0"]),
        (Size { width: 5001, ..USUAL }, &["explain", "job-0"]),
    ];
    for (size, command) in cases {
        let (flink, began) = (StandIn::start(size).await?, Instant::now());
        let (mut tidegate, _) = cost::up(&flink).await?;
        let refusal = async || {
            let text = tidegate.run(command).await?;
            text.lines()
                .find(|line| line.contains("the limit is"))
                .map(String::from)
                .context(text.clone())
        };
        let refusal = eventually(60, refusal).await?;
        println!("After {:.1} s: {refusal}", began.elapsed().as_secs_f64());
        tidegate.stop().await?;
    }
    Ok(())
}

/// Twenty clusters each answer every request with 60 MB.
pub async fn large_replies() -> Result<()> {
    let reply = axum::body::Bytes::from(vec![b' '; 60_000_000]);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let server = tokio::spawn(
        axum::serve(listener, axum::Router::new().fallback(async || reply)).into_future(),
    );
    let section = |number| format!("[clusters.large-{number}]\nflink = '{address}'\n");
    let mut tidegate = Tidegate::new(&String::from_iter((0..20).map(section)))?;
    let process = tidegate.spawn(&["up"])?;
    tokio::time::sleep(Duration::from_secs(30)).await;
    let refused = tidegate.run(&["status"]).await?.matches("not JSON").count();
    println!(
        "\nOf 20 clusters that answer with 60 MB, {refused} were read to the end, in {:.0} MB.",
        usage::peak_megabytes(process)?
    );
    server.abort();
    tidegate.stop().await.map(drop)
}

pub async fn frozen_bus() -> Result<()> {
    let flink = StandIn::start(Size { jobs: 100, ..USUAL }).await?;
    for frozen_for in [0, 2, 15] {
        let (mut tidegate, [_, nats]) = cost::up(&flink).await?;
        tokio::time::sleep(Duration::from_secs(15)).await;
        testbed::signal(nats, Signal::STOP)?;
        tokio::time::sleep(Duration::from_secs(frozen_for)).await;
        let began = Instant::now();
        ensure!(tidegate.stop().await?, "{}", tidegate.log());
        println!(
            "SIGTERM {frozen_for} s after NATS froze: stopped in {:.1} s.",
            began.elapsed().as_secs_f64()
        );
    }
    Ok(())
}
