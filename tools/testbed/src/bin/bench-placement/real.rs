//! Each topology on four supervisors, first as Storm places it and then as a placer does. The spouts
//! send as fast as they are acknowledged, and the pool releases the nodes that are emptied.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use proto_schemas::{BytesPerSec, Stage};
use testbed::{Storm, Tidegate, eventually};
use wording::Wording;

const OPTIONS: &str = "executors=8 spouts=4 service-micros=200 message-bytes=4000 pending=10";
const WINDOWS: usize = 3;
const WINDOW: Duration = Duration::from_secs(8);
const WARM_UP: Duration = Duration::from_secs(15);

pub async fn compare(topologies: &[String]) -> Result<()> {
    println!(
        "Bolts spend their service time parked. Each cell is the mean of {WINDOWS} windows, with the range."
    );
    println!(
        "topology | placement | nodes | messages a second | latency, ms | sent between nodes | bytes a message | modelled W | J a million"
    );
    for kind in topologies {
        for placer in ["erdm", "default"] {
            run(kind, placer).await?;
        }
    }
    Ok(())
}

async fn run(kind: &str, placer: &str) -> Result<()> {
    let storm = Storm::start(4).await?;
    let settings = storm.settings(&format!(
        "window = '4s'\n[defaults]\nlag_objective = '12s'\nverify_for = '5s'\nplacer = '{placer}'\n\
         [jobs.bench]\nmode = 'approve'\nmin_parallelism = 8\noperators.messages.exclude = true\n\
         [pools.prod]\nnodes = {:?}\nslots = 2\ndocker = true\nmode = 'auto'\nrelease_after = '1s'",
        storm.supervisors
    ));
    storm.submit("bench", &format!("kind={kind} {OPTIONS}")).await?;
    eventually(180, async || {
        storm
            .acknowledged("bench")
            .and_then(|it| Some(()).filter(|()| it.0 > 0.0).context("it is idle"))
    })
    .await?;
    let tidegate = Tidegate::up(&settings, &[]).await?;
    tokio::time::sleep(WARM_UP).await;
    measure(&storm, &tidegate, &format!("{kind} | round robin")).await?;

    let approve = async || {
        let view = tidegate.json(&["explain", "bench"]).await?;
        let id =
            view["change"]["id"].as_str().filter(|_| view["change"]["rearrangement"].is_object());
        tidegate.run(&["approve", id.with_context(|| view["placement"].to_string())?]).await
    };
    if let Err(error) = eventually(15, approve).await {
        println!("{kind} | {placer} | it proposes nothing: {error:#}");
        return Ok(());
    }
    let ended = async || {
        let mut changes = tidegate.changes("bench").await?.into_iter();
        changes
            .find(|it| it.stage.is_final() && it.stage != Stage::Rejected)
            .context("it has not ended")
    };
    let change = eventually(300, ended).await.with_context(|| tidegate.log())?;
    ensure!(change.stage == Stage::Done, "{}", change.text());
    // A second plan would keep the pool from releasing anything.
    tidegate.run(&["pause", "bench"]).await?;
    let released = async || {
        let nodes = tidegate.json(&["explain", "@nodes"]).await?["snapshot"]["nodes"].take();
        ensure!(
            nodes.as_array().map(Vec::len) == Some(storm.hosts_with_workers().len()),
            "{nodes}"
        );
        Ok(())
    };
    eventually(120, released).await?;
    measure(&storm, &tidegate, &format!("{kind} | {placer}")).await
}

async fn measure(storm: &Storm, tidegate: &Tidegate, label: &str) -> Result<()> {
    let read = async || {
        let energy = tidegate.json(&["energy"]).await?;
        let [kwh, covered] = [&energy["total"]["kwh"], &energy["clusters"][0]["covered"]]
            .map(|it| it.as_f64().unwrap_or(0.0));
        anyhow::Ok((
            Instant::now(),
            storm.acknowledged("bench")?,
            storm.bytes_sent()?,
            kwh * 3.6e6,
            covered,
        ))
    };
    let (mut before, mut windows) = (read().await?, Vec::new());
    for _ in 0..WINDOWS {
        tokio::time::sleep(WINDOW).await;
        let now = read().await?;
        let (seconds, messages, bytes) =
            ((now.0 - before.0).as_secs_f64(), now.1.0 - before.1.0, now.2 - before.2);
        let watts = (now.3 - before.3) / (now.4 - before.4);
        windows.push([
            messages / seconds,
            (now.1.1 - before.1.1) / messages * 1e3,
            bytes / seconds,
            bytes / messages,
            watts,
            watts * seconds / messages * 1e6,
        ]);
        before = now;
    }
    let cell = |column: usize| {
        let values = || windows.iter().map(|window| window[column]);
        let (mean, least, most) = (
            values().sum::<f64>() / WINDOWS as f64,
            values().fold(f64::MAX, f64::min),
            values().fold(0.0, f64::max),
        );
        match column {
            2 => BytesPerSec(mean).to_string(),
            1 | 4 => format!("{mean:.1} ({least:.1}–{most:.1})"),
            _ => format!("{mean:.0} ({least:.0}–{most:.0})"),
        }
    };
    println!(
        "{label} | {} | {}",
        storm.hosts_with_workers().len(),
        Vec::from_iter((0..6).map(cell)).join(" | ")
    );
    Ok(())
}
