use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::{
    Cause, FailedCheckpoints, Gap, JobBlocker, StalledWatermark, StuckPartition, grouped,
};

impl Wording for Cause {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Healthy => write!(f, "The job keeps up, and needs the slots that it has."),
            Self::ShortOfCapacity { operator, demand, capacity } => {
                write!(f, "\"{operator}\" has to process {demand} and can do {capacity}.")
            }
            Self::SpareCapacity { slots_needed } => {
                write!(f, "The present load would fit in fewer slots: {slots_needed}.")
            }
            Self::HotKey { operator, instance, share } => write!(
                f,
                "One key, or a few, brings about {share} of the records of \"{operator}\" to its \
                 subtask {instance}. More subtasks cannot split a key."
            ),
            Self::UnevenKeyGroups { operator, instance, imbalance } => write!(
                f,
                "\"{operator}\" has enough capacity in sum, but its key groups or partitions \
                 divide unevenly: subtask {instance} gets {:.2} times the mean load.",
                imbalance.0
            ),
            Self::SlowNode { operator, node, speed } => write!(
                f,
                "On {node}, \"{operator}\" runs at {speed} of its speed elsewhere. Check that \
                 machine."
            ),
            Self::StuckPartition { operator, partition: Some(stuck), .. } => {
                let StuckPartition { subtask, partition, backlog, age, behind_transaction } = stuck;
                let cure = if *behind_transaction {
                    "A producer has left a transaction open there; commit or abort it"
                } else {
                    "Check the partition's leader and the subtask's log"
                };
                write!(
                    f,
                    "Subtask {subtask} of \"{operator}\" does not read {partition}, where {} \
                     records have waited up to {age}. {cure}. More subtasks would not help.",
                    grouped(*backlog)
                )
            }
            Self::StuckPartition { operator, instance, backlog, .. } => write!(
                f,
                "Subtask {instance} of \"{operator}\" reads nothing, while {} records wait for \
                 it and more arrive. Check its partition; more subtasks would not help.",
                grouped(*backlog)
            ),
            Self::OutsideBottleneck { operator, ceiling } => write!(
                f,
                "\"{operator}\" stays at {ceiling} however many subtasks it has. Look at what \
                 they share: a database, a rate limit, the network or the machines' CPUs."
            ),
            Self::CatchingUp { drains_in: Some(span) } => {
                write!(f, "The job is working off a backlog, which will take about {span}.")
            }
            Self::CatchingUp { drains_in: None } => {
                write!(f, "The job has a backlog, and no vertex is short of capacity.")
            }
            Self::FailingCheckpoints { failed, could_be_unaligned } => {
                let FailedCheckpoints { in_a_row, reason } = failed;
                write!(
                    f,
                    "Checkpoints fail ({in_a_row} since the last that completed). Flink says: {reason} "
                )?;
                if reason.contains("expired") {
                    write!(
                        f,
                        "Raise `execution.checkpointing.timeout` or, if the barriers queue behind \
                         records, set `{}`.",
                        cure_for_queued_barriers(*could_be_unaligned)
                    )
                } else {
                    write!(
                        f,
                        "The TaskManagers' logs have the cause; check the checkpoint storage."
                    )
                }
            }
            Self::SlowCheckpoints { took, could_be_unaligned } => {
                write!(
                    f,
                    "A checkpoint takes {took} or more, and a rescale or a transactional sink waits \
                     for it. Flink's checkpoint page shows which vertex is slow. If it is the \
                     upload, use incremental checkpoints; if the barriers queue, set `{}`.",
                    cure_for_queued_barriers(*could_be_unaligned)
                )
            }
            Self::StalledWatermark(stalled) => stalled.write(f),
            Self::LagUnknown { operator } => write!(
                f,
                "\"{operator}\" reports neither a backlog nor how busy it is, so nothing shows \
                 whether it keeps up. A connector on Flink's present source API reports both."
            ),
            Self::NotEnoughData { gap } => gap.write(f),
        }
    }
}

/// The line of Flink configuration that keeps checkpoint barriers from waiting behind records.
pub fn cure_for_queued_barriers(could_be_unaligned: bool) -> &'static str {
    if could_be_unaligned {
        "execution.checkpointing.unaligned.enabled: true"
    } else {
        "taskmanager.network.memory.buffer-debloat.enabled: true"
    }
}

impl Wording for StalledWatermark {
    fn write(&self, f: &mut Formatter) -> Result {
        let Self { operator, held_by, subtask, watermark, stalled_for } = self;
        write!(
            f,
            "The watermark of \"{operator}\" has not moved for {stalled_for}, so its windows and \
             timers do not fire. Subtask {subtask} of \"{held_by}\" "
        )?;
        match watermark {
            Some(at) => write!(f, "holds it at {at}.")?,
            None => write!(f, "holds it, and has never sent one.")?,
        }
        write!(
            f,
            " Check that input's partitions and timestamps. If it may fall silent, use \
             `withIdleness` or `table.exec.source.idle-timeout`. More subtasks would not help."
        )
    }
}

