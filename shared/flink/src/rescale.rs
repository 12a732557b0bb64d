//! Changing a job's parallelism, and seeing how far Flink has got with it.

use proto_schemas::{Deployment, Sizes, Time};
use reqwest::Method;

use crate::release::Release;
use crate::replies::{Dashboard, JobDetails, Requirements, has_ended};
use crate::{Client, Error};

impl Client {
    /// `None` for a job that has ended, or that Flink does not know.
    pub async fn deployment(&self, run_id: &str) -> Result<Option<Deployment>, Error> {
        let (job_path, requirements_path) = (format!("jobs/{run_id}"), requirements_of(run_id));
        let (details, requirements, checkpoints, dashboard) = futures::join!(
            self.get::<JobDetails>(&job_path),
            self.get::<Requirements>(&requirements_path),
            self.checkpoints(run_id),
            self.get::<Dashboard>("config"),
        );
        let details = match details {
            Ok(details) if has_ended(&details.state) => return Ok(None),
            Err(error) if error.is_not_found("Job") => return Ok(None),
            other => other?,
        };
        let checkpoints = checkpoints?;
        let in_progress =
            |savepoint| checkpoints.as_ref().is_some_and(|it| it.in_progress(savepoint));
        Ok(Some(Deployment {
            run_id: run_id.to_owned(),
            submitted: Time::from_millis(details.start_time),
            steady: details.is_steady(),
            running: details
                .vertices
                .iter()
                .map(|it| (it.id.0.clone(), it.parallelism.max(0).unsigned_abs()))
                .collect(),
            requested: requirements?
                .into_iter()
                .map(|(id, it)| (id, it.parallelism.upper_bound))
                .collect(),
            checkpoint: checkpoints.as_ref().and_then(|it| it.completed(details.now)),
            restarts: true,
            replays: false,
            checkpointing: in_progress(false),
            checkpoints_failing: checkpoints.as_ref().is_some_and(|it| it.failed().is_some()),
            savepointing: in_progress(true),
            rescales_on_checkpoint: Release::of(&dashboard?.flink_version).rescales_on_checkpoint(),
        }))
    }

    /// Sets each vertex's upper bound. The lower bound stays where it can, so that the job still
    /// runs when slots are short.
    pub async fn resize(&self, run_id: &str, sizes: &Sizes) -> Result<(), Error> {
        let path = requirements_of(run_id);
        let mut requirements: Requirements = self.get(&path).await?;
        for (id, requirement) in &mut requirements {
            let range = &mut requirement.parallelism;
            range.upper_bound = sizes.get(id).copied().unwrap_or(range.upper_bound);
            range.lower_bound = range.lower_bound.min(range.upper_bound);
        }
        self.write(Method::PUT, &path, &requirements).await
    }

    pub async fn trigger_checkpoint(&self, run_id: &str) -> Result<(), Error> {
        self.write(Method::POST, &format!("jobs/{run_id}/checkpoints"), &serde_json::json!({}))
            .await
    }
}

fn requirements_of(run_id: &str) -> String {
    format!("jobs/{run_id}/resource-requirements")
}
