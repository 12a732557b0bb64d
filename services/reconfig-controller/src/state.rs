//! One target's record, and the latest news that decisions on it need.

use config::Policy;
use proto_schemas::{
    Blocked, Change, Deployment, Diagnosis, Event, JournalEntry, LastSeen, Pause, PowerDraw,
    Rationale, Record, RecordsPerSec, Seconds, Stage, TierVerdict, Time, Watts, WriteFailures,
    is_stale,
};

const HOUR: Seconds = Seconds(3600.0);
/// The pauses after writes that fail in a row double from the first to the longest.
const FIRST_RETRY: Seconds = Seconds(1.0);
const LONGEST_RETRY: Seconds = Seconds(60.0);
/// How long an outcome waits for a reading from the energy-accountant.
const POWER_COMES_WITHIN: Seconds = Seconds(45.0);

/// Only `record` is stored. The rest is rebuilt from the next messages.
pub struct State {
    pub record: Record,
    pub now: Time,
    pub policy: Policy,
    /// The `traceparent` of the message being handled. A change that it opens carries this.
    pub trace: Option<String>,
    /// This replica's id.
    pub(crate) writer: String,
    pub(crate) diagnosis: Option<Diagnosis>,
    /// When the target was last heard of, or else when its record was loaded.
    pub(crate) heard: Time,
    pub(crate) last_plan: LastPlan,
    /// The time of the partitioner's latest verdict.
    pub(crate) skew_planned: Time,
    /// The tier-manager's latest verdict.
    pub(crate) tiers: Option<TierVerdict>,
    pub(crate) last_placement: LastPlacement,
    /// As last read.
    pub(crate) pause_of_all: Option<Pause>,
    /// Of the target's cluster, or of its disks.
    pub(crate) power: Option<PowerDraw>,
}

/// The scaler's latest verdict.
#[derive(Default)]
pub(crate) struct LastPlan {
    pub at: Time,
    /// It proposed the open change.
    pub still_wanted: bool,
    /// The latest rationale of the open change, which is journalled when the change is applied.
    pub rationale: Option<Rationale>,
}

/// The placer's latest verdict.
#[derive(Default)]
pub(crate) struct LastPlacement {
    pub at: Time,
    pub period: Seconds,
}

impl State {
    pub(crate) fn new(record: Record, policy: Policy, writer: &str, now: Time) -> Self {
        Self {
            record,
            now,
            policy,
            trace: None,
            writer: writer.into(),
            diagnosis: None,
            heard: now,
            last_plan: LastPlan::default(),
            skew_planned: Time::default(),
            tiers: None,
            last_placement: LastPlacement::default(),
            pause_of_all: None,
            power: None,
        }
    }

    pub(crate) fn fresh_diagnosis(&self) -> Option<&Diagnosis> {
        self.diagnosis.as_ref().filter(|it| !is_stale(it.at, it.period, self.now))
    }

    pub(crate) fn stage(&self) -> Option<Stage> {
        self.record.open.as_ref().map(|change| change.stage)
    }

    /// The open change, if nothing of it has been sent to the engine.
    pub(crate) fn pending(&self) -> Option<&Change> {
        self.record.open.as_ref().filter(|change| change.stage.is_pending())
    }

    /// Adds an entry to the journal's outbox.
    pub(crate) fn log(&mut self, event: Event) {
        self.record.entries += 1;
        let (target, number) = (self.record.target.clone(), self.record.entries);
        self.record.outbox.push(JournalEntry { target, number, at: self.now, event });
    }

    /// Drops the pauses, holds and failures that have run out.
    pub(crate) fn expire(&mut self) {
        let (now, record) = (self.now, &mut self.record);
        record.pause = record.pause_at(now);
        record.standing_back_until.take_if(|until| *until <= now);
        record.restarts.retain(|at| now - *at < HOUR);
        record.declined.retain(|it| now < it.until);
        record.unconfirmed_writes.retain(|write| now < write.until);
        // Failures with no write after them for this long belong to an outage that has passed.
        record.write_failures.take_if(|it| now - it.retry_at > LONGEST_RETRY);
    }

    /// `ours` says that Tidegate chose the job's size.
    pub(crate) fn note_seen(&mut self, job: &Deployment, ours: bool) {
        self.record.last_seen = Some(LastSeen {
            run_id: job.run_id.clone(),
            submitted: job.submitted,
            requested: job.requested.clone(),
            running: job.running.clone(),
            ours,
            at: self.now,
        });
    }

    /// Leaves the target alone for a while, since someone else has changed it.
    pub(crate) fn stand_back(&mut self) -> Time {
        *self.record.standing_back_until.insert(self.now + self.policy.stand_back)
    }

    /// Leaves the engine alone after a failed write, for longer each time.
    pub(crate) fn note_failed_write(
        &mut self,
        error: String,
        retry_after: Option<Seconds>,
    ) -> Blocked {
        let failures = self.record.write_failures.as_ref().map_or(0, |it| it.failures);
        let pause = (FIRST_RETRY * f64::from(1u32 << failures.min(16))).min(LONGEST_RETRY);
        let retry_at = self.now + pause.max(retry_after.unwrap_or_default());
        self.record.write_failures =
            Some(WriteFailures { error: error.clone(), failures: failures + 1, retry_at });
        Blocked::WriteFailed { error, retry_at }
    }

    /// What a job that drew `before` draws more once it keeps up, or reaches `capacity`. Dynamic
    /// power follows the records, and slots cost nothing until their node is started or released.
    pub(crate) fn power_to_keep_up(
        &self,
        before: Watts,
        capacity: Option<RecordsPerSec>,
    ) -> Option<Watts> {
        let load = self.diagnosis.as_ref()?.load.as_ref()?;
        let throughput = capacity.map_or(load.arrival, |capacity| capacity.min(load.arrival));
        Some(before * (throughput.over(load.throughput)? - 1.0))
    }

    /// Whether a change that is otherwise done should wait for a reading of power from after it.
    pub(crate) fn awaits_power(&self, change: &Change) -> bool {
        change.stage == Stage::Verifying
            && change.power.is_some()
            && self.power.as_ref().is_some_and(|draw| draw.from < change.since)
            && self.now - change.since < POWER_COMES_WITHIN
    }
}
