//! CPU, memory and latency of `tidegate up` in auto mode, by the size of the fleet.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proto_schemas::wire::Message;
use proto_schemas::{Advice, Event, JournalEntry, Snapshot, Stage, Time, Verdict};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::chart::{Chart, Panel};
use testbed::{Size, StandIn, Tidegate, usage};

/// Of each job.
pub const USUAL: Size = Size { jobs: 1, operators: 20, width: 16 };

const MINUTE: Duration = Duration::from_secs(60);

/// In milliseconds from the end of a snapshot.
#[derive(Default)]
struct Delays {
    /// Until the scaler's answer, of any kind, was on the bus.
    verdicts: Vec<f64>,
    /// Until the proposal was in the journal.
    proposals: Vec<f64>,
    applied: usize,
}

/// `tidegate up` in auto mode, with the ids of its process and of its NATS server's.
pub async fn up(flink: &StandIn) -> Result<(Tidegate, [u32; 2])> {
    let mut tidegate = Tidegate::new("")?;
    let process = tidegate.spawn(&["up", "--flink", &flink.url, "--mode", "auto"])?;
    tidegate.console().await?;
    Ok((tidegate, [process, usage::nats_of(process)?]))
}

/// The cores that each process uses in the coming span.
pub async fn cores(processes: &[u32], span: Duration) -> Result<Vec<f64>> {
    let read = || processes.iter().map(|it| usage::cpu(*it)).collect::<Result<Vec<_>>>();
    let before = read()?;
    tokio::time::sleep(span).await;
    Ok(read()?
        .iter()
        .zip(before)
        .map(|(after, before)| (after - before) / span.as_secs_f64())
        .collect())
}

pub async fn run(fleets: &[usize], minutes: u32) -> Result<Chart> {
    println!(
        "\n| Jobs | Cores in each minute | Of them NATS | Peak MB | Of it NATS | To a verdict, ms: median, p99 | To a journalled proposal | Proposals, applied |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut rows = Vec::new();
    for &jobs in fleets {
        let flink = StandIn::start(Size { jobs, ..USUAL }).await?;
        flink.churn();
        let (mut tidegate, processes) = up(&flink).await?;
        tokio::time::sleep(MINUTE).await;
        let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
        let (mut delays, mut used) = (Delays::default(), Vec::new());
        let measure = async {
            for _ in 0..minutes {
                used.push(cores(&processes, MINUTE).await?);
            }
            anyhow::Ok(())
        };
        tokio::select! {
            measured = measure => measured?,
            listened = listen(&bus, &mut delays) => listened?,
        }
        delays.verdicts.sort_by(f64::total_cmp);
        delays.proposals.sort_by(f64::total_cmp);
        let [own, nats] =
            [usage::peak_megabytes(processes[0])?, usage::peak_megabytes(processes[1])?];
        let status = tidegate.json(&["status"]).await?;
        let measured = status["jobs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| it["lag"].is_number())
            .count();
        ensure!(
            measured * 100 >= jobs * 95,
            "only {measured} of {jobs} jobs are measured:\n{}",
            tidegate.log()
        );
        println!(
            "| {jobs} | {} | {:.3} | {:.0} | {nats:.0} | {} | {} | {}, {} |",
            Vec::from_iter(used.iter().map(|it| format!("{:.3}", it[0] + it[1]))).join(", "),
            used.iter().map(|it| it[1]).sum::<f64>() / used.len() as f64,
            own + nats,
            spread(&delays.verdicts),
            spread(&delays.proposals),
            delays.proposals.len(),
            delays.applied
        );
        tidegate
            .log()
            .lines()
            .filter(|it| !it.contains(r#""level":"INFO""#))
            .take(3)
            .for_each(|it| println!("{it}"));
        tidegate.stop().await?;
        let most_cores = used.iter().map(|it| it[0] + it[1]).fold(0.0, f64::max);
        let p99 = quantile(&delays.proposals, 0.99).context("nothing was proposed")?;
        rows.push((format!("{jobs} jobs"), [most_cores, own + nats, p99]));
    }
    let panel = |name, mark, decimals| Panel { name, mark, goal: None, decimals };
    Ok(Chart {
        title: "Tidegate and NATS together. Shorter is better. Solid: the goal for 1,000 jobs.",
        panels: [
            panel("Cores, in the busiest minute", 1.0, 2),
            panel("Peak MB", 1000.0, 0),
            panel("To a proposal: p99, ms", 250.0, 0),
        ],
        rows,
    })
}

async fn listen(bus: &Bus, delays: &mut Delays) -> Result<()> {
    let (mut verdicts, mut journal) =
        (bus.subscribe::<Verdict>().await?, bus.subscribe::<JournalEntry>().await?);
    // A snapshot is dated by Flink's counters, which may be seconds old, so delays run from its arrival.
    let (mut snapshots, mut arrived) = (bus.subscribe::<Snapshot>().await?, HashMap::new());
    let (mut proposed, since) = (HashMap::new(), |at: Time| (Time::now() - at).0 * 1000.0);
    loop {
        tokio::select! {
            biased;
            delivery = snapshots.next() => {
                let Some(snapshot) = delivery?.decode::<Snapshot>().map(|it| it.body) else { continue };
                arrived.insert(snapshot.key(), Time::now());
            }
            delivery = verdicts.next() => {
                let Some(verdict) = delivery?.decode::<Verdict>().map(|it| it.body) else { continue };
                let Some(&began) = arrived.get(&verdict.key()) else { continue };
                delays.verdicts.push(since(began));
                if let Advice::Propose(_) = verdict.advice {
                    proposed.insert(verdict.key(), began);
                }
            }
            delivery = journal.next() => {
                let Some(entry) = delivery?.decode::<JournalEntry>().map(|it| it.body) else { continue };
                let Event::Change(change) = &entry.event else { continue };
                delays.applied += usize::from(change.stage == Stage::Verifying);
                if change.stage == Stage::Proposed {
                    delays.proposals.extend(proposed.get(&entry.key()).copied().map(since));
                }
            }
        }
    }
}

fn spread(sorted: &[f64]) -> String {
    let both = quantile(sorted, 0.5).zip(quantile(sorted, 0.99));
    both.map_or("none".into(), |(median, p99)| format!("{median:.0}, {p99:.0}"))
}

fn quantile(sorted: &[f64], share: f64) -> Option<f64> {
    sorted.get(((sorted.len() as f64 * share).ceil() as usize).saturating_sub(1)).copied()
}
