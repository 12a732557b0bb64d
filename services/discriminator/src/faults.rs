//! The causes that lie in a job's checkpoints and watermarks.

use proto_schemas::{Cause, Job, Seconds};

/// Below this neither a checkpoint nor a watermark is late, however short the objective.
const ORDINARY: Seconds = Seconds(30.0);

/// A rescale waits for a checkpoint, as does the output of a transactional sink.
pub fn slow_checkpoints(job: &Job, objective: Seconds) -> Option<Cause> {
    let spans = job.checkpoint.map(|last| last.took).into_iter().chain(job.checkpointing_for);
    let took = spans.reduce(Seconds::max).filter(|took| *took > objective.max(ORDINARY))?;
    let cause = Cause::SlowCheckpoints { took, could_be_unaligned: job.could_be_unaligned };
    job.failed_checkpoints.is_none().then_some(cause)
}

pub fn stalled_watermark(job: &Job, objective: Seconds) -> Option<Cause> {
    let stalled = job.stalled_watermark.clone();
    stalled.filter(|it| it.stalled_for > objective.max(ORDINARY)).map(Cause::StalledWatermark)
}
