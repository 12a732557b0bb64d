//! Submitting the jobs of `jvm/workloads`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use proto_schemas::{Seconds, Time};
use reqwest::Method;
use serde_json::json;

use crate::kafka::KAFKA_JAR;
use crate::{Flink, Kafka, Submitted, Tidegate, fetched};

/// Records begin to arrive this long after submission, by when the job runs.
const LEAD: Seconds = Seconds(6.0);

#[derive(Clone)]
pub struct Workload {
    class: &'static str,
    /// Phases such as `400:90,400-2000:60`, in records a second and seconds.
    schedule: String,
    options: Vec<String>,
    configuration: BTreeMap<String, String>,
}

impl Workload {
    pub fn new(schedule: &str) -> Self {
        Self {
            class: "LinearJob",
            schedule: schedule.into(),
            options: Vec::new(),
            configuration: BTreeMap::new(),
        }
    }

    /// `LinearJob` on the Kafka connector. [`Kafka::feed`] supplies its records.
    pub fn from_kafka(schedule: &str, kafka: &Kafka) -> Self {
        Self { class: "KafkaJob", ..Self::new(schedule) }.with("kafka", &kafka.address)
    }

    /// `LinearJob` behind a windowed join of two topics, for a broker from [`Kafka::for_a_join`].
    pub fn joining(schedule: &str, kafka: &Kafka) -> Self {
        Self { class: "JoinJob", ..Self::from_kafka(schedule, kafka) }
    }

    /// One of `AwkwardJob`'s cases, which is also the job's name. A subtask does 100 records a second.
    pub fn awkward(case: &str, schedule: &str) -> Self {
        Self { class: "AwkwardJob", ..Self::new(schedule) }.with("case", case)
    }

    /// For a cluster with the table planner.
    pub fn in_sql(schedule: &str) -> Self {
        Self { class: "SqlJob", ..Self::new(schedule) }
    }

    /// `SkewJob`, whose routers join the bus of `tidegate`.
    pub fn skewed(schedule: &str, tidegate: &Tidegate) -> Self {
        Self { class: "SkewJob", ..Self::new(schedule) }
            .with("data-dir", tidegate.folder().display())
    }

    /// Sets one of the job's options.
    pub fn with(mut self, option: &str, value: impl ToString) -> Self {
        self.options.extend([format!("--{option}"), value.to_string()]);
        self
    }

    /// Adds a line to the Flink configuration that the job is submitted with.
    pub fn configured(mut self, line: &str) -> Self {
        self.configuration
            .extend(line.split_once(": ").map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub async fn submit(&self, flink: &Flink) -> Result<Submitted> {
        self.submit_for(flink, Time::now() + LEAD).await
    }

    /// Its records begin to arrive at `starts`.
    pub async fn submit_for(&self, flink: &Flink, starts: Time) -> Result<Submitted> {
        let lengths = self
            .schedule
            .split(',')
            .map(|phase| phase.rsplit(':').next().unwrap_or_default().parse().map(Seconds));
        let ends =
            starts + lengths.sum::<Result<Seconds, _>>().context("a phase is RATE:SECONDS")?;
        let log: PathBuf = tempfile::tempdir_in(flink.folder())?.keep();
        let mut arguments =
            ["--start", &starts.millis().to_string(), "--schedule", &self.schedule, "--log"]
                .map(String::from)
                .to_vec();
        arguments.push(log.display().to_string());
        arguments.extend(self.options.clone());
        let body = json!({
            "entryClass": format!("dev.tidegate.workloads.{}", self.class),
            "programArgsList": arguments,
            "flinkConfiguration": self.configuration,
        });
        let reads_kafka = ["KafkaJob", "JoinJob"].contains(&self.class);
        let jar = if reads_kafka { "kafka-workload.jar" } else { "workloads.jar" };
        if reads_kafka {
            std::fs::copy(fetched(KAFKA_JAR)?, flink.folder().join("flink-web-upload").join(jar))?;
        }
        let reply = flink.send(Method::POST, &format!("jars/{jar}/run"), Some(body)).await?;
        Ok(Submitted {
            id: reply["jobid"].as_str().context("no job id")?.into(),
            starts,
            ends,
            log,
            arguments,
        })
    }
}
