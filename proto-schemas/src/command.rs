//! What a user asks of the controller.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Seconds, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Command {
    /// Absent to pause or resume all targets.
    pub target: Option<Target>,
    pub order: Order,
    /// Lets the controller turn down a command that comes twice or late.
    pub sent: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Order {
    Approve {
        id: String,
    },
    Reject {
        id: String,
    },
    Revert {
        id: String,
    },
    Pause {
        #[schemars(skip_serializing_if = "Option::is_none")]
        span: Option<Seconds>,
    },
    Resume,
}

/// An accepted order is already stored when the reply is sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub accepted: bool,
    pub message: String,
}
