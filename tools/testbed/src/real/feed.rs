//! Writing the real jobs' input.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use proto_schemas::{Seconds, Time};
use service_kit::process::Tethered;
use tempfile::TempDir;

use super::{RealJob, client, output_of};
use crate::{Kafka, eventually};

pub async fn create_topics(kafka: &Kafka, jobs: &[RealJob]) -> Result<()> {
    backfill(kafka, &Vec::from_iter(jobs.iter().map(|job| (job, 0))), Seconds::ZERO).await
}

/// Creates each job's topics with so many records, whose timestamps are spread over the last `span`.
pub async fn backfill(kafka: &Kafka, backlogs: &[(&RealJob, u64)], span: Seconds) -> Result<()> {
    let (jobs, records): (Vec<_>, Vec<_>) =
        backlogs.iter().map(|(job, records)| (job.argument(), records.to_string())).unzip();
    let mut command = client(kafka, "Backfill")?;
    command.args(["--jobs", &jobs.join(","), "--records", &records.join(",")]);
    output_of(command.args(["--seconds", &span.0.to_string()])).await.map(drop)
}

/// One process that plays a schedule into each job's topics. A top-N can be fed only once.
pub struct Feed {
    pub starts: Time,
    process: Tethered,
    folder: TempDir,
}

impl Feed {
    /// The tick of [`Feed::start`].
    pub const SMOOTH: Duration = Duration::from_millis(100);

    /// A schedule is of phases such as `400:90,400-2000:60`, in records a second over all of the
    /// job's topics, and seconds.
    pub async fn start(kafka: &Kafka, loads: &[(&RealJob, String)]) -> Result<Self> {
        Self::in_bursts(kafka, loads, Self::SMOOTH).await
    }

    /// Writes what is due once in each `tick`.
    pub async fn in_bursts(
        kafka: &Kafka,
        loads: &[(&RealJob, String)],
        tick: Duration,
    ) -> Result<Self> {
        let (jobs, schedules): (Vec<_>, Vec<_>) =
            loads.iter().map(|(job, schedule)| (job.argument(), schedule.as_str())).unzip();
        let folder = tempfile::tempdir_in(kafka.folder())?;
        let [start, errors, until] = ["start", "errors", "until"].map(|it| folder.path().join(it));
        let mut command = client(kafka, "Feed")?;
        command.args(["--jobs", &jobs.join(","), "--schedules", &schedules.join(";")]);
        command.args(["--tick-ms", &tick.as_millis().to_string(), "--until"]).arg(until);
        command.stdout(fs::File::create(&start)?).stderr(fs::File::create(&errors)?);
        let process = Tethered::spawn(&mut command)?;
        let printed = async || Ok(fs::read_to_string(&start)?.trim().parse()?);
        let millis = eventually(90, printed).await.with_context(|| {
            format!("the feed did not start: {}", fs::read_to_string(&errors).unwrap_or_default())
        })?;
        Ok(Self { starts: Time::from_millis(millis), process, folder })
    }

    /// Waits for every schedule to end.
    pub async fn ended(mut self) -> Result<()> {
        let status = self.process.ended().await?;
        ensure!(status.success(), "{}", fs::read_to_string(self.folder.path().join("errors"))?);
        Ok(())
    }

    /// Ends it now, whatever is left of the schedules.
    pub async fn stop(self) -> Result<()> {
        fs::write(self.folder.path().join("until"), "")?;
        self.ended().await
    }
}
