//! One change to a target, on its way from proposal to outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, Blocked, Motive, MoveBlocker, Partition, PowerEffect, Purpose, Ratio, Rationale,
    RecordsPerSec, Seconds, Skew, Time,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub id: String,
    pub origin: Origin,
    pub action: Action,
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
        blocked: Blocked,
    },
    /// The moves that were left did not begin.
    CutShort {
        by: Blocked,
    },
    Stalled {
        partition: Partition,
        waited: Seconds,
    },
    Endangered {
        partition: Partition,
        #[serde(rename = "hazard")]
        blocker: MoveBlocker,
    },
    Cancelled,
    CalledOff {
        by: Blocked,
    },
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

impl Origin {
    pub fn rationale(&self) -> Option<&Rationale> {
        if let Self::Scaler(rationale) = self { Some(rationale) } else { None }
    }

    pub fn purpose(&self) -> Option<Purpose> {
        if let Self::Partitioner { purpose, .. } = self { Some(*purpose) } else { None }
    }

    /// A planner repeats its proposals, and withdraws them.
    pub fn is_planner(&self) -> bool {
        !matches!(self, Self::Redeploy | Self::Revert(_) | Self::Repair)
    }

    /// Whether the change puts back an earlier state. A pause does not hold it, and it is not undone.
    pub fn undoes_a_change(&self) -> bool {
        matches!(self, Self::Revert(_) | Self::Repair)
    }
}

impl Change {
    pub fn aim(&self) -> Option<Aim> {
        match &self.origin {
            Origin::Scaler(rationale) => Some(Aim::Size(rationale.motive)),
            Origin::Partitioner { purpose, .. } => Some(Aim::Routing(*purpose)),
            Origin::TierManager => Some(Aim::Tiers),
            Origin::Placer => Some(Aim::Placement { saving: self.is_saving() }),
            Origin::Redeploy | Origin::Revert(_) | Origin::Repair => None,
        }
    }

    /// Why it fails when its rollback is blocked.
    pub fn cannot_undo(&self, blocked: Blocked) -> Reason {
        Reason::CannotUndo {
            harm: Box::new(self.reason.clone().unwrap_or(Reason::Unverified)),
            blocked,
        }
    }

    /// Whether it is made to free resources, which is never urgent.
    pub fn is_saving(&self) -> bool {
        match (&self.origin, &self.action) {
            (Origin::Scaler(rationale), _) => rationale.motive == Motive::Saving,
            (Origin::Placer, Action::PlaceExecutors(it)) => !it.overloaded,
            (Origin::Placer, Action::ScaleNodes(it)) => it.release,
            _ => false,
        }
    }
}

/// The id in a W3C `traceparent`, as a tracing backend takes it.
pub fn trace_id(traceparent: Option<&str>) -> Option<&str> {
    let id = traceparent?.split('-').nth(1)?;
    id.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(id)
}
