use std::fmt::{Display, Formatter, Result};

use crate::{Expected, Forecaster, Hold, Limit, Motive, Prediction, Rescale, Seconds};

impl Rescale {
    /// The Flink configuration that applies this rescale by hand, and outlasts a redeployment.
    pub fn setting(&self) -> String {
        let pairs: Vec<_> =
            self.operators.iter().map(|op| format!("{}:{}", op.id, op.to)).collect();
        format!("pipeline.jobvertex-parallelism-overrides: {}", pairs.join(","))
    }
}

impl Display for Rescale {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let resizes: Vec<_> =
            self.changed().map(|op| format!("\"{}\" {} → {}", op.name, op.from, op.to)).collect();
        let resizes =
            if resizes.is_empty() { "the present size".into() } else { resizes.join(", ") };
        write!(f, "{resizes} (slots {} → {})", self.slots_from, self.slots_to)
    }
}

impl Display for Motive {
    fn fmt(&self, f: &mut Formatter) -> Result {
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

impl Display for Forecaster {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Markov => "trend",
            Self::Daily => "daily season",
            Self::Weekly => "weekly season",
            Self::Slope => "present rise",
        })
    }
}

impl Display for Expected {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let Self { forecaster, peak, within } = self;
        write!(f, "By the {forecaster}, up to {peak} will arrive in the next {within}.")
    }
}

impl Display for Prediction {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(capacity) = self.capacity {
            write!(f, "Capacity becomes {capacity}. ")?;
        }
        write!(f, "The busiest instance will be {} loaded. ", self.utilisation)?;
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

impl Display for Limit {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::HotKey { operator, share } => write!(
                f,
                "{share} of the records of \"{operator}\" go to one instance at any parallelism, \
                 so more instances would buy little."
            ),
            Self::OutsideBottleneck { operator, ceiling, retry_at } => write!(
                f,
                "More instances did not lift \"{operator}\" past {ceiling}. Tidegate tries again \
                 at {retry_at}."
            ),
            Self::Bound { operator, most } => write!(
                f,
                "\"{operator}\" cannot use more than {most} instances, because of its configured \
                 bounds, its maximum parallelism or its partitions."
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

impl Display for Hold {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::RightSize => write!(f, "The job has the right size."),
            Self::NoMetrics { gap } => gap.fmt(f),
            Self::Settling => write!(f, "The job has just started, and its rates are not settled."),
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
            Self::Limited { limit } => limit.fmt(f),
            Self::RestartCostsMoreThanItSaves { slots_saved, needs_calm_for } => write!(
                f,
                "Freeing {slots_saved} of its slots is worthwhile once the load has stayed \
                 this low for {needs_calm_for}."
            ),
            Self::LoadIsRising => write!(f, "No slots are freed while the load rises steadily."),
            Self::LoadWillReturn { expected } => {
                write!(f, "Freeing slots now would not pay for its restart. {expected}")
            }
            Self::UnknownOperator { name } => write!(
                f,
                "The configuration has settings for an operator \"{name}\", which this job does \
                 not have. Correct the name."
            ),
        }
    }
}
