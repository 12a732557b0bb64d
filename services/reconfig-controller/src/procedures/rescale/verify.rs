//! Comparing a rescale with its prediction, to undo one that did harm or bought nothing.

use proto_schemas::{
    Cause, Change, Diagnosis, Load, Motive, Reason, RecordsPerSec, Rescale, Stage, Time,
};

use super::output;
use crate::{State, verification};

type Verdict = Option<(Stage, Option<Reason>)>;

/// If the job keeps failing because keys were parted from their state, its vertices are not rescaled again.
pub fn crashing(rescale: &Rescale, change: &Change, state: &mut State, since: Time) -> Verdict {
    let verdict = verification::crashing(state, change, since)?;
    if state.diagnosis.as_ref()?.job.run.misplaced_keys {
        state.record.harmed_by_rescale.extend(rescale.changed().map(|it| it.name.clone()));
    }
    Some(verdict)
}

/// Counts the latest diagnosis, if it is of the new size.
pub fn by_load(rescale: &Rescale, change: &Change, state: &mut State) -> Verdict {
    let diagnosis =
        state.diagnosis.as_ref().filter(|it| verification::is_news(state, change, it))?;
    let load = diagnosis.load.as_ref().filter(|_| diagnosis.job.sizes() == rescale.after())?;
    let restart = change.effect.map_or(diagnosis.job.run.downtime, |effect| effect.restart);
    let effect = verification::effect(load, restart);
    let changed_output = output::fault(rescale, change, diagnosis, load);
    // A cold JVM's throughput says nothing of the new size.
    if load.warming_up && changed_output.is_none() {
        return None;
    }
    let fault = changed_output.or_else(|| fault(rescale, change, diagnosis, load));
    let counted =
        verification::count(state.record.verification, diagnosis.at, fault.is_some(), load);
    let is_hurting =
        counted.windows >= 2 && load.lag.unwrap_or_default() > state.policy.lag_objective / 2.0;
    state.record.verification = Some(counted);
    verification::note_effect(state, Some(effect));
    let harmed = match &fault {
        // A yield is steady only after three windows, and each one more writes wrong results.
        Some(Reason::OutputChanged { operator, .. }) => operator,
        Some(Reason::SourceCloned { operator, .. }) if counted.windows >= 3 => operator,
        Some(Reason::FellBehind { .. }) if is_hurting => return Some((Stage::RollingBack, fault)),
        _ => return verification::verdict(counted, state, fault),
    };
    state.record.harmed_by_rescale.push(harmed.clone());
    Some((Stage::RollingBack, fault))
}

