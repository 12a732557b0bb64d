//! How long a job's restart takes, and its price.

use config::Policy;
use proto_schemas::{EngineName, Job, Seconds};
use serde::{Deserialize, Serialize};

/// Until one has been measured, a restart is taken to need this, and time to restore the state.
const ASSUMED: Seconds = Seconds(3.0);
/// Where the engine tells how long the job took to start, a restart needs that and this.
const STOPPING: Seconds = Seconds(1.0);
/// There the spouts pause first, and then workers start from nothing.
const ASSUMED_ON_STORM: Seconds = Seconds(35.0);
const RESTORE_BYTES_PER_SEC: f64 = 50e6;
/// Any restart is a small risk, priced at one slot for this long.
const RISK_SLOT_SECONDS: f64 = 150.0;
/// A restart also stops the output and replays records, which is priced at the job's usual slots
/// for this multiple of the downtime.
const DISTURBANCE: f64 = 5.0;
/// Each restart multiplies the price of the next by this, until its share of the budget has passed.
/// So the price settles where the job keeps to its budget. A dozen in a row raise it fifteenfold.
const DEARER: f64 = 1.25;
/// The share of the budget that is aimed at, so that a restless day stays within it.
const AIM: f64 = 0.9;
/// In restarts. Beyond this the price is high enough for any job, and must be able to come down again.
const MOST_DEBT: f64 = 40.0;
const DAY: Seconds = Seconds(86_400.0);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Restarts {
    measured: Option<Seconds>,
    /// The restarts that the budget has not yet paid off.
    #[serde(default)]
    debt: f64,
    /// A mean of the job's slots over about a day, and for how long they have been watched.
    #[serde(default)]
    usual: (f64, Seconds),
}

impl Restarts {
    pub fn time(&self, job: &Job) -> Seconds {
        let bytes = job.checkpoint.map_or(0, |checkpoint| checkpoint.bytes);
        let restore = Seconds(bytes as f64 / RESTORE_BYTES_PER_SEC);
        self.measured.unwrap_or(match job.run.start_took {
            Some(start) => STOPPING + start.max(restore),
            None if job.engine == EngineName::STORM => ASSUMED_ON_STORM + restore,
            None => ASSUMED + restore,
        })
    }

    /// What to keep of the objective for a restart. A start from nothing tells little about one that
    /// restores state, so until one has been measured this is at least a quarter.
    pub fn reserve(&self, job: &Job, objective: Seconds) -> Seconds {
        self.measured.unwrap_or(self.time(job).max(objective / 4.0))
    }

    pub fn is_measured(&self) -> bool {
        self.measured.is_some()
    }

    pub fn usual_slots(&self, job: &Job) -> f64 {
        if self.usual.0 > 0.0 { self.usual.0 } else { job.slots().into() }
    }

    /// In slot-seconds.
    pub fn price(&self, job: &Job, downtime: Seconds) -> Seconds {
        let disturbance = downtime * DISTURBANCE * self.usual_slots(job);
        (Seconds(RISK_SLOT_SECONDS) + disturbance) * DEARER.powf(self.debt)
    }

    pub fn rescaled(&mut self, job: &Job) {
        if let Some(downtime) = job.run.downtime {
            self.measured =
                Some(self.measured.map_or(downtime, |earlier| (earlier + downtime) / 2.0));
        }
        self.debt = (self.debt + 1.0).min(MOST_DEBT);
    }

    pub fn pass_time(&mut self, job: &Job, policy: &Policy, passed: Seconds) {
        let days = passed.over(DAY).unwrap_or(0.0);
        self.debt = (self.debt - days * AIM * f64::from(policy.restarts_per_day)).max(0.0);
        let watched = (self.usual.1 + passed).min(DAY);
        let weight = passed.over(watched).unwrap_or(1.0).min(1.0);
        self.usual = (self.usual.0 + (f64::from(job.slots()) - self.usual.0) * weight, watched);
    }
}
