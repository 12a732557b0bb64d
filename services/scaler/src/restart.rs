//! What a restart costs a job, and how long a saving must look safe to be worth one.

use proto_schemas::{EngineName, Job, Seconds, Time};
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
/// At its new size a job needs about seven times the downtime to catch up, and may have to restart again.
const DISTURBANCE: f64 = 9.0;
/// A second over the objective is priced at a minute of the job's slots.
const LATENESS: f64 = 60.0;
/// A schedule makes its restarts every day, so a second of those is priced at this many of the job's slots.
const PLANNED: f64 = 82.0;
const MOST_REGRETS: u8 = 5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Restarts {
    measured: Option<Seconds>,
    /// Each doubles the wait before a scale-down.
    regrets: u8,
    saving: Option<Saving>,
}

/// A scale-down that has yet to prove itself.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Saving {
    regretted_before: Time,
    proven_at: Time,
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

    /// Of going from one count of slots to another, in slot-seconds.
    pub fn price(&self, job: &Job, from: u32, to: u32, objective: Seconds) -> Seconds {
        let time = self.downtime(job);
        let lost = time + (time - objective).max(Seconds::ZERO) * LATENESS;
        let catching_up = time * DISTURBANCE * f64::from(to);
        Seconds(RISK_SLOT_SECONDS) + lost * f64::from(from.max(to)) + catching_up
    }

    /// How long `saved` of `slots` must stay unneeded to pay for a restart. As in renting skis,
    /// waiting until the waste equals the price never costs more than twice the best choice.
    pub fn payback(&self, job: &Job, slots: u32, saved: u32, objective: Seconds) -> Seconds {
        self.price(job, slots, slots.saturating_sub(saved), objective) / f64::from(saved.max(1))
    }

    /// The price of a restart that a schedule plans, as time of all the job's `slots`.
    pub fn planned_price(&self, job: &Job, slots: f64) -> Seconds {
        Seconds(RISK_SLOT_SECONDS / slots.max(1.0)) + self.downtime(job) * PLANNED
    }

    fn downtime(&self, job: &Job) -> Seconds {
        self.time(job) + job.checkpoint.map_or(Seconds::ZERO, |last| last.took)
    }

    pub fn patience(&self) -> f64 {
        f64::from(1u32 << self.regrets.min(MOST_REGRETS))
    }

    /// The job now has other sizes than when it held `slots_before`.
    pub fn rescaled(&mut self, job: &Job, slots_before: u32, objective: Seconds, now: Time) {
        if let Some(downtime) = job.run.downtime {
            self.measured =
                Some(self.measured.map_or(downtime, |earlier| (earlier + downtime) / 2.0));
        }
        if job.slots() > slots_before {
            if self.saving.take().is_some_and(|saving| now < saving.regretted_before) {
                self.regrets = (self.regrets + 1).min(MOST_REGRETS);
            }
        } else if job.slots() < slots_before {
            // It has to pay for its own restart and for the one back up.
            let pays_in =
                self.payback(job, slots_before, slots_before - job.slots(), objective) * 2.0;
            self.saving =
                Some(Saving { regretted_before: now + pays_in, proven_at: now + pays_in * 4.0 });
        }
    }

    /// Caution after a regret is for rises that come without warning.
    pub fn rises_are_foreseen(&mut self) {
        self.regrets = 0;
    }

    pub fn pass_time(&mut self, now: Time) {
        if self.saving.take_if(|saving| now >= saving.proven_at).is_some() {
            self.regrets = self.regrets.saturating_sub(1);
        }
    }
}
