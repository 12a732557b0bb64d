//! Comparing a change with its prediction, and undoing one that did harm or bought nothing.

use proto_schemas::{
    Cause, Change, Diagnosis, Effect, Load, Motive, Origin, Reason, RecordsPerSec, Seconds, Stage,
    Time, Trial,
};
use service_kit::config::Policy;

use crate::{Desk, output, reroute};

/// One failure may be chance.
const HARMFUL_FAILURES: usize = 2;

impl Desk {
    /// Counts the latest diagnosis towards the verdict on a change that is being verified.
    pub(crate) fn verify(&mut self) {
        if self.stage() == Some(Stage::Verifying) {
            self.undo_if_crashing(None);
        }
        let (Some(change), Some(diagnosis)) = (&mut self.record.open, &self.diagnosis) else {
            return;
        };
        let earlier = self.record.trial.unwrap_or(no_trial(change));
        if change.stage != Stage::Verifying
            || change.rescale.is_empty()
            || diagnosis.at <= earlier.counted_to
        {
            return;
        }
        let restarted = change.reroute.is_none();
        let in_effect = !restarted || diagnosis.job.sizes() == change.rescale.after();
        let Some(load) = diagnosis.load.as_ref().filter(|_| in_effect) else { return };
        let downtime = diagnosis.job.run.downtime.filter(|_| restarted);
        let restart = change.effect.map_or(downtime, |effect| effect.restart);
        change.effect = Some(Effect {
            restart,
            arrival: load.arrival,
            throughput: load.throughput,
            lag: load.lag,
        });

        let fault = output::fault(change, diagnosis, load)
            .or_else(|| fault(change, diagnosis, load))
            .or_else(|| reroute::fault(change, diagnosis, load));
        let trial = count(earlier, diagnosis.at, fault.is_some(), load);
        self.record.trial = Some(trial);
        let long_enough = is_long_enough(trial, &self.policy);
        let hurting = trial.windows >= 2
            && load.lag.unwrap_or(Seconds::ZERO) > self.policy.lag_objective / 2.0;
        match &fault {
            // A yield is steady only after three windows, and each one more writes wrong results.
            Some(Reason::OutputChanged { operator, .. }) => {
                self.undo_for_good(operator.clone(), fault)
            }
            Some(Reason::SourceCloned { operator, .. }) if trial.windows >= 3 => {
                self.undo_for_good(operator.clone(), fault)
            }
            Some(Reason::FellBehind { .. }) if hurting => self.enter(Stage::RollingBack, fault),
            Some(_) if long_enough => self.enter(Stage::RollingBack, fault),
            None if long_enough => self.enter(Stage::Done, None),
            _ => {}
        }
    }

    /// Whether the job has kept failing `since` then, or else since the open change entered its
    /// stage. That ends the stage.
    pub(crate) fn undo_if_crashing(&mut self, since: Option<Time>) -> bool {
        let (Some(change), Some(diagnosis)) = (&self.record.open, &self.diagnosis) else {
            return false;
        };
        let (run, since_change) =
            (&diagnosis.job.run, diagnosis.at - since.unwrap_or(change.since));
        let failures = run.failures_ago.iter().filter(|ago| **ago < since_change).count();
        if failures < HARMFUL_FAILURES || change.rescale.is_empty() {
            return false;
        }
        if run.misplaced_keys {
            self.record
                .harmed_by_rescale
                .extend(change.rescale.changed().map(|it| it.name.clone()));
        }
        let undoable = !matches!(change.origin, Origin::Revert(_) | Origin::Repair);
        let reason = Reason::Crashing { failures: failures as u32 };
        self.enter(if undoable { Stage::RollingBack } else { Stage::Failed }, Some(reason));
        true
    }

    fn undo_for_good(&mut self, operator: String, reason: Option<Reason>) {
        self.record.harmed_by_rescale.push(operator);
        self.enter(Stage::RollingBack, reason);
    }

    /// A change that has looked good so far does not keep the objective waiting.
    pub(crate) fn cut_verification_short(&mut self) {
        if self.stage() == Some(Stage::Verifying)
            && self.record.trial.is_some_and(|trial| !trial.bad && trial.windows >= 2)
        {
            self.enter(Stage::Done, None);
        }
    }
}

pub(crate) fn no_trial(change: &Change) -> Trial {
    Trial { counted_to: change.since, ..Trial::default() }
}

/// A window that disagrees with the spell so far begins a new one.
pub(crate) fn count(earlier: Trial, at: Time, bad: bool, load: &Load) -> Trial {
    let spell = if earlier.bad == bad { earlier } else { Trial::default() };
    Trial { counted_to: at, bad, windows: spell.windows + 1, spell: spell.spell + load.window }
}

pub(crate) fn is_long_enough(trial: Trial, policy: &Policy) -> bool {
    trial.windows >= 3 && trial.spell >= policy.verify_for
}

/// Throughput shows capacity only while an operator is saturated.
fn fault(change: &Change, diagnosis: &Diagnosis, load: &Load) -> Option<Reason> {
    let rationale = change.rationale()?;
    let (before, predicted, observed) =
        (rationale.evidence.capacity?, rationale.prediction.capacity?, load.throughput);
    let saturated = |grew: bool| {
        // Behind routers an uneven load is no fault of the size: it is a hot key that has yet to be
        // spread, or the queue that an unaligned checkpoint has given back to a few instances.
        let operators =
            diagnosis.job.operators.iter().zip(&load.operators).filter(|(operator, own)| {
                let has_routers = operator.split.as_ref().is_some_and(|it| it.routed.is_some());
                own.saturated && !(grew && has_routers && own.spread.hot_share.is_some())
            });
        let mut resized = operators
            .filter_map(|(operator, _)| change.rescale.changed().find(|it| it.id == operator.id));
        resized.any(|resize| (resize.to > resize.from) == grew)
    };
    match rationale.motive {
        Motive::Objective | Motive::Headroom | Motive::Forecast => {
            let restated = capacity_before(&rationale.evidence.cause, diagnosis, load);
            let correction = restated.and_then(|it| it.over(before)).unwrap_or(1.0);
            let (before, predicted) = (before * correction, predicted * correction);
            let least_gain = (before * 0.1).min((predicted - before) / 4.0);
            let arrival = rationale.evidence.arrival;
            let ended_the_overload = before < arrival && observed >= arrival;
            (saturated(true) && !ended_the_overload && observed < before + least_gain)
                .then_some(Reason::BoughtNothing { before, after: observed })
        }
        Motive::Saving => {
            let keeps_up = load.backlog.is_some() && observed >= load.arrival * 0.98;
            // A load that has risen past the prediction calls for a size of its own, not the old one.
            let outgrown = rationale.evidence.arrival <= predicted && load.arrival > predicted;
            (saturated(false) && !outgrown && !keeps_up && observed < predicted * 0.9)
                .then_some(Reason::FellBehind { predicted, observed })
        }
        Motive::Bounds | Motive::Channels => None,
    }
}

/// What the short operator could do, in source records at the present selectivity. One that has
/// fallen since the change was proposed would otherwise pass for a gain.
fn capacity_before(cause: &Cause, diagnosis: &Diagnosis, load: &Load) -> Option<RecordsPerSec> {
    let Cause::ShortOfCapacity { operator, capacity, .. } = cause else { return None };
    let operators = diagnosis.job.operators.iter().zip(&load.operators);
    let mut named = operators.filter(|(it, _)| it.name == *operator);
    let (_, own) = named.next().filter(|_| named.next().is_none())?;
    Some(*capacity * load.arrival.over(own.demand)?)
}
