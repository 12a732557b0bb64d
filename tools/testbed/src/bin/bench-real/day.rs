//! A day of the taxi trace into each job, under Tidegate in auto mode.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use proto_schemas::{Seconds, grouped};
use testbed::real::{self, PARTITIONS, Truth};
use testbed::{Sizes, Tidegate};

use crate::args::{Args, OBJECTIVE};
use crate::idle::{self, IdleMeter};
use crate::rig::Rig;

/// The day's peak would keep this many slots flat out.
const PEAK_SLOTS: f64 = 5.0;
/// Enough for the day's first rate, which is about 40% of its peak.
const FIRST_PARALLELISM: u32 = 3;

/// Prints the scores, and tells whether every job's results were exact.
pub async fn run(rig: &Rig, trace: &[f64], args: &Args) -> Result<bool> {
    real::create_topics(&rig.kafka, &rig.jobs).await?;
    let ids = rig.submit(&rig.jobs, FIRST_PARALLELISM).await?;
    let objective = format!("{}s", OBJECTIVE.0);
    let mut arguments =
        vec!["--flink", &rig.flink.url, "--mode", "auto", "--lag-objective", &objective];
    if args.kafka {
        arguments.extend(["--kafka", &rig.kafka.address]);
    }
    let mut tidegate = Tidegate::up("", &arguments).await?;
    println!("To look around: tidegate --data-dir {} status", tidegate.folder().display());

    let seconds = 60 * args.minutes.unwrap_or(30) as usize;
    // A slot runs at a whole core's speed until its quota is spent. Only work that comes in bursts of
    // many periods makes it about as busy as a slow core would be.
    let tick = Duration::from_millis(args.burst_ms);
    let feed = rig.feed(tick, |capacity| schedule(trace, PEAK_SLOTS * capacity.0, seconds)).await?;
    let (starts, ends) = (feed.starts, feed.starts + Seconds(seconds as f64));
    let idle = IdleMeter::start()?;
    let sizes = try_join_all(ids.iter().map(|id| Sizes::watch(&rig.flink, id, ends)));
    let (sizes, least_idle) = futures::try_join!(sizes, idle::in_busiest_minute(ends))?;
    let idle = idle.share()?;
    feed.ended().await?;
    let truths = rig.judge(&rig.jobs, starts).await?;
    if args.journal {
        print!("{}", tidegate.run(&["history", "--limit", "10000"]).await?);
    }
    tidegate.stop().await?;

    let fixed = fixed_size();
    println!(
        "\n| Job | Peak rate | Time over {OBJECTIVE} | Peak lag | Records | Lost | Doubled | Wrong | Rescales \
         | Most slots | Slot-seconds | At a fixed {fixed} |\n|{}",
        "---|".repeat(12)
    );
    for (((job, capacity), truth), sizes) in
        rig.jobs.iter().zip(&rig.capacities).zip(&truths).zip(sizes)
    {
        let Truth { lost, doubled, wrong, .. } = truth;
        println!(
            "| {} | {:.0}/s | {:.1}% | {} | {} | {lost} | {doubled} | {wrong} | {} | {} | {:.0} | {} |",
            job.name,
            PEAK_SLOTS * capacity.0,
            100.0 * truth.share_over(OBJECTIVE, starts, ends),
            truth.peak_lag(),
            grouped(truth.records),
            sizes.rescales,
            sizes.most_slots,
            sizes.slot_seconds,
            fixed as usize * seconds
        );
    }
    println!(
        "\nThe peak is {PEAK_SLOTS} times a slot's capacity. The fixed size is the least whose busiest slot \
         keeps up with its share of {PARTITIONS} partitions then. The target is under 2% of the time over.\n\
         Flink {}. Idle CPU: {:.0}%, and {:.0}% in the busiest minute.",
        rig.release,
        100.0 * idle,
        100.0 * least_idle
    );
    Ok(truths.iter().all(Truth::is_exact))
}

/// Ramps from each of the trace's rates to the next, over `seconds` in all.
fn schedule(trace: &[f64], peak: f64, seconds: usize) -> String {
    let scale = peak / trace.iter().copied().fold(0.0, f64::max);
    let second_of = |point: usize| point * seconds / (trace.len() - 1);
    let ramps = trace.windows(2).enumerate().map(|(point, rates)| {
        let length = second_of(point + 1) - second_of(point);
        format!("{:.0}-{:.0}:{length}", rates[0] * scale, rates[1] * scale)
    });
    Vec::from_iter(ramps).join(",")
}

fn fixed_size() -> u32 {
    let most_partitions_in_a_slot = (f64::from(PARTITIONS) / PEAK_SLOTS).floor() as u32;
    PARTITIONS.div_ceil(most_partitions_in_a_slot)
}
