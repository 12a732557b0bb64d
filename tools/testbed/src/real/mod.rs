//! The six jobs of `jvm/real-jobs` over JSON in real Kafka, for a cluster from [`Setup::real`].
//!
//! Start a [`Kafka::with_transactions`], [`create_topics`] or [`backfill`] them, [`RealJob::submit`], start a
//! [`Feed`], and once that has ended let [`RealJob::judge`] tell the [`Truth`].
//!
//! [`Setup::real`]: crate::Setup::real

mod feed;
mod truth;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
pub use feed::{Feed, backfill, create_topics};
use reqwest::Method;
use serde_json::json;
use service_kit::process::Tethered;
use tokio::process::Command;
pub use truth::{Moment, Truth};

use crate::flink::REAL_JAR;
use crate::{Flink, Kafka, eventually, fetched, java};

/// Of each input topic.
pub const PARTITIONS: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Kind {
    Filter,
    TopN,
    Join,
    IntervalJoin,
    Dedup,
    Transactional,
}

impl Kind {
    pub fn name(self) -> String {
        self.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default()
    }
}

/// It reads `NAME-orders`, and `NAME-payments` if it joins, and writes `NAME-results`.
#[derive(Clone)]
pub struct RealJob {
    pub name: String,
    pub kind: Kind,
    options: Vec<String>,
}

impl RealJob {
    pub fn new(name: &str, kind: Kind) -> Self {
        Self { name: name.into(), kind, options: Vec::new() }
    }

    /// Sets `checkpoint-seconds`, or the filter's `lookup-ms`.
    pub fn with(mut self, option: &str, value: impl ToString) -> Self {
        self.options.extend([format!("--{option}"), value.to_string()]);
        self
    }

    /// Returns the job's id once it runs, with this parallelism in every vertex.
    pub async fn submit(&self, flink: &Flink, kafka: &Kafka, parallelism: u32) -> Result<String> {
        let jar = format!("{}.jar", self.name);
        std::fs::copy(fetched(REAL_JAR)?, flink.folder().join("flink-web-upload").join(&jar))?;
        let (job, parallelism) = (self.argument(), parallelism.to_string());
        let mut arguments =
            vec!["--job", &job, "--kafka", &kafka.address, "--parallelism", &parallelism];
        arguments.extend(self.options.iter().map(String::as_str));
        let body =
            json!({"entryClass": "dev.tidegate.workloads.RealJob", "programArgsList": arguments});
        let reply = flink.send(Method::POST, &format!("jars/{jar}/run"), Some(body)).await?;
        let id = reply["jobid"].as_str().context("no job id")?;
        if let Err(error) = eventually(180, || flink.parallelism(id)).await {
            let exceptions = flink.get(&format!("jobs/{id}/exceptions")).await?;
            return Err(error.context(format!("{} does not run: {exceptions}", self.name)));
        }
        Ok(id.into())
    }

    fn argument(&self) -> String {
        format!("{}:{}", self.name, self.kind.name())
    }
}

/// A main class of the real jobs' jar, as a client of the broker.
fn client(kafka: &Kafka, class: &str) -> Result<Command> {
    let mut command = java(kafka.folder(), &[".cache/real-2", REAL_JAR])?;
    // The judge holds each result that is due, and half an hour makes millions.
    command.args(["-Xmx3g", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]);
    command.arg(format!("dev.tidegate.workloads.{class}")).args(["--kafka", &kafka.address]);
    Ok(command)
}

/// What a client prints. It does not outlive the future.
async fn output_of(client: &mut Command) -> Result<Vec<u8>> {
    let output = tempfile::NamedTempFile::new()?;
    let errors = tempfile::NamedTempFile::new()?;
    client.stdout(output.reopen()?).stderr(errors.reopen()?);
    let status = Tethered::spawn(client)?.ended().await?;
    ensure!(status.success(), "{}", std::fs::read_to_string(errors)?);
    Ok(std::fs::read(output)?)
}
