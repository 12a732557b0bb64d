//! What the receiver-allocator expects of a job's sources.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Ratio, RecordsPerSec, Seconds, Target, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    pub target: Target,
    /// The time of the diagnosis that it answers.
    pub at: Time,
    pub sources: Vec<SourceForecast>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceForecast {
    /// The operator's id.
    pub id: String,
    /// The arrival rate that the outlooks start from.
    pub now: RecordsPerSec,
    /// How many instances should read it. Absent until an instance's capacity is known.
    pub channels: Option<u32>,
    /// The next minutes and the next hours. Each is absent unless it has beaten "same as now".
    pub trend: Option<Outlook>,
    pub season: Option<Outlook>,
}

/// Arrival rates one `step` from now, two steps from now, and so on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outlook {
    pub forecaster: Forecaster,
    /// The share of the error of "same as now" that the forecaster has lately avoided.
    pub trust: Ratio,
    pub step: Seconds,
    pub likely: Vec<RecordsPerSec>,
    /// The rate should be this near to `likely` four times in five.
    pub margin: Vec<RecordsPerSec>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Forecaster {
    Markov,
    Daily,
    Weekly,
    /// A rise that is under way, carried on by the scaler.
    Slope,
    /// What followed the moments in the job's past that were most like the present.
    History,
}

/// The part of a forecast that a decision rests on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Expected {
    pub forecaster: Forecaster,
    pub peak: RecordsPerSec,
    pub within: Seconds,
}

impl Forecast {
    pub fn of(&self, operator_id: &str) -> Option<&SourceForecast> {
        self.sources.iter().find(|source| source.id == operator_id)
    }
}
