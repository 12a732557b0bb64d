//! What a planner wants for a job, or why it wants nothing.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Cause, Expected, Footprint, Gap, Pin, Ratio, RecordsPerSec, Seconds, Sizes, Target, Time,
};

/// A planner's current view. It is repeated while it holds, so a lost one costs only time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Verdict {
    pub target: Target,
    /// The time of the diagnosis that it answers.
    pub at: Time,
    pub advice: Advice,
    /// Staying, and the best of the other plans that the scaler compared with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub plans: Vec<ComparedPlan>,
}

/// A size, followed by the cheapest schedule from there. Figures are means over the sampled futures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ComparedPlan {
    pub slots: u32,
    /// Absent for the plan that keeps the present size.
    pub rescales_in: Option<Seconds>,
    pub held_for: Seconds,
    /// The chance that the load outgrows the size in that time.
    pub outgrown: Ratio,
    /// The time over the objective.
    pub late: Seconds,
    /// In slot-seconds, up to the horizon: slots, lateness and restarts together.
    pub cost: Seconds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advice {
    Propose(Box<Proposal>),
    #[serde(rename = "hold")]
    NoChange(NoChange),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub rescale: Rescale,
    pub rationale: Rationale,
}

/// The parallelism wanted for every operator, beside the one that it was computed against.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rescale {
    pub run_id: String,
    pub operators: Vec<Resize>,
    pub slots_from: u32,
    pub slots_to: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resize {
    pub id: String,
    pub name: String,
    pub from: u32,
    pub to: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rationale {
    pub motive: Motive,
    pub evidence: Evidence,
    pub prediction: Prediction,
    /// Why the proposal stops short of what the load needs.
    pub limit: Option<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Motive {
    Objective,
    Headroom,
    Forecast,
    Saving,
    Bounds,
    /// The baseline allocator wants another number of channels.
    Channels,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub cause: Cause,
    pub arrival: RecordsPerSec,
    pub capacity: Option<RecordsPerSec>,
    pub backlog: Option<u64>,
    pub lag: Option<Seconds>,
    /// Present if the size is for a forecast.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expected>,
    /// By operator id, the records out for each record in that the change must not alter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub yields: BTreeMap<String, Ratio>,
    /// By id, what arrived at each source that does not show how it divides its input.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub undivided_arrivals: BTreeMap<String, RecordsPerSec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prediction {
    pub capacity: Option<RecordsPerSec>,
    /// Of the busiest instance.
    pub utilisation: Ratio,
    pub restart: Seconds,
    pub peak_lag: Seconds,
    pub drains_in: Option<Seconds>,
}

/// What keeps a job from growing to its load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Limit {
    HotKey {
        operator: String,
        share: Ratio,
    },
    OutsideBottleneck {
        operator: String,
        ceiling: RecordsPerSec,
        retry_at: Time,
    },
    Bound {
        operator: String,
        most: u32,
    },
    /// `pinned` is the operator itself, or one that forward edges join it to.
    Pinned {
        operator: String,
        pinned: String,
        pin: Pin,
    },
    GlobalEdge {
        operator: String,
    },
    Slots {
        wanted: u32,
        offered: u32,
    },
    Processing,
}

/// Why a planner wants no change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum NoChange {
    RightSize,
    NoMetrics {
        gap: Gap,
    },
    /// The job restarted lately.
    Settling {
        /// How much longer a saving waits, if that is known.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        left: Option<Seconds>,
    },
    /// The load has moved, and its new level is not known yet.
    AwaitingEvidence,
    MayBeABurst {
        lag: Seconds,
        acts_at: Seconds,
    },
    CatchingUp {
        drains_in: Option<Seconds>,
    },
    Limited {
        limit: Limit,
    },
    RestartCostsMoreThanItSaves {
        slots_saved: u32,
        needs_calm_for: Seconds,
    },
    /// Until it is mended, the job's figures do not show what it needs.
    Fault {
        cause: Cause,
    },
    /// Slots are spare, but the load is climbing towards them.
    LoadIsRising,
    /// The load will not stay low for long enough to pay for a restart.
    LoadWillReturn {
        expected: Expected,
    },
    UnknownOperator {
        name: String,
    },
    NotWorthTheRestart {
        now: Footprint,
    },
    NothingFits,
    /// Another topology's plan counts on the same room.
    Queued {
        behind: String,
    },
    Off,
    NoPool,
    AllNeeded,
    SpareTooBriefly {
        left: Seconds,
    },
    PoolExhausted {
        short_by: u32,
    },
}

impl NoChange {
    /// The planner cannot tell for the moment, so a proposal that is out is not withdrawn.
    pub fn is_undecided(&self) -> bool {
        matches!(self, Self::NoMetrics { .. } | Self::Settling { .. } | Self::AwaitingEvidence)
    }
}

impl Rescale {
    pub fn new(job: &crate::Job, parallelism: &[u32]) -> Self {
        let resize = |(operator, &to): (&crate::Operator, &u32)| Resize {
            id: operator.id.clone(),
            name: operator.name.clone(),
            from: operator.parallelism,
            to,
        };
        Self {
            run_id: job.run.id.clone(),
            operators: job.operators.iter().zip(parallelism).map(resize).collect(),
            slots_from: job.slots(),
            slots_to: job.slots_for(parallelism),
        }
    }

    pub fn before(&self) -> Sizes {
        self.operators.iter().map(|resize| (resize.id.clone(), resize.from)).collect()
    }

    pub fn after(&self) -> Sizes {
        self.operators.iter().map(|resize| (resize.id.clone(), resize.to)).collect()
    }

    pub fn changed(&self) -> impl Iterator<Item = &Resize> {
        self.operators.iter().filter(|resize| resize.from != resize.to)
    }

    pub fn reversed(&self) -> Self {
        let reverse =
            |resize: &Resize| Resize { from: resize.to, to: resize.from, ..resize.clone() };
        Self {
            run_id: self.run_id.clone(),
            operators: self.operators.iter().map(reverse).collect(),
            slots_from: self.slots_to,
            slots_to: self.slots_from,
        }
    }
}
