//! What is fixed when a job is submitted, and what of it stands in the way of a rescale.

use proto_schemas::{Job, JobBlocker, Time};

use crate::cluster::enables_autoscaler;
use crate::replies::{CheckpointConfig, CheckpointDetails, JobConfig, JobDetails, Requirements};
use crate::{Client, Error, Settings, blockers};

pub struct Submission {
    pub at: Time,
    adaptive: bool,
    autoscaler: bool,
    parallelism: i32,
    /// `None` if checkpoints are off.
    checkpoints: Option<CheckpointConfig>,
    /// `None` until a checkpoint has shown whether its sources store a position.
    replays: Option<bool>,
}

impl Submission {
    pub async fn read(
        client: &Client,
        path: &str,
        at: Time,
        has_checkpoints: bool,
    ) -> Result<Self, Error> {
        // Nothing else in the API tells which scheduler a job has.
        let adaptive =
            match client.get::<Requirements>(&format!("{path}/resource-requirements")).await {
                Err(Error::Status { detail, .. })
                    if detail.contains("UnsupportedOperationException") =>
                {
                    false
                }
                other => other.map(|_| true)?,
            };
        let config = client.get::<JobConfig>(&format!("{path}/config")).await?.execution_config;
        let mut checkpoints = None::<CheckpointConfig>;
        if has_checkpoints {
            checkpoints = Some(client.get(&format!("{path}/checkpoints/config")).await?);
        }
        Ok(Self {
            at,
            adaptive,
            autoscaler: config
                .user_config
                .iter()
                .any(|(key, value)| enables_autoscaler(key, value)),
            parallelism: config.job_parallelism,
            // Flink 2 shows a job without checkpoints as one with an endless interval.
            checkpoints: checkpoints.filter(|it| it.interval < i64::MAX),
            replays: None,
        })
    }

    /// Adds the blockers and pins to a job whose graph and checkpoints have been read.
    pub fn describe(&self, job: &mut Job, details: &JobDetails, settings: &Settings) {
        let faulty = settings.release.has_unaligned_restore_fault();
        let unaligned = self.checkpoints.as_ref().is_some_and(|it| it.unaligned_checkpoints);
        let (failing, none_yet) = (job.failed_checkpoints.is_some(), job.checkpoint.is_none());
        let blockers = [
            (JobBlocker::ReactiveMode, settings.reactive),
            (JobBlocker::DefaultScheduler, !self.adaptive),
            (JobBlocker::OtherAutoscaler, self.autoscaler || settings.autoscaler),
            (JobBlocker::CheckpointsOff, none_yet && self.checkpoints.is_none()),
            (JobBlocker::NoCheckpointYet, none_yet && self.checkpoints.is_some() && !failing),
            (JobBlocker::CheckpointsFailing, failing),
            (
                JobBlocker::CannotReplay,
                self.replays == Some(false) || blockers::reads_a_socket(job),
            ),
            (JobBlocker::UnalignedRestoreFault, faulty && unaligned && blockers::mixes_edges(job)),
        ];
        job.blockers.extend(blockers.into_iter().filter_map(|(it, holds)| holds.then_some(it)));
        job.could_be_unaligned = !faulty && !unaligned;
        for node in details.plan.iter().flat_map(|plan| &plan.nodes) {
            if let Some(index) = job.operators.iter().position(|it| it.id == node.id.0) {
                job.operators[index].pin =
                    blockers::pin(job, index, &node.description, self.parallelism);
            }
        }
    }

    /// A source with nothing in a checkpoint has no position to go back to. Flink itself stores
    /// the splits of any that is not `legacy`.
    pub async fn check_replay(
        &mut self,
        client: &Client,
        path: &str,
        job: &mut Job,
        legacy: &[usize],
        checkpoint: u64,
    ) -> Result<(), Error> {
        if self.replays.is_some() || legacy.is_empty() {
            return Ok(());
        }
        let details: CheckpointDetails =
            client.get(&format!("{path}/checkpoints/details/{checkpoint}")).await?;
        let replays = legacy.iter().all(|&source| {
            let stored = details.tasks.get(&job.operators[source].id);
            stored.is_none_or(|it| it.state_size > 0) || blockers::only_broadcasts(job, source)
        });
        self.replays = Some(replays);
        if !replays && !job.blockers.contains(&JobBlocker::CannotReplay) {
            job.blockers.push(JobBlocker::CannotReplay);
        }
        Ok(())
    }
}
