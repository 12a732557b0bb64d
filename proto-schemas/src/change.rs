//! One change to a target, on its way from proposal to outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Gap, Hazard, Motive, Obstacle, Partition, PowerEffect, Purpose, Ratio, Rationale,
    Rearrangement, RecordsPerSec, Relocation, Reroute, Rescale, Seconds, Shift, Skew, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: String,
    pub origin: Origin,
    /// With a `reroute`, this changes nothing: it is the size that the job had. Any other change has none.
    #[serde(default, skip_serializing_if = "Rescale::is_empty")]
    pub rescale: Rescale,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reroute: Option<Reroute>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relocation: Option<Relocation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rearrangement: Option<Box<Rearrangement>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shift: Option<Shift>,
    pub stage: Stage,
    /// When it entered this stage.
    pub since: Time,
    /// Why it was rejected, failed or is undone.
    pub reason: Option<Reason>,
    pub effect: Option<Effect>,
    /// Absent if no energy-accountant had reported on the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power: Option<PowerEffect>,
    /// The W3C `traceparent` of the decision.
    pub trace: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Scaler(Box<Rationale>),
    Partitioner {
        purpose: Purpose,
        skew: Box<Skew>,
    },
    TierManager,
    Placer,
    /// The job was redeployed smaller than Tidegate had made it.
    Redeploy,
    /// The user asked to undo the change with this id.
    Revert(String),
    /// A write of an earlier change reached the engine late.
    Repair,
}

/// What a planner's change is for. Proposals with one aim differ only in their figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    Size(Motive),
    Routing(Purpose),
    Tiers,
    Placement { saving: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Proposed,
    Approved,
    Applying,
    Verifying,
    RollingBack,
    Done,
    RolledBack,
    Failed,
    Rejected,
}

/// What was measured after the change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Effect {
    pub restart: Option<Seconds>,
    pub arrival: RecordsPerSec,
    pub throughput: RecordsPerSec,
    pub lag: Option<Seconds>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    Superseded {
        by: String,
    },
    Withdrawn,
    /// The user rejected it.
    Declined,
    Reverted,
    ConfigurationChanged,
    ChangedByHand,
    JobEnded,
    EngineRefused {
        error: String,
    },
    NotDelivered {
        waited: Seconds,
    },
    RoutersSilent,
    BoughtNothing {
        before: RecordsPerSec,
        after: RecordsPerSec,
    },
    FellBehind {
        predicted: RecordsPerSec,
        observed: RecordsPerSec,
    },
    Crashing {
        failures: u32,
    },
    /// A checkpoint failed before the job had restarted.
    CheckpointFailed,
    /// An operator's records out for each record in changed with its parallelism.
    OutputChanged {
        operator: String,
        before: Ratio,
        after: Ratio,
    },
    /// What arrives at a source rose in step with its parallelism.
    SourceCloned {
        operator: String,
        before: RecordsPerSec,
        after: RecordsPerSec,
    },
    Unverified,
    CannotUndo {
        harm: Box<Reason>,
        blocked: Wait,
    },
    /// The moves that were left did not begin.
    CutShort {
        by: Wait,
    },
    Stalled {
        partition: Partition,
        waited: Seconds,
    },
    Endangered {
        partition: Partition,
        hazard: Hazard,
    },
    Cancelled,
    CalledOff {
        by: Wait,
    },
}

/// Why a change is not moving.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Wait {
    AdviseMode,
    Approval,
    Obstacle { obstacle: Obstacle },
    OutOfBounds { operator: String },
    Paused { until: Option<Time> },
    StandingBack { until: Time },
    OtherAutoscaler { since: Time },
    HarmedByRescale { operator: String },
    Frozen,
    RestartBudget { until: Time },
    Setback { until: Time },
    Cooldown,
    Unsettled { gap: Gap },
    NoSlots { needed: u32, offered: u32, reserved_by: Vec<String> },
    ClusterBusy { in_flight: u32 },
    EngineUnreachable { error: String },
    WriteFailed { error: String, retry_at: Time },
    RoutersSilent,
    JobHolds { job: String, wait: Box<Wait> },
    Unsafe { partition: Partition, hazard: Hazard },
}

impl Stage {
    /// The table of transitions.
    pub fn leads_to(self, next: Self) -> bool {
        use Stage::*;
        matches!(
            (self, next),
            (Proposed, Approved | Rejected)
                | (Approved, Applying | Rejected)
                | (Applying, Verifying | RollingBack | Failed)
                | (Verifying, Done | RollingBack | Failed)
                | (RollingBack, RolledBack | Failed)
        )
    }

    /// Nothing has been sent to the engine yet.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Proposed | Self::Approved)
    }

    pub fn went_wrong(self) -> bool {
        matches!(self, Self::RolledBack | Self::Failed)
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Done | Self::RolledBack | Self::Failed | Self::Rejected)
    }
}

impl Change {
    pub fn rationale(&self) -> Option<&Rationale> {
        match &self.origin {
            Origin::Scaler(rationale) => Some(rationale),
            _ => None,
        }
    }

    pub fn purpose(&self) -> Option<Purpose> {
        match self.origin {
            Origin::Partitioner { purpose, .. } => Some(purpose),
            _ => None,
        }
    }

    pub fn aim(&self) -> Option<Aim> {
        match &self.origin {
            Origin::Scaler(rationale) => Some(Aim::Size(rationale.motive)),
            Origin::Partitioner { purpose, .. } => Some(Aim::Routing(*purpose)),
            Origin::TierManager => Some(Aim::Tiers),
            Origin::Placer => Some(Aim::Placement { saving: self.is_saving() }),
            Origin::Redeploy | Origin::Revert(_) | Origin::Repair => None,
        }
    }

    /// The trace's id, as a tracing backend takes it.
    pub fn trace_id(&self) -> Option<&str> {
        let id = self.trace.as_deref()?.split('-').nth(1)?;
        id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(id)
    }

    pub fn is_saving(&self) -> bool {
        self.rationale().is_some_and(|rationale| rationale.motive == Motive::Saving)
            || self.origin == Origin::Placer
                && (self.rearrangement.as_ref().is_some_and(|it| !it.overloaded)
                    || self.shift.as_ref().is_some_and(|it| it.release))
    }
}
