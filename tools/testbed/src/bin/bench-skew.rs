//! `make bench-skew`: ways to route keys on real Flink, scored from the jobs' own records.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use proto_schemas::{Seconds, Time};
use testbed::{Flink, Setup, SkewAudit, Submitted, Tidegate, Workload};

const POLICIES: [&str; 5] = ["hash", "pkg", "shuffle", "two-choice-hot", "default"];
const PARALLELISM: u32 = 16;
/// A trickle while routings arrive, then 70% of what 16 instances at 4 ms a record can do, and then
/// twice all of it.
const SCHEDULE: &str = "350:12,2800:14,8000:21";
const SCORED: [&str; 4] = ["--latency-in", "15-25", "--throughput-in", "33-45"];

#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 3)]
    runs: usize,
    #[arg(long, value_delimiter = ',', default_value = "parked,unparked,reaction")]
    parts: Vec<Part>,
    /// The keys of the part `parked`
    #[arg(
        long,
        value_delimiter = ' ',
        default_value = "even zipf:1.0 zipf:1.5 zipf:2.0 hot:a:0.5"
    )]
    keys: Vec<String>,
    /// The cases of the part `unparked`, each as records for a key and window:keys:seconds between
    /// checkpoints. In the last a window outlasts a checkpoint, so the merge must store most of it.
    #[arg(long, value_delimiter = ' ', default_value = "200:10000:10 2:10000:10 2:500000:1", value_parser = case)]
    cases: Vec<[u32; 3]>,
}

fn case(text: &str) -> Result<[u32; 3]> {
    let numbers = text.split(':').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    numbers.try_into().ok().context("a case has three numbers")
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Every policy side by side, with 4 ms of parked time for each record
    Parked,
    /// keyBy and the default in turn on even keys, with only the CPU to limit them
    Unparked,
    /// How soon a new hot key is spread
    Reaction,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse();
    let settings = POLICIES.map(|policy| format!("[jobs.{policy}]\npartitioner = '{policy}'\n"));
    for part in &args.parts {
        // Flink's default scheduler cannot rescale, so every job keeps its parallelism.
        let mut setup = Setup { slots: 80, optimised: true, ..Setup::tuned() };
        setup.settings.retain(|line| !line.starts_with("jobmanager.scheduler"));
        if let Part::Parked = part {
            // At 4 ms a record, buffers of the usual size hold more than a run's worth of work.
            setup = setup.with(&["taskmanager.memory.segment-size: 4kb"]);
        }
        let flink = Flink::start(setup).await?;
        let mut tidegate =
            Tidegate::up(&settings.concat(), &["--flink", &flink.url, "--mode", "auto"]).await?;
        let bench = Bench { flink: &flink, tidegate: &tidegate, runs: args.runs };
        match part {
            Part::Parked => bench.parked(&args.keys).await?,
            Part::Unparked => bench.unparked(&args.cases).await?,
            Part::Reaction => bench.reaction().await?,
        }
        tidegate.stop().await?;
        flink.stop().await?;
    }
    Ok(())
}

struct Bench<'a> {
    flink: &'a Flink,
    tidegate: &'a Tidegate,
    runs: usize,
}

/// An audit, and the bytes in the largest checkpoint.
type Score = (SkewAudit, Option<u64>);

