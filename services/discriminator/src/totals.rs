//! From the operators' figures to those of the whole job, which are in source records.

use proto_schemas::{Job, Load, OperatorLoad, RecordsPerSec};

use crate::factors;

/// Fills in what `load` still lacks.
pub fn totals(job: &Job, operators: Vec<OperatorLoad>, queued: &[Option<u64>], load: Load) -> Load {
    let sources = || {
        operators.iter().enumerate().filter(|(index, _)| job.is_source(*index)).map(|(_, it)| it)
    };
    let arrival: RecordsPerSec = sources().map(|source| source.demand).sum();
    let in_source_records = |operator: &OperatorLoad| arrival.over(operator.demand);
    let through = |operator: &OperatorLoad| Some(operator.input * in_source_records(operator)?);
    let slowest =
        operators.iter().filter(|it| it.saturated).filter_map(through).reduce(RecordsPerSec::min);
    let queues = operators
        .iter()
        .zip(queued)
        .filter_map(|(operator, records)| Some((*records)? as f64 * in_source_records(operator)?));
    let queued = queues.sum::<f64>() as u64;
    let unread = sources().filter_map(|source| source.backlog).reduce(u64::saturating_add);
    Load {
        arrival,
        throughput: slowest.unwrap_or_else(|| sources().map(|source| source.input).sum()),
        backlog: unread.map(|unread| unread.saturating_add(queued)),
        queued,
        scale_factor: factors::scale_factor(job, &operators),
        operators,
        ..load
    }
}
