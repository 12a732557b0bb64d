//! Taking in diagnoses and verdicts. Either may come twice, late or not at all.

use proto_schemas::{
    Advice, Diagnosis, Motive, Origin, Proposal, Reason, Seconds, Stage, Verdict, Wait, is_stale,
};

use crate::Desk;
use crate::desk::Action;

const HOUR: Seconds = Seconds(3600.0);
/// A change that nothing is heard about for this long is dropped.
pub const FORGOTTEN_AFTER: Seconds = Seconds(600.0);

impl Desk {
    pub fn diagnosed(&mut self, diagnosis: Diagnosis) {
        if self.diagnosis.as_ref().is_some_and(|known| known.at >= diagnosis.at) {
            return;
        }
        let replaced = self.record.open.as_ref().is_some_and(|change| {
            // A redeployed job's size is carried over when the engine is read.
            change.rescale.run_id != diagnosis.job.run.id
                && !change.rescale.is_empty()
                && diagnosis.at > change.since
                && change.origin != Origin::Redeploy
        });
        if replaced && self.record.attempt.is_none() {
            self.close(Reason::JobEnded);
        }
        (self.heard, self.diagnosis) = (self.now, Some(diagnosis));
        self.verify();
    }

    pub fn advised(&mut self, verdict: Verdict) {
        if verdict.at <= self.verdict.0 {
            return;
        }
        self.verdict = (verdict.at, false);
        let planned = self
            .record
            .open
            .as_ref()
            .is_some_and(|it| it.stage.is_pending() && it.rationale().is_some());
        match verdict.advice {
            Advice::Propose(proposal) => self.consider(*proposal),
            Advice::Hold(hold) if planned && !hold.is_undecided() => self.close(Reason::Withdrawn),
            Advice::Hold(_) => {}
        }
    }

    fn consider(&mut self, Proposal { rescale, rationale }: Proposal) {
        let Some(diagnosis) = self.fresh_diagnosis() else { return };
        let current =
            diagnosis.job.run.id == rescale.run_id && diagnosis.job.sizes() == rescale.before();
        if !current || is_stale(self.verdict.0, diagnosis.period, self.now) {
            return;
        }
        let partitioner_is_away = is_stale(self.skew_verdict, diagnosis.period, self.now);
        if matches!(rationale.motive, Motive::Objective | Motive::Forecast) {
            self.cut_verification_short();
        }
        let out_of_slots = matches!(self.record.waiting, Some(Wait::NoSlots { .. }));
        let replaces = match &self.record.open {
            None => true,
            Some(open) if !open.stage.is_pending() => return,
            Some(open) if open.rationale().is_some() => open.rescale != rescale,
            // A size comes first, since the places depend on it.
            Some(open) if open.origin == Origin::Placer => open.stage == Stage::Proposed,
            Some(open) if open.purpose().is_some() => {
                let can_wait = open.purpose().is_some_and(|purpose| !purpose.is_urgent());
                partitioner_is_away || can_wait && open.stage == Stage::Proposed
            }
            // The scaler may know a smaller step than the whole of an earlier size.
            Some(open) if out_of_slots && open.origin == Origin::Redeploy => {
                rescale.slots_to < open.rescale.slots_to
            }
            Some(_) => return,
        };
        if replaces {
            self.propose(Origin::Scaler(Box::new(rationale.clone())), Action::Resize(rescale));
        }
        if self.record.open.as_ref().is_some_and(|open| open.rationale().is_some()) {
            self.verdict.1 = true;
            self.rationale = Some(rationale);
        }
    }

    /// Drops whatever has run out.
    pub(crate) fn pass_time(&mut self) {
        self.forget_old_failures();
        let (now, record) = (self.now, &mut self.record);
        record.pause = record.pause_at(now);
        record.standing_back_until.take_if(|until| *until <= now);
        record.restarts.retain(|at| now - *at < HOUR);
        record.declined.retain(|it| now < it.until);
        record.strays.retain(|stray| now < stray.until);
        let Some(open) = &self.record.open else { return };
        let last_wanted = match open.origin {
            Origin::Scaler(_)
            | Origin::Partitioner { .. }
            | Origin::TierManager
            | Origin::Placer => self.heard,
            _ => open.since,
        };
        match open.stage {
            Stage::Proposed | Stage::Approved if now - last_wanted > FORGOTTEN_AFTER => {
                self.close(Reason::Withdrawn)
            }
            // These end only by what the engine shows, however long it is away.
            Stage::Verifying if open.relocation.is_some() || open.shift.is_some() => {}
            Stage::Verifying if now - open.since > FORGOTTEN_AFTER + self.policy.verify_for => {
                self.close(Reason::Unverified)
            }
            _ => {}
        }
    }
}
