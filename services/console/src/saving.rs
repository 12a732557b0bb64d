//! What following the scaler's advice would have saved. The model job has the advised size for as long
//! as that advice stands, and the real size otherwise.

use proto_schemas::{Advice, Diagnosis, RecordsPerSec, Saving, Seconds, Time, Verdict, is_stale};
use serde::{Deserialize, Serialize};

/// Advice that has not been repeated for this long no longer counts.
const LAPSES_AFTER: Seconds = Seconds(120.0);

#[derive(Default, Serialize, Deserialize)]
pub struct Follower {
    pub saving: Option<Saving>,
    advice: Option<Standing>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Standing {
    at: Time,
    slots_from: u32,
    slots_to: u32,
    capacity: Option<RecordsPerSec>,
    /// From when a job that had followed it would have been within its objective.
    relief: Option<Time>,
}

impl Follower {
    pub fn advised(&mut self, verdict: &Verdict) {
        let proposal = match &verdict.advice {
            Advice::Propose(proposal) => proposal,
            Advice::NoChange(hold) => {
                return self.advice = self.advice.filter(|_| hold.is_undecided());
            }
        };
        let (rescale, rationale) = (&proposal.rescale, &proposal.rationale);
        let cures = rescale.changed().any(|it| it.to > it.from) && rationale.limit.is_none();
        let drained =
            rationale.prediction.drains_in.map(|it| verdict.at + rationale.prediction.restart + it);
        let fresh = Standing {
            at: verdict.at,
            slots_from: rescale.slots_from,
            slots_to: rescale.slots_to,
            capacity: rationale.prediction.capacity,
            relief: drained.filter(|_| cures),
        };
        // Later advice reckons with a backlog that the first would have prevented.
        let suffices =
            |it: &Standing| it.relief.is_some() && it.capacity > Some(rationale.evidence.arrival);
        let earlier = self.advice.filter(|it| cures && suffices(it));
        self.advice = Some(Standing { at: verdict.at, ..earlier.unwrap_or(fresh) });
    }

    /// Counts the time since the `previous` diagnosis, and returns the advised slots.
    pub fn follow(&mut self, previous: Time, diagnosis: &Diagnosis) -> Option<u32> {
        let (now, slots) = (diagnosis.at, diagnosis.job.slots());
        let load = diagnosis.load.as_ref()?;
        self.advice.take_if(|it| it.slots_from != slots || now - it.at > LAPSES_AFTER);
        let span =
            if is_stale(previous, diagnosis.period, now) { Seconds::ZERO } else { now - previous };
        let saving = self.saving.get_or_insert(Saving { since: now, ..Saving::default() });
        let advised = self.advice.map(|it| it.slots_to);
        saving.watched += span;
        saving.held += f64::from(slots) * span.0;
        saving.freed += (f64::from(slots) - f64::from(advised.unwrap_or(slots))) * span.0;
        if load.lag.is_some_and(|lag| lag > diagnosis.objective) {
            saving.late += span;
            if let Some(relief) = self.advice.and_then(|it| it.relief) {
                saving.late_avoided += span.min(now - relief).max(Seconds::ZERO);
            }
        }
        advised
    }
}

#[cfg(test)]
pub mod tests {
    use proto_schemas::*;

    use super::*;

    pub fn time(second: i64) -> Time {
        Time::from_millis(1_800_000_000_000 + second * 1000)
    }

    /// Of a job of one operator, with an objective of 60 s.
    pub fn diagnosis(second: i64, slots: u32, lag: f64) -> Diagnosis {
        let operator = Operator {
            id: "id".into(),
            name: "work".into(),
            parallelism: slots,
            max_parallelism: 128,
            sharing_group: 0,
            partitions: None,
            split: None,
            pin: None,
        };
        Diagnosis {
            target: Target::new("prod", "orders"),
            at: time(second),
            period: Seconds(10.0),
            objective: Seconds(60.0),
            job: Job { operators: vec![operator], ..Job::default() },
            cause: Cause::Healthy,
            triggers: Vec::new(),
            load: Some(Load { lag: Some(Seconds(lag)), ..Load::default() }),
            other_causes: Vec::new(),
        }
    }

    /// It predicts a restart of 10 s, and 20 s more to drain.
    fn propose(now: &Diagnosis, slots: u32) -> Advice {
        let evidence = Evidence {
            cause: Cause::Healthy,
            arrival: RecordsPerSec::ZERO,
            capacity: None,
            backlog: None,
            lag: None,
            expected: None,
            undivided_arrivals: Default::default(),
            yields: Default::default(),
        };
        let prediction = Prediction {
            capacity: Some(RecordsPerSec(1000.0)),
            utilisation: Ratio(0.8),
            restart: Seconds(10.0),
            peak_lag: Seconds(70.0),
            drains_in: Some(Seconds(20.0)),
        };
        let rationale = Rationale { motive: Motive::Objective, evidence, prediction, limit: None };
        Advice::Propose(Box::new(Proposal { rescale: Rescale::new(&now.job, &[slots]), rationale }))
    }

    /// Over 300 s at 10 slots.
    fn saving(lag: f64, advice: impl Fn(i64, &Diagnosis) -> Option<Advice>) -> Saving {
        let mut follower = Follower::default();
        for second in (10..=300).step_by(10) {
            let now = diagnosis(second, 10, lag);
            follower.follow(time(second - 10), &now);
            if let Some(advice) = advice(second, &now) {
                follower.advised(&Verdict {
                    target: now.target,
                    at: now.at,
                    advice,
                    plans: Vec::new(),
                });
            }
        }
        follower.saving.unwrap()
    }

    #[test]
    fn slots_are_saved_only_while_the_advice_stands() {
        let it = saving(1.0, |second, now| match second {
            100..200 => Some(propose(now, 4)),
            _ => Some(Advice::NoChange(NoChange::RightSize)),
        });
        assert_eq!((it.held, it.freed, it.late), (3000.0, 600.0, Seconds::ZERO));
    }

    #[test]
    fn growing_costs_slots_and_avoids_only_the_lateness_after_the_backlog_would_have_drained() {
        let it = saving(90.0, |second, now| {
            (second >= 100).then(|| propose(now, if second < 200 { 12 } else { 20 }))
        });
        assert_eq!((it.freed, it.late, it.late_avoided), (-400.0, Seconds(300.0), Seconds(170.0)));
    }

    #[test]
    fn the_last_word_of_a_scaler_that_has_gone_lapses() {
        assert_eq!(saving(1.0, |second, now| (second == 10).then(|| propose(now, 9))).freed, 120.0);
    }
}
