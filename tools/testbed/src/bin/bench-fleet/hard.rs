//! A fleet shaped like a real one: a cluster for each job, some slow, some hanging, and some
//! replaced each minute through the settings file.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use proto_schemas::{Diagnosis, Seconds, Time};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use service_kit::bus::Bus;
use service_kit::local_nats::LocalNats;
use testbed::{Manner, Size, StandInFleet, Tidegate, usage};

use crate::cost;

const MINUTE: Duration = Duration::from_secs(60);
const OPEN_FILES: u32 = 1024;
const SLOW: Manner = Manner::Slow(Duration::from_secs(3));
const PERIOD: Seconds = Seconds(10.0);
/// A rate needs two readings, and the first may come a period after a start or a rescale.
const FIRST_RATES_IN: Seconds = Seconds(30.0);

#[derive(clap::Args)]
pub struct Options {
    /// Of the hard fleet
    #[arg(long, default_value_t = 1000)]
    clusters: usize,
    /// For how long it is measured, after its first minute
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(4..))]
    hard_minutes: u32,
    /// The percentage of its clusters that is replaced each minute
    #[arg(long, default_value_t = 1)]
    replaced: usize,
}

/// The diagnoses of one cluster's job.
struct Watched {
    manner: Manner,
    /// When it was added or last restarted, and its incarnation.
    began: (Time, Option<u32>),
    /// When its latest diagnosis came, and its latest with figures.
    heard: Time,
    measured: Option<Time>,
}

#[derive(Default)]
struct Tally {
    clusters: HashMap<usize, Watched>,
    /// These count the periods of prompt clusters.
    measured: u64,
    starting: u64,
    missed: u64,
    longest_silence: Seconds,
    /// The time between the measurements of each slow cluster.
    slow_gaps: Vec<f64>,
}

impl Tally {
    fn note(&mut self, diagnosis: &Diagnosis) -> Option<()> {
        let number = diagnosis.target.cluster.strip_prefix("cluster-")?.parse().ok()?;
        let (now, job) = (Time::now(), self.clusters.get_mut(&number)?);
        // The stand-in restarts a job only when Tidegate rescales it.
        let incarnation = Some(diagnosis.job.run.incarnation);
        if job.began.1.is_some() && job.began.1 != incarnation {
            job.began.0 = now;
        }
        job.began.1 = incarnation;
        let (is_starting, is_measured) =
            (now - job.began.0 < FIRST_RATES_IN, diagnosis.load.is_some());
        let silence = now - std::mem::replace(&mut job.heard, now);
        let last = if is_measured { job.measured.replace(now) } else { None };
        if job.manner != Manner::Prompt {
            self.slow_gaps
                .extend(last.filter(|last| *last > job.began.0).map(|last| (now - last).0));
            return None;
        }
        self.longest_silence = self.longest_silence.max(silence);
        self.missed += periods_missed(silence) + u64::from(!is_measured && !is_starting);
        self.measured += u64::from(is_measured);
        self.starting += u64::from(!is_measured && is_starting);
        Some(())
    }

    /// Counts the silence that a cluster ends in, and tells whether it has been measured.
    fn close(&mut self, number: usize) -> Option<bool> {
        let job = self.clusters.remove(&number)?;
        if job.manner == Manner::Prompt {
            self.missed += periods_missed(Time::now() - job.heard);
        }
        Some(job.measured.is_some())
            .filter(|_| job.manner == SLOW && Time::now() - job.began.0 > Seconds(90.0))
    }
}

fn periods_missed(silence: Seconds) -> u64 {
    ((silence.0 / PERIOD.0).round() as u64).saturating_sub(1)
}

struct Run {
    flink: StandInFleet,
    tally: Mutex<Tally>,
}

impl Run {
    fn tally(&self) -> std::sync::MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    fn add(&self, number: usize, manner: Manner, random: &mut StdRng) -> Result<()> {
        let width = *[2, 4, 8, 16].choose(random).context("there are widths")?;
        self.flink.add(
            number,
            Size { jobs: 1, operators: random.random_range(2..=6), width },
            manner,
            true,
        );
        let now = Time::now();
        self.tally()
            .clusters
            .insert(number, Watched { manner, began: (now, None), heard: now, measured: None });
        Ok(())
    }
}