impl Wording for Gap {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::FirstReading => write!(f, "Rates need a second reading of the job's counters."),
            Self::Incomplete { operator } => {
                write!(f, "The metrics of \"{operator}\" are incomplete.")
            }
            Self::Stale => write!(f, "Its metrics are not fresh."),
            Self::NotRunning { state } => write!(f, "The job is not fully running: {state}."),
            Self::Savepoint => write!(f, "A savepoint is being taken."),
            Self::CrashLoop { failures, exception } => {
                write!(f, "The job has failed {failures} times in the last few minutes")?;
                exception.iter().try_for_each(|line| write!(f, ", last with \"{line}\""))?;
                write!(f, ". Its exceptions have the whole trace.")
            }
            Self::Batch => write!(f, "It is a batch job, which Tidegate leaves alone."),
            Self::Unreadable { error } => write!(f, "The job cannot be read: {error}."),
        }
    }
}

impl Wording for JobBlocker {
    fn write(&self, f: &mut Formatter) -> Result {
        let text = match self {
            Self::DefaultScheduler => {
                "The job cannot be rescaled in place: it runs on Flink's default scheduler."
            }
            Self::ReactiveMode => {
                "The job runs in reactive mode, where the TaskManagers set its size. Remove \
                 `scheduler-mode: reactive` and resubmit it."
            }
            Self::CheckpointsOff => {
                "The job has no completed checkpoint, because checkpoints are off. A restart \
                 would lose its state."
            }
            Self::NoCheckpointYet => {
                "The job has no completed checkpoint yet, so a restart could lose its state."
            }
            Self::CheckpointsFailing => {
                "While checkpoints fail, a restart would rewind the job to an old one. They must \
                 complete again."
            }
            Self::CannotReplay => {
                "A source of the job stores no position in its checkpoints, so a restart would \
                 lose or repeat records. Read through one that does, such as Kafka's."
            }
            Self::UnalignedRestoreFault => {
                "On this release of Flink, a job with these edges can fail for good when it is \
                 rescaled from an unaligned checkpoint (FLINK-38267). Upgrade to 1.20.3, 2.0.1, \
                 2.1.1 or later, or turn unaligned checkpoints off."
            }
            Self::OtherAutoscaler => "Flink's own autoscaler is in charge of the job.",
            Self::Namesake => "Another running job has the same name. Give each its own.",
            Self::UnknownRestartStrategy => {
                "To the job, a released node is a failure, and Flink does not show whether its \
                 restart strategy may give up. If it never does, set `restarts_without_limit = true` \
                 for the job."
            }
            Self::LimitedRestarts => {
                "To the job, a released node is a failure, and its restart strategy may give up."
            }
            Self::Unacked => {
                "Not every spout has had a tuple acknowledged, so a restart could lose tuples. The \
                 topology needs ackers, and spouts that emit with a message id."
            }
            Self::StateInMemory => "A restart could lose the topology's state.",
            Self::BoltState { bolt, kept } => return crate::storm::state_at_risk(f, bolt, *kept),
            Self::Unpausable => {
                "The topology cannot be drained, so a move would repeat tuples. Submit it again, \
                 with Storm's default transport, once Nimbus has `nimbus.topology.validator: \
                 dev.tidegate.storm.TidegateValidator`; or with `tidegate.idempotent: true` if \
                 repeats do no harm."
            }
            Self::Windowed { bolt } => {
                write!(f, "Bolt \"{bolt}\" holds tuples in a window, ")?;
                crate::storm::UNDRAINABLE
            }
            Self::Unanchored { bolt } => {
                write!(f, "Bolt \"{bolt}\" is sent tuples without anchors or message ids, ")?;
                crate::storm::UNDRAINABLE
            }
            Self::Unserializable => {
                "The topology emits values that Kryo cannot serialize, so they could not reach \
                 another worker. Register their classes."
            }
        };
        f.write_str(text)?;
        if let Some(setting) = setting_against(self) {
            write!(f, " Set `{setting}` and resubmit it.")?;
        }
        f.write_str(" Until then Tidegate only advises.")
    }
}

/// The cause in two or three words.
pub fn label(cause: &Cause) -> &'static str {
    match cause {
        Cause::Healthy => "healthy",
        Cause::ShortOfCapacity { .. } => "short of capacity",
        Cause::SpareCapacity { .. } => "spare capacity",
        Cause::HotKey { .. } => "hot key",
        Cause::UnevenKeyGroups { .. } => "uneven key groups",
        Cause::SlowNode { .. } => "slow node",
        Cause::StuckPartition { .. } => "stuck partition",
        Cause::OutsideBottleneck { .. } => "outside bottleneck",
        Cause::CatchingUp { .. } => "catching up",
        Cause::FailingCheckpoints { .. } => "failing checkpoints",
        Cause::SlowCheckpoints { .. } => "slow checkpoints",
        Cause::StalledWatermark(_) => "stalled watermark",
        Cause::LagUnknown { .. } => "lag unknown",
        Cause::NotEnoughData { gap: Gap::CrashLoop { .. } } => "crash loop",
        Cause::NotEnoughData { gap: Gap::Batch } => "batch job",
        Cause::NotEnoughData { .. } => "not enough data",
    }
}

/// The line of Flink configuration that removes the blocker.
pub fn setting_against(blocker: &JobBlocker) -> Option<&'static str> {
    match blocker {
        JobBlocker::DefaultScheduler => Some("jobmanager.scheduler: adaptive"),
        JobBlocker::CheckpointsOff => Some("execution.checkpointing.interval: 1min"),
        JobBlocker::OtherAutoscaler => Some("job.autoscaler.enabled: false"),
        JobBlocker::LimitedRestarts => Some("restart-strategy.type: exponential-delay"),
        _ => None,
    }
}
