//! Checking that a rescale has left a job's results alone, where nothing showed beforehand that it
//! might not.

use proto_schemas::{Change, Diagnosis, Load, Reason, Rescale};

/// A steady ratio of records out to records in that moves by this factor is another ratio.
const YIELD_MOVED: f64 = 1.25;
/// How near arrivals must come to rising in step with a source's parallelism.
const IN_STEP: f64 = 0.1;
/// A source widened by less cannot be told from a load that has risen a little.
const TELLING_WIDTH: f64 = 1.3;

pub fn fault(
    rescale: &Rescale,
    change: &Change,
    diagnosis: &Diagnosis,
    load: &Load,
) -> Option<Reason> {
    let evidence = &change.origin.rationale()?.evidence;
    rescale.changed().find_map(|resize| {
        let index = diagnosis.job.operators.iter().position(|it| it.id == resize.id)?;
        let (own, operator) = (load.operators.get(index)?, resize.name.clone());
        let widened = f64::from(resize.to) / f64::from(resize.from);
        if let Some(&before) = evidence.undivided_arrivals.get(&resize.id)
            && widened >= TELLING_WIDTH
            && own.demand.over(before).is_some_and(|rise| (rise / widened - 1.0).abs() < IN_STEP)
        {
            return Some(Reason::SourceCloned { operator, before, after: own.demand });
        }
        let (before, after) = (*evidence.yields.get(&resize.id)?, own.steady_yield?);
        (before.max(after) > before.min(after) * YIELD_MOVED).then_some(Reason::OutputChanged {
            operator,
            before,
            after,
        })
    })
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Motive, Origin, Ratio, Rationale, RecordsPerSec};

    use super::*;
    use crate::State;
    use crate::examples::{change, load, rationale, rescale, state};

    fn is_faulty(to: u32, edit: impl Fn(&mut Rationale, &mut State)) -> bool {
        let (mut before, mut state) = (rationale(Motive::Objective, [1.0; 3]), state(to));
        edit(&mut before, &mut state);
        let (change, diagnosis) =
            (change(Origin::Scaler(Box::new(before))), state.diagnosis.unwrap());
        fault(&rescale(4, to), &change, &diagnosis, diagnosis.load.as_ref().unwrap()).is_some()
    }

    #[test]
    fn a_source_is_cloned_if_its_input_rises_in_step_with_a_clear_widening() {
        let is_cloned = |(to, arrival)| {
            is_faulty(to, |before, state| {
                before.evidence.undivided_arrivals.insert("work".into(), RecordsPerSec(100.0));
                load(state).operators[1].demand = RecordsPerSec(arrival);
            })
        };
        assert_eq!([(12, 275.0), (12, 325.0)].map(is_cloned), [true; 2]);
        assert_eq!([(12, 100.0), (12, 265.0), (12, 335.0), (5, 125.0)].map(is_cloned), [false; 4]);
    }

    #[test]
    fn output_has_changed_if_the_yield_moves_by_over_a_quarter_either_way() {
        let has_changed = |after| {
            is_faulty(8, |before, state| {
                before.evidence.yields.insert("work".into(), Ratio(5.0));
                load(state).operators[1].steady_yield = Some(Ratio(after));
            })
        };
        assert_eq!([3.9, 4.0, 6.25, 6.3].map(has_changed), [true, false, false, true]);
    }
}
