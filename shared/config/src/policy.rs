//! What the user wants for a job, and the limits that Tidegate must keep to.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use proto_schemas::{Job, KeyMethod, Operator, Pin, Seconds};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Freeze;
use crate::values::span;

/// `NAME` is a job's name, or `"CLUSTER/NAME"`, which is used in preference. A job's keys replace those
/// of `[defaults]`, and of variables and flags. The one exception is the mode: given as a flag or a
/// variable, it is also the most that any job may do.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// `--mode`: [how much Tidegate may do](operations.md#modes).
    pub mode: Mode,
    /// `--lag-objective`: how long a record may wait; at least `1s`.
    #[serde(deserialize_with = "span")]
    pub lag_objective: Seconds,
    /// For every operator.
    pub min_parallelism: u32,
    /// For every operator. Without it, the engine's limit.
    pub max_parallelism: Option<u32>,
    /// Counts undoing too. Scale-downs stop at half of it.
    pub restarts_per_hour: u32,
    /// The scaler [raises the price of a restart](methods.md#the-price-of-a-restart) until the job averages no more. It is not a hard limit.
    pub restarts_per_day: u32,
    /// Your word that the job's restart strategy never gives up, where [Flink does not show it](nodes.md#releasing).
    pub restarts_without_limit: bool,
    /// [Windows](configuration.md#freeze-windows) in which no change begins.
    #[schemars(with = "Vec<String>")]
    pub freeze: Vec<Freeze>,
    /// How long to leave a job alone after someone else resizes it, and how long a rejection holds.
    #[serde(deserialize_with = "span")]
    pub stand_back: Seconds,
    /// How long the engine may take, beyond its cooldown.
    #[serde(deserialize_with = "span")]
    pub apply_timeout: Seconds,
    /// How long a change is watched; at least three windows.
    #[serde(deserialize_with = "span")]
    pub verify_for: Seconds,
    /// How jobs are sized. `ds2` is a baseline.
    pub scaler: ScalerKind,
    /// Of the busiest instance, from 0.1 to 0.95.
    pub target_utilisation: f64,
    /// Whether [forecasts](forecasts.md) are used.
    pub forecast: bool,
    /// How sources are forecast. `markov` is a baseline.
    pub allocator: AllocatorKind,
    /// How planners are triggered. `factors` is a baseline.
    pub discriminator: DiscriminatorKind,
    /// The scale factor fires above this.
    pub scale_threshold: u32,
    /// The partition factor fires above this multiple of the time to partition a record.
    pub partition_coefficient: f64,
    /// For jobs with [DKG](hot-keys.md). `hash` turns spreading off, and the others are baselines too.
    pub partitioner: KeyMethod,
    /// For [Storm](storm.md). `erdm` is a baseline.
    pub placer: PlacerKind,
    /// The fewest nodes that a topology runs on, with about an equal count of executors on each.
    pub spread: u32,
    pub operators: BTreeMap<String, Bounds>,
}

/// In order of how much Tidegate may do.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Advise,
    Approve,
    Auto,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AllocatorKind {
    Default,
    Markov,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ScalerKind {
    Default,
    Ds2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DiscriminatorKind {
    Default,
    Factors,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlacerKind {
    Default,
    Erdm,
    Off,
}

/// The last `NAME` is a vertex's id, or its name as `explain` shows it. If the job has no such operator,
/// Tidegate holds and says so, because a mistyped exclusion would otherwise be ignored.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bounds {
    /// It wins over the job's.
    pub min_parallelism: Option<u32>,
    /// It wins over the job's, and frees a vertex that [its author pinned](flink.md#pinned-vertices).
    pub max_parallelism: Option<u32>,
    /// Keeps its parallelism, and that of operators joined to it by forward edges.
    pub exclude: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: Mode::Advise,
            lag_objective: Seconds(60.0),
            scaler: ScalerKind::Default,
            target_utilisation: 0.85,
            allocator: AllocatorKind::Default,
            forecast: true,
            discriminator: DiscriminatorKind::Default,
            scale_threshold: 1,
            partition_coefficient: 10.0,
            partitioner: KeyMethod::Default,
            placer: PlacerKind::Default,
            spread: 1,
            min_parallelism: 1,
            max_parallelism: None,
            operators: BTreeMap::new(),
            restarts_per_hour: 20,
            restarts_per_day: 12,
            restarts_without_limit: false,
            freeze: Vec::new(),
            stand_back: Seconds(1800.0),
            apply_timeout: Seconds(300.0),
            verify_for: Seconds(30.0),
        }
    }
}

impl Policy {
    /// The parallelism that the user and the engine allow. It is never empty. An operator's own
    /// bounds win over the job's, and the engine's limit over both.
    pub fn bounds(&self, operator: &Operator) -> RangeInclusive<u32> {
        let own = self.own_bounds(operator);
        if own.exclude || self.pin(operator).is_some() {
            return operator.parallelism..=operator.parallelism;
        }
        let of_job = self.max_parallelism.map(|most| most.max(own.min_parallelism.unwrap_or(1)));
        let most = own.max_parallelism.or(of_job).unwrap_or(u32::MAX).min(operator.max_parallelism);
        own.min_parallelism.unwrap_or(self.min_parallelism).min(most)..=most
    }

    /// An operator's pin, unless the user has freed it.
    pub fn pin(&self, operator: &Operator) -> Option<Pin> {
        let freed = self.own_bounds(operator).max_parallelism.is_some();
        operator.pin.filter(|pin| !(freed && pin.can_be_freed()))
    }

    fn own_bounds(&self, operator: &Operator) -> Bounds {
        let own = self.operators.get(&operator.id).or_else(|| self.operators.get(&operator.name));
        own.copied().unwrap_or_default()
    }

    /// An operator that has settings and is not in the job, which is likely a typing mistake.
    pub fn unknown_operator(&self, job: &Job) -> Option<&str> {
        let exists = |key: &str| job.operators.iter().any(|op| op.id == key || op.name == key);
        self.operators.keys().map(String::as_str).find(|key| !exists(key))
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let ordered = |least: Option<u32>, most: Option<u32>| {
            (1..=most.unwrap_or(u32::MAX)).contains(&least.unwrap_or(1))
        };
        let bounds_ordered = ordered(Some(self.min_parallelism), self.max_parallelism)
            && self.operators.values().all(|it| ordered(it.min_parallelism, it.max_parallelism));
        let rules = [
            (self.lag_objective >= Seconds(1.0), "lag_objective must be at least 1s"),
            (self.restarts_per_hour >= 1, "restarts_per_hour must be at least 1"),
            (self.restarts_per_day >= 1, "restarts_per_day must be at least 1"),
            (self.apply_timeout >= Seconds(1.0), "apply_timeout must be at least 1s"),
            (
                (0.1..=0.95).contains(&self.target_utilisation),
                "target_utilisation must be from 0.1 to 0.95",
            ),
            (
                (0.0..=1e6).contains(&self.partition_coefficient),
                "partition_coefficient must be from 0 to 1e6",
            ),
            (bounds_ordered, "min_parallelism must be from 1 to max_parallelism"),
        ];
        crate::values::first_broken(rules)
    }
}