impl Bench<'_> {
    /// `hash` is a plain `keyBy`, without DKG.
    fn workload(&self, policy: &str, schedule: &str) -> Workload {
        Workload::skewed(schedule, self.tidegate)
            .with("name", policy)
            .with("grouping", if policy == "hash" { "keyby" } else { "dkg" })
            .with("senders", 4)
            .with("parallelism", PARALLELISM)
    }

    /// Runs the workloads side by side, to the end of their schedule.
    async fn race(&self, workloads: &[Workload], scored: &[&str]) -> Result<Vec<Score>> {
        let mut jobs: Vec<(Submitted, _)> = Vec::new();
        for workload in workloads {
            jobs.push((workload.submit(self.flink).await?, None));
        }
        for (job, bytes) in &mut jobs {
            tokio::time::sleep((job.ends + Seconds(-1.0) - Time::now()).duration()).await;
            *bytes = self.flink.checkpoint_bytes(&job.id).await?;
            self.flink.cancel(&job.id).await?;
        }
        let mut scores = Vec::new();
        for (job, bytes) in jobs {
            let audit = job.skew_audit(scored).await?;
            ensure!(audit.wrong == 0, "some results are wrong: {audit:?}");
            scores.push((audit, bytes));
        }
        Ok(scores)
    }

    async fn parked(&self, loads: &[String]) -> Result<()> {
        println!(
            "\nEach record's 4 ms are spent parked, not spinning, so that parallelism past the cores shows."
        );
        println!("keys | policy | records/s | p99 latency, s | copies per key | checkpoint, kB");
        for keys in loads {
            let workloads = POLICIES.map(|policy| {
                let workload = self.workload(policy, SCHEDULE).with("keys", keys);
                workload
                    .with("add-ms", 4)
                    .with("window-records", 5600)
                    .with("checkpoint-seconds", 7)
            });
            let mut runs = Vec::new();
            for _ in 0..self.runs {
                runs.push(self.race(&workloads, &SCORED).await?);
            }
            for (index, policy) in POLICIES.iter().enumerate() {
                let column = |decimals, figure: fn(&Score) -> Option<f64>| {
                    listed(runs.iter().map(|run| figure(&run[index])), decimals)
                };
                let columns = [
                    column(0, |score| Some(score.0.throughput)),
                    column(1, |score| score.0.p99_latency),
                    column(2, |score| score.0.copies),
                    column(0, |score| Some(score.1? as f64 / 1000.0)),
                ];
                println!("{keys} | {policy} | {}", columns.join(" | "));
            }
        }
        println!(
            "A dash is a latency whose results were still to come, or a job with no checkpoint."
        );
        Ok(())
    }

    async fn unparked(&self, cases: &[[u32; 3]]) -> Result<()> {
        println!("\nEven keys and no parked time. The order of the two alternates.");
        println!(
            "records for each key and window | keys | checkpoints, s | hash, records/s | default, records/s"
        );
        for &[per_key, keys, checkpoints] in cases {
            let mut rates = [Vec::new(), Vec::new()];
            for turn in 0..2 * self.runs {
                let index = turn.div_ceil(2) % 2;
                let workload = self
                    .workload(["hash", "default"][index], "20000000:26")
                    .with("keys", format!("even:{keys}"))
                    .with("window-records", per_key * keys)
                    .with("checkpoint-seconds", checkpoints)
                    .with("padding", 0)
                    .with("discard", true);
                let scores = self.race(&[workload], &["--throughput-in", "12-24"]).await?;
                rates[index].push(Some(scores[0].0.throughput));
            }
            let [hash, default] = rates.map(|rates| listed(rates.into_iter(), 0));
            println!("{per_key} | {keys} | {checkpoints} | {hash} | {default}");
        }
        Ok(())
    }

    async fn reaction(&self) -> Result<()> {
        println!(
            "\nSeconds until a key with half the records is on half the instances, at 60% load."
        );
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..self.runs {
            // The key must be free to appear anywhere between two polls.
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..2000))).await;
            let workload = self.workload("default", "2400:52").with("add-ms", 4);
            let workload = workload.with("keys", "even@30000,hot:a:0.5@46000,hot:b:0.5@100000");
            let scores = self.race(&[workload], &[]).await?;
            for (key, seconds) in ["hot-a", "hot-b"].into_iter().zip(&mut seconds) {
                let sightings = scores[0].0.sightings.get(key).context("the key never came")?;
                seconds.push(sightings.get(PARALLELISM as usize / 2 - 1).copied());
            }
        }
        let [first, second] = seconds.map(|seconds| listed(seconds.into_iter(), 1));
        println!("while hashing: {first}\nwhen it replaces another hot key: {second}");
        Ok(())
    }
}

fn listed(figures: impl Iterator<Item = Option<f64>>, decimals: usize) -> String {
    let cell = |figure: Option<f64>| figure.map_or("-".into(), |it| format!("{it:.decimals$}"));
    figures.map(cell).collect::<Vec<String>>().join(" / ")
}
