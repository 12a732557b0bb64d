//! How to make a rescale by hand, which depends on the job's release and scheduler.

use std::fmt::{Formatter, Result};

use proto_schemas::{Job, JobBlocker, Rescale};

#[derive(Debug, PartialEq)]
pub enum Recipe {
    /// A line of Flink configuration.
    Overrides(String),
    /// A shell command.
    Request(String),
    /// A line of Flink configuration that sizes every vertex alike.
    DefaultParallelism(String),
}

impl Recipe {
    /// `None` unless the job is on Flink, and its size can be set without harm.
    pub fn of(job: &Job, rescale: &Rescale) -> Option<Self> {
        let forbids =
            |it: &JobBlocker| *it == JobBlocker::ReactiveMode || it.makes_restarts_harmful();
        if !job.engine.is_flink() || job.blockers.iter().any(forbids) {
            return None;
        }
        let each = |part: fn(&str, u32) -> String| {
            Vec::from_iter(rescale.operators.iter().map(|it| part(&it.id, it.to))).join(",")
        };
        Some(if !job.ignores_overrides {
            let sizes = each(|id, size| format!("{id}:{size}"));
            Self::Overrides(format!("pipeline.jobvertex-parallelism-overrides: {sizes}"))
        } else if job.blockers.contains(&JobBlocker::DefaultScheduler) {
            let widest = rescale.operators.iter().map(|it| it.to).max()?;
            Self::DefaultParallelism(format!("parallelism.default: {widest}"))
        } else {
            let bounds = each(|id, size| {
                format!(r#""{id}":{{"parallelism":{{"lowerBound":1,"upperBound":{size}}}}}"#)
            });
            Self::Request(format!(
                "curl -X PUT -H 'Content-Type: application/json' \
                 \"$FLINK_URL/jobs/{}/resource-requirements\" -d '{{{bounds}}}'",
                rescale.run_id
            ))
        })
    }

    pub fn introduction(&self) -> &'static str {
        match self {
            Self::Overrides(_) => "To apply it by hand, or keep it across a redeployment, set:",
            Self::Request(_) => {
                "To apply it by hand, with FLINK_URL set to the cluster's address, run:"
            }
            Self::DefaultParallelism(_) => {
                "To apply it by hand, set each parallelism in the job's code. Where the code sets \
                 none, resubmit it with:"
            }
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Overrides(text) | Self::Request(text) | Self::DefaultParallelism(text)) = self;
        text
    }

    pub fn setting(&self) -> Option<&str> {
        self.command().is_none().then(|| self.text())
    }

    pub fn command(&self) -> Option<&str> {
        matches!(self, Self::Request(_)).then(|| self.text())
    }
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}\n  {}", self.introduction(), self.text())
    }
}
