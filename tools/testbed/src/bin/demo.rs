//! `make demo`: Tidegate scales a Flink SQL job on real Kafka while its load rises and falls, and
//! then spreads the hot key of another job.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::try_join;
use proto_schemas::{Event, Seconds, Stage, Time, grouped};
use service_kit::process::cancelled_by_signal;
use testbed::real::{self, Feed, Kind, RealJob};
use testbed::{Flink, Kafka, Setup, Sizes, Tidegate, Workload};
use wording::Wording;

const SCHEDULE: &str = "400:25,2000:75,400:90";
const LENGTH: Seconds = Seconds(190.0);
/// Without root there is no CPU quota, and only a job that waits can gain from more slots than cores.
const LOOKUP_MILLIS: u32 = 3;
const HOT_SCHEDULE: &str = "600:75";
const HOT_KEYS: &str = "even@7200,hot:shop:0.5@12000,even@1000000";
const OBJECTIVE: Seconds = Seconds(10.0);
const STATUS_EVERY: Seconds = Seconds(10.0);

#[tokio::main]
async fn main() -> Result<()> {
    let interrupted = cancelled_by_signal()?;
    println!("Starting a local Flink cluster and a Kafka broker.");
    let setup = Setup { real: true, ..Setup::tuned() };
    let engines = try_join(Flink::start(setup), Kafka::with_transactions());
    let Some((flink, kafka)) = interrupted.run_until_cancelled(engines).await.transpose()? else {
        return Ok(());
    };
    let mut tidegate = Tidegate::new("")?;
    let result = interrupted.run_until_cancelled(show(&flink, &kafka, &mut tidegate)).await;
    println!("Stopping Tidegate, NATS, Flink and Kafka.");
    tidegate.stop().await?;
    flink.stop().await?;
    result.unwrap_or(Ok(()))
}

async fn show(flink: &Flink, kafka: &Kafka, tidegate: &mut Tidegate) -> Result<()> {
    let objective = format!("{}s", OBJECTIVE.0);
    let arguments = [
        "--flink",
        &flink.url,
        "--kafka",
        &kafka.address,
        "--mode",
        "auto",
        "--lag-objective",
        &objective,
    ];
    println!("$ tidegate up {}", arguments.join(" "));
    tidegate.start(&arguments).await?;
    println!(
        "\nThe console is at {} and Flink's page at {}.",
        tidegate.console_link().await?,
        flink.url
    );
    println!("To look around from another terminal:");
    println!("  target/debug/tidegate --data-dir {} status\n", tidegate.folder().display());
    scale(flink, kafka, tidegate).await?;
    spread(flink, tidegate).await
}

async fn scale(flink: &Flink, kafka: &Kafka, tidegate: &Tidegate) -> Result<()> {
    println!(
        "Act 1. The SQL job \"orders\" filters JSON from Kafka: 400 records a second, 2,000 from 0:25, and 400 again from 1:40."
    );
    println!(
        "A function in it waits {LOOKUP_MILLIS} ms for each order, as for a remote lookup, so that it can use more slots than there are cores."
    );
    let job = RealJob::new("orders", Kind::Filter).with("lookup-ms", LOOKUP_MILLIS);
    real::create_topics(kafka, std::slice::from_ref(&job)).await?;
    let id = job.submit(flink, kafka, 2).await?;
    let feed = Feed::start(kafka, &[(&job, SCHEDULE.into())]).await?;
    let (starts, ends) = (feed.starts, feed.starts + LENGTH);
    let (sizes, ()) =
        try_join(Sizes::watch(flink, &id, ends), narrate(tidegate, "orders", starts, ends)).await?;
    feed.ended().await?;

    let truth = job.judge(kafka, starts).await?;
    ensure!(truth.is_exact(), "the results are wrong: {truth}");
    println!("\nSummary, from Kafka's records and Flink's REST API:");
    println!(
        "  {} records and {} results, each committed exactly once",
        grouped(truth.records),
        grouped(truth.results)
    );
    println!("  {} rescales", sizes.rescales);
    println!("  a peak lag of {}, against an objective of {OBJECTIVE}", truth.peak_lag());
    println!(
        "  {:.0} slot-seconds, where a fixed {} slots would take {:.0}",
        sizes.slot_seconds,
        sizes.most_slots,
        LENGTH.0 * sizes.most_slots as f64
    );
    flink.cancel(&id).await
}

async fn spread(flink: &Flink, tidegate: &Tidegate) -> Result<()> {
    println!(
        "\nAct 2. The job \"revenue\" uses DKG. Its 8 instances get 600 records a second, and can do 100 each."
    );
    println!("From 0:12 to 0:32, half of the records are for one shop.");
    let workload =
        Workload::skewed(HOT_SCHEDULE, tidegate).with("name", "revenue").with("keys", HOT_KEYS);
    let workload = workload.with("parallelism", 8).with("add-ms", 10).with("reveal-keys", true);
    let job = workload.with("grouping", "dkg,keyby").submit(flink).await?;
    narrate(tidegate, "revenue", job.starts, job.ends).await?;

    let audit = job.finish(flink, 60).await?;
    ensure!(audit.is_exact(), "the results are wrong: {audit:?}");
    println!("\nSummary, from the job's own records:");
    println!("  {} results, each equal to that of a plain keyBy", grouped(audit.results));
    for seconds in audit.sightings.values().filter(|seconds| seconds.len() > 1) {
        println!(
            "  the hot key reached {} instances, {} after it appeared",
            seconds.len(),
            Seconds(seconds[seconds.len() - 1])
        );
    }
    Ok(())
}

/// Prints each decision as it is journalled, and the job's state in between.
async fn narrate(tidegate: &Tidegate, name: &str, starts: Time, ends: Time) -> Result<()> {
    let clock = |at: Time| {
        let seconds = (at - starts).duration().as_secs();
        format!("{}:{:02}", seconds / 60, seconds % 60)
    };
    let (mut told, mut next_status) = (0, starts + Seconds(5.0));
    while Time::now() < ends {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let journal = tidegate.journal().await?.into_iter();
        for entry in
            journal.filter(|it| it.target.as_ref().is_some_and(|it| it.name == name)).skip(told)
        {
            told += 1;
            match &entry.event {
                Event::Change(change) if change.stage == Stage::Proposed => {
                    println!("\n{}  {}", clock(entry.at), change.text());
                    change
                        .origin
                        .rationale()
                        .iter()
                        .for_each(|why| println!("      Predicted: {}", why.prediction.text()));
                }
                Event::Change(change) if !change.stage.is_final() => {
                    println!("{}  {} {}", clock(entry.at), change.id, change.stage)
                }
                event => println!("{}  {}", clock(entry.at), event.text()),
            }
        }
        if Time::now() >= next_status {
            next_status = next_status + STATUS_EVERY;
            let status = &tidegate.json(&["status"]).await?["jobs"][0];
            let figures = status["arrival"]
                .as_f64()
                .zip(status["lag"].as_f64())
                .zip(status["slots"].as_u64());
            if let (Some(((arrival, lag), slots)), Some(state)) =
                (figures, status["state"].as_str())
            {
                println!(
                    "{}    {arrival:>5.0}/s arriving   lag {lag:.1} s   slots {slots}   {state}",
                    clock(Time::now())
                );
            }
        }
    }
    Ok(())
}