/// Throughput shows capacity only while an operator is saturated.
fn fault(rescale: &Rescale, change: &Change, diagnosis: &Diagnosis, load: &Load) -> Option<Reason> {
    let rationale = change.origin.rationale()?;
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
        let mut resized =
            operators.filter_map(|(operator, _)| rescale.changed().find(|it| it.id == operator.id));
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

#[cfg(test)]
mod tests {
    use proto_schemas::{KeyMethod, Origin, Ratio, Rationale, Routed, Seconds, Split};

    use super::*;
    use crate::examples::{at, change, diagnosis, load, rationale, rescale, state};

    /// A rescale from 4 subtasks, after which the vertex is saturated.
    struct Case {
        to: u32,
        rationale: Rationale,
        state: State,
    }

    impl Case {
        fn new(to: u32, planned: [f64; 3], [arrival, throughput]: [f64; 2]) -> Self {
            let motive = if to > 4 { Motive::Objective } else { Motive::Saving };
            let mut state = state(to);
            state.policy.verify_for = Seconds(50.0);
            let load = load(&mut state);
            (load.arrival, load.throughput) = (RecordsPerSec(arrival), RecordsPerSec(throughput));
            (load.backlog, load.operators[1].saturated) = (Some(1000), true);
            Self { to, rationale: rationale(motive, planned), state }
        }

        /// The number of the window that brings a verdict, and whether that is to roll back.
        fn outcome(&mut self) -> (u32, bool) {
            let change = change(Origin::Scaler(Box::new(self.rationale.clone())));
            let verdict = (1..10).find_map(|window| {
                diagnosis(&mut self.state).at = at(10.0 * f64::from(window));
                let (stage, _) = by_load(&rescale(4, self.to), &change, &mut self.state)?;
                Some((window, stage == Stage::RollingBack))
            });
            verdict.unwrap()
        }

        fn rolls_back(mut self) -> bool {
            self.outcome().1
        }
    }

    #[test]
    fn a_scale_up_must_gain_a_tenth_or_a_quarter_of_its_prediction_or_end_the_overload() {
        let rolls_back = |(arrival, predicted, throughput)| {
            Case::new(8, [arrival, 1000.0, predicted], [arrival, throughput]).rolls_back()
        };
        let useless = [(3e3, 2e3, 1099.0), (3e3, 1200.0, 1049.0), (1e3, 2e3, 1050.0)];
        let useful = [(3e3, 2e3, 1100.0), (3e3, 1200.0, 1050.0), (1020.0, 2e3, 1020.0)];
        assert_eq!((useless.map(rolls_back), useful.map(rolls_back)), ([true; 3], [false; 3]));
    }

    #[test]
    fn a_scale_up_is_judged_only_by_a_saturated_vertex_that_routers_could_not_relieve() {
        let rolls_back = |(saturated, routed, hot): (bool, bool, bool)| {
            let mut case = Case::new(8, [3e3, 1e3, 2e3], [3e3, 1e3]);
            let routed = routed.then_some(Routed { version: 1, method: KeyMethod::Hash });
            diagnosis(&mut case.state).job.operators[1].split =
                Some(Split { edge: "edge".into(), routed });
            let work = &mut load(&mut case.state).operators[1];
            (work.saturated, work.spread.hot_share) = (saturated, hot.then_some(Ratio(0.5)));
            case.rolls_back()
        };
        assert_eq!([(true, true, false), (true, false, true)].map(rolls_back), [true; 2]);
        assert_eq!([(false, false, false), (true, true, true)].map(rolls_back), [false; 2]);
    }

    #[test]
    fn a_selectivity_that_has_fallen_does_not_pass_for_a_gain() {
        let rolls_back = |throughput| {
            let mut case = Case::new(8, [6e3, 1e3, 1200.0], [6e3, throughput]);
            let (demand, capacity) = (RecordsPerSec(6e3), RecordsPerSec(1e3));
            case.rationale.evidence.cause =
                Cause::ShortOfCapacity { operator: "work".into(), demand, capacity };
            load(&mut case.state).operators[1].demand = RecordsPerSec(3e3);
            case.rolls_back()
        };
        assert_eq!([2099.0, 2100.0].map(rolls_back), [true, false]);
    }

    #[test]
    fn a_scale_down_is_undone_if_it_falls_behind_a_load_that_it_was_predicted_to_carry() {
        let rolls_back = |(planned_for, arrival, throughput)| {
            Case::new(2, [planned_for, 2e3, 1e3], [arrival, throughput]).rolls_back()
        };
        let harmful = [(800.0, 800.0, 780.0), (800.0, 1e3, 899.0), (1100.0, 1100.0, 800.0)];
        let harmless = [(800.0, 800.0, 785.0), (800.0, 1e3, 900.0), (800.0, 1001.0, 800.0)];
        assert_eq!((harmful.map(rolls_back), harmless.map(rolls_back)), ([true; 3], [false; 3]));

        let mut without_backlog = Case::new(2, [800.0, 2e3, 1e3], [500.0, 500.0]);
        load(&mut without_backlog.state).backlog = None;
        assert!(without_backlog.rolls_back(), "its arrivals are only what it reads");
    }

    #[test]
    fn a_harmful_scale_down_is_undone_sooner_once_lag_passes_half_the_objective() {
        let outcome = |lag| {
            let mut case = Case::new(2, [800.0, 2e3, 1e3], [800.0, 500.0]);
            load(&mut case.state).lag = Some(Seconds(lag));
            case.outcome()
        };
        assert_eq!([30.0, 31.0].map(outcome), [(5, true), (2, true)]);
    }

    #[test]
    fn a_cloned_source_is_undone_after_three_windows_and_left_alone() {
        let mut case = Case::new(8, [1e3, 1e3, 2e3], [2e3, 2e3]);
        case.rationale.evidence.undivided_arrivals.insert("work".into(), RecordsPerSec(1e3));
        load(&mut case.state).operators[1].demand = RecordsPerSec(2e3);
        assert_eq!(case.outcome(), (3, true));
        assert_eq!(case.state.record.harmed_by_rescale, ["work"]);
    }

    #[test]
    fn a_change_of_output_is_undone_at_once_and_the_vertex_left_alone() {
        let mut case = Case::new(8, [1e3, 1e3, 2e3], [2e3, 2e3]);
        case.rationale.evidence.yields.insert("work".into(), Ratio(0.5));
        load(&mut case.state).operators[1].steady_yield = Some(Ratio(0.9));
        assert_eq!(case.outcome(), (1, true));
        assert_eq!(case.state.record.harmed_by_rescale, ["work"]);
    }

    #[test]
    fn failures_from_misplaced_keys_leave_the_rescaled_vertices_alone() {
        let mut state = state(8);
        let run = &mut diagnosis(&mut state).job.run;
        (run.failures_ago, run.misplaced_keys) = (vec![Seconds(1.0); 2], true);
        assert!(
            crashing(&rescale(4, 8), &change(Origin::Redeploy), &mut state, at(-60.0)).is_some()
        );
        assert_eq!(state.record.harmed_by_rescale, ["work"]);
    }
}