pub async fn run(options: &Options) -> Result<()> {
    let run = Run { flink: StandInFleet::start().await?, tally: Mutex::default() };
    let mut random = StdRng::seed_from_u64(1);
    for number in 0..options.clusters {
        let manner = match number % 100 {
            10 | 30 | 50 | 70 | 90 => SLOW,
            20 => Manner::Hangs,
            60 => Manner::JobsHang(1),
            _ => Manner::Prompt,
        };
        run.add(number, manner, &mut random)?;
    }
    let mut tidegate = Tidegate::new(&run.flink.settings())?;
    tidegate.open_files = Some(OPEN_FILES);
    let own = tidegate.spawn(&["up", "--mode", "auto"])?;
    tidegate.console().await?;
    let processes = [own, usage::nats_of(own)?];
    let bus = Bus::connect(&LocalNats::address(tidegate.folder())?, Duration::ZERO).await?;
    let mut diagnoses = bus.subscribe::<Diagnosis>().await?;
    let listen = async {
        while let Ok(delivery) = diagnoses.next().await {
            delivery.decode().and_then(|it| run.tally().note(&it.body));
        }
    };
    let (mut minutes, mut slow_ones) = (Vec::new(), Vec::new());
    let measure = async {
        tokio::time::sleep(MINUTE).await;
        let clusters = std::mem::take(&mut run.tally().clusters);
        *run.tally() = Tally { clusters, ..Tally::default() };
        println!(
            "\n| Minute | Cores | Of them NATS | MB | Of it NATS | Open files | Periods missed |\n|---|---|---|---|---|---|---|"
        );
        let (mut live, mut next) = (Vec::from_iter(0..options.clusters), options.clusters);
        for minute in 1..=options.hard_minutes {
            for place in rand::seq::index::sample(
                &mut random,
                live.len(),
                live.len() * options.replaced / 100,
            ) {
                let gone = std::mem::replace(&mut live[place], next);
                let manner = run.tally().clusters[&gone].manner;
                slow_ones.extend(run.tally().close(gone));
                run.flink.remove(gone);
                run.add(next, manner, &mut random)?;
                next += 1;
            }
            tidegate.edit_settings(&run.flink.settings())?;
            let cores = cost::cores(&processes, MINUTE).await?;
            let [mine, nats] =
                [usage::resident_megabytes(own)?, usage::resident_megabytes(processes[1])?];
            let (files, missed) = (usage::open_files(own)?, run.tally().missed);
            println!(
                "| {minute} | {:.3} | {:.3} | {:.0} | {nats:.0} | {files} | {missed} |",
                cores[0] + cores[1],
                cores[1],
                mine + nats
            );
            minutes.push((cores[0] + cores[1], mine + nats));
        }
        slow_ones.extend(live.into_iter().filter_map(|number| run.tally().close(number)));
        anyhow::Ok(())
    };
    tokio::select! {
        measured = measure => measured.with_context(|| tidegate.log())?,
        () = listen => anyhow::bail!("the bus is gone:\n{}", tidegate.log()),
    }
    let peak = usage::peak_megabytes(own)? + usage::peak_megabytes(processes[1])?;
    report(&mut run.tally(), &slow_ones, &minutes, peak);
    let done = tidegate.log().matches(r#""stage":"done""#).count();
    println!(
        "Changes done: {done}. Errors about open files: {}.",
        tidegate.log().matches("open files").count()
    );
    let began = Time::now();
    let is_clean = tidegate.stop().await?;
    println!(
        "Stopped in {}, {}.",
        Time::now() - began,
        if is_clean { "cleanly" } else { "with an error" }
    );
    Ok(())
}

/// `minutes` has the cores and the megabytes of each.
fn report(tally: &mut Tally, slow_ones: &[bool], minutes: &[(f64, f64)], peak: f64) {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (cores, megabytes): (Vec<_>, Vec<_>) = minutes.iter().copied().unzip();
    let quarter = minutes.len() / 4;
    let (third, fourth) = megabytes[minutes.len() - 2 * quarter..].split_at(quarter);
    println!(
        "\nCores: {:.3} on average, and {:.3} in the busiest minute. Peak: {peak:.0} MB. Mean of the third quarter: {:.1} MB, and of the fourth: {:.1} MB.",
        mean(&cores),
        cores.iter().copied().fold(0.0, f64::max),
        mean(third),
        mean(fourth)
    );
    println!(
        "Periods of healthy jobs: {} measured, {} just after a start or a rescale, and {} missed. The longest silence was {}.",
        tally.measured, tally.starting, tally.missed, tally.longest_silence
    );
    tally.slow_gaps.sort_by(f64::total_cmp);
    println!(
        "Slow clusters: {} of {} measured, every {:.0} s at the median, and after {:.0} s at worst.",
        slow_ones.iter().filter(|it| **it).count(),
        slow_ones.len(),
        tally.slow_gaps.get(tally.slow_gaps.len() / 2).unwrap_or(&f64::NAN),
        tally.slow_gaps.last().unwrap_or(&f64::NAN)
    );
}
