//! Power now, and the ledger of energy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Joules, Seconds, Time, Watts};

/// A figure is measured only if all of it is.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Measured,
    Modelled,
}

/// What a cluster's nodes, or one broker's disks, drew over the latest window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PowerDraw {
    /// The key of the cluster, or of the broker.
    pub account: String,
    pub from: Time,
    pub to: Time,
    pub watts: Watts,
    pub basis: Basis,
    /// Each job's part of the dynamic power, which is always modelled.
    pub jobs: BTreeMap<String, Watts>,
}

/// A change's effect on power.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PowerEffect {
    /// Always modelled.
    pub predicted: Option<Watts>,
    /// What the job, the cluster or the broker drew when the change began.
    pub before: Watts,
    pub observed: Option<Watts>,
    /// Of `before` and `observed`.
    pub basis: Basis,
}

/// One account's energy in one minute, hour or day, so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LedgerPage {
    pub account: String,
    pub cluster: String,
    pub start: Time,
    /// Nothing before this may be booked again.
    pub booked_to: Time,
    /// The time that was accounted for.
    pub covered: Seconds,
    /// The most base power that the nodes drew at once.
    pub peak_base: Watts,
    /// These two each add up to the whole.
    pub nodes: BTreeMap<String, Use>,
    /// By job, then by operator.
    pub jobs: BTreeMap<String, BTreeMap<String, Use>>,
    /// What each job's sources read.
    pub records: BTreeMap<String, f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Use {
    pub base: Joules,
    pub dynamic: Joules,
    pub records: f64,
    pub basis: Basis,
}

/// The job, and the operator, of energy that no operator explains.
pub const UNALLOCATED: &str = "unallocated";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnergyQuery {
    pub from: Time,
    pub to: Time,
    pub by: Breakdown,
    /// Also give the total of this many equal parts of the period, up to 1,000.
    #[serde(default)]
    pub spans: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Breakdown {
    Job,
    Operator,
    Node,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnergyReport {
    pub from: Time,
    pub to: Time,
    pub rows: Vec<EnergyRow>,
    pub total: Amounts,
    pub clusters: Vec<ClusterEnergy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline: Vec<EnergySpan>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnergySpan {
    pub from: Time,
    pub to: Time,
    /// Absent where the ledger has nothing.
    pub used: Option<Amounts>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EnergyRow {
    pub cluster: String,
    pub job: Option<String>,
    pub operator: Option<String>,
    pub node: Option<String>,
    #[serde(flatten)]
    pub amounts: Amounts,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Amounts {
    pub kwh: f64,
    pub base_kwh: f64,
    /// These two need the user's price and carbon intensity.
    pub cost: Option<f64>,
    pub grams_co2e: Option<f64>,
    pub joules_per_million_records: Option<f64>,
    pub basis: Basis,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterEnergy {
    pub cluster: String,
    /// The part of the period that is in the ledger.
    pub covered: Seconds,
    pub used: Amounts,
    /// The base energy of released nodes, against a cluster that kept its peak size of the period.
    pub saved_against_peak: Amounts,
}

impl Use {
    pub fn total(self) -> Joules {
        self.base + self.dynamic
    }

    pub fn add(&mut self, other: Self, share: f64) {
        self.base += other.base * share;
        self.dynamic += other.dynamic * share;
        self.records += other.records * share;
        self.basis = self.basis.max(other.basis);
    }
}
