use std::fmt::{Formatter, Result};

use crate::Wording;
use crate::diagnosis::label;

use proto_schemas::{
    Expected, Forecaster, Limit, Motive, NoChange, Pin, Prediction, Rescale, Seconds,
};

impl Wording for Rescale {
    fn write(&self, f: &mut Formatter) -> Result {
        let resizes: Vec<_> =
            self.changed().map(|op| format!("\"{}\" {} → {}", op.name, op.from, op.to)).collect();
        let resizes =
            if resizes.is_empty() { "the present size".into() } else { resizes.join(", ") };
        write!(f, "{resizes} (slots {} → {})", self.slots_from, self.slots_to)
    }
}

impl Wording for Motive {
    fn write(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Objective => "to meet the lag objective",
            Self::Headroom => "to regain headroom",
            Self::Forecast => "to be ready for a rise",
            Self::Channels => "to follow the receiver-allocator",
            Self::Saving => "to free slots",
            Self::Bounds => "to keep within the configured bounds",
        })
    }
}

impl Wording for Forecaster {
    fn write(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Markov => "trend",
            Self::Daily => "daily season",
            Self::Weekly => "weekly season",
            Self::Slope => "present rise",
            Self::History => "job's history",
        })
    }
}

impl Wording for Expected {
    fn write(&self, f: &mut Formatter) -> Result {
        let Self { forecaster, peak, within } = self;
        write!(f, "By the {}, up to {peak} will arrive in the next {within}.", forecaster.text())
    }
}

impl Wording for Prediction {
    fn write(&self, f: &mut Formatter) -> Result {
        if let Some(capacity) = self.capacity {
            write!(f, "Capacity becomes {capacity}. ")?;
        }
        write!(f, "The busiest subtask will be {} loaded. ", self.utilisation)?;
        match self.restart {
            Seconds::ZERO => write!(f, "Nothing restarts")?,
            restart => write!(f, "The restart takes about {restart}")?,
        }
        write!(f, ", and lag peaks near {}", self.peak_lag)?;
        match self.drains_in {
            Some(span) => write!(f, "; the backlog is gone about {span} later."),
            None => write!(f, "; the backlog will not drain at this load."),
        }
    }
}

/// It follows a sentence that ends with the pinned vertex.
impl Wording for Pin {
    fn write(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::NonParallelSource => {
                "That is a legacy source at parallelism 1, and each copy of it could read every \
                 record. Put `.rebalance()` after the source, so that the work behind it can grow."
            }
            Self::PrePartitioned => {
                "That has keyed state and no keyed input, as with `reinterpretAsKeyedStream`, so a \
                 rescale would part records from their state. Use `keyBy` there."
            }
            Self::CustomPartitioner => {
                "That is behind a custom partitioner, which may be written for its present width."
            }
            Self::SetByAuthor => "That was submitted at parallelism 1 in a job that is wider.",
        })?;
        if self.can_be_freed() {
            f.write_str(" To free it, give it a `max_parallelism` under the job's `operators`.")?;
        }
        Ok(())
    }
}

impl Wording for Limit {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::HotKey { operator, share } => write!(
                f,
                "{share} of the records of \"{operator}\" go to one subtask at any parallelism, \
                 so more subtasks would buy little."
            ),
            Self::OutsideBottleneck { operator, ceiling, retry_at } => write!(
                f,
                "More subtasks did not lift \"{operator}\" past {ceiling}. Tidegate tries again \
                 at {retry_at}."
            ),
            Self::Bound { operator, most } => write!(
                f,
                "\"{operator}\" cannot use more than {most} subtasks, because of its configured \
                 bounds, its maximum parallelism or its partitions."
            ),
            Self::Pinned { operator, pinned, pin } => {
                if operator == pinned {
                    write!(f, "\"{operator}\" keeps its parallelism. {}", pin.text())
                } else {
                    write!(
                        f,
                        "\"{operator}\" keeps its parallelism, because a forward edge ties it to \
                         \"{pinned}\". {}",
                        pin.text()
                    )
                }
            }
            Self::GlobalEdge { operator } => write!(
                f,
                "A GLOBAL edge sends every record to the first subtask of \"{operator}\", so more \
                 subtasks would get nothing. Aggregate before that edge, or use `keyBy`."
            ),
            Self::Processing => write!(
                f,
                "The batches take all of their time. More receivers would only store records that cannot be processed, so give the application more cores."
            ),
            Self::Slots { wanted, offered } => write!(
                f,
                "The load needs {wanted} slots, and the cluster can give this job {offered}."
            ),
        }
    }
}

impl Wording for NoChange {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::RightSize => write!(f, "The job has the right size."),
            Self::NoMetrics { gap } => gap.write(f),
            Self::Settling { left: Some(left) } => {
                write!(f, "Its workers started lately, so a saving waits another {left}.")
            }
            Self::Settling { left: None } => {
                write!(f, "The job has just started, and its rates are not settled.")
            }
            Self::AwaitingEvidence => {
                write!(f, "The load is near or over capacity, and its level is not yet certain.")
            }
            Self::MayBeABurst { lag, acts_at } => write!(
                f,
                "This may be a burst that drains by itself. Lag is {lag}; Tidegate acts before \
                 it reaches {acts_at}, or if the overload lasts."
            ),
            Self::CatchingUp { drains_in } => {
                write!(f, "Nothing shrinks until the backlog has drained")?;
                drains_in.map_or(Ok(()), |span| write!(f, ", in about {span}"))?;
                write!(f, ".")
            }
            Self::Limited { limit } => limit.write(f),
            Self::RestartCostsMoreThanItSaves { slots_saved, needs_calm_for } => write!(
                f,
                "Freeing {slots_saved} of its slots is worthwhile once the load has stayed \
                 this low for {needs_calm_for}."
            ),
            Self::Fault { cause } => {
                write!(f, "No slots are freed until this is mended: {}.", label(cause))
            }
            Self::LoadIsRising => write!(f, "No slots are freed while the load rises steadily."),
            Self::LoadWillReturn { expected } => {
                write!(f, "Freeing slots now would not pay for its restart. {}", expected.text())
            }
            Self::UnknownOperator { name } => write!(
                f,
                "The configuration has settings for an operator \"{name}\", which this job does \
                 not have. Correct the name."
            ),
            Self::NotWorthTheRestart { now } => {
                write!(
                    f,
                    "It runs on {}. No other placement gains enough to restart its workers.",
                    now.text()
                )
            }
            Self::NothingFits => {
                write!(
                    f,
                    "A node is over its limits, and no placement keeps within them. Add a node."
                )
            }
            Self::Queued { behind } => write!(f, "Its move waits for that of \"{behind}\"."),
            Self::Off => write!(f, "The placer is off for it."),
            Self::NoPool => {
                write!(f, "The cluster has no `[pools]` entry, so no node is started or released.")
            }
            Self::AllNeeded => {
                write!(f, "No node of the pool can be spared, and none more is needed.")
            }
            Self::SpareTooBriefly { left } => {
                write!(
                    f,
                    "A node could be spared. It is released if that holds for another {left}."
                )
            }
            Self::PoolExhausted { short_by } => {
                write!(f, "The cluster is {short_by} slots short, and every node of the pool runs.")
            }
        }
    }
}
