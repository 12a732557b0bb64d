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
