//! How hard pressed an operator or a job is.

use proto_schemas::{Job, Load, OperatorLoad, RecordsPerSec, Seconds, Spread};

use crate::key_groups::busiest_share;

/// Longer than a reader with time to spare takes to come round to a partition, and than a
/// backpressured one can seem to be merely idle.
pub const STUCK_AFTER: Seconds = Seconds(12.0);

/// The share of its time that the busiest instance needs. Above 1 it falls behind.
pub fn utilisation(
    demand: RecordsPerSec,
    service: Seconds,
    spread: &Spread,
    parallelism: u32,
) -> f64 {
    demand * service * busiest_share(spread, parallelism)
}

/// An operator's utilisation at its present demand, as far as that is proven.
pub fn strain(load: &OperatorLoad, parallelism: u32) -> f64 {
    load.service_time.map_or(0.0, |service| {
        utilisation(load.demand, service.proven(), &load.spread, parallelism)
    })
}

/// Whether the job has more of a backlog than its normal flow explains.
pub fn is_behind(load: &Load, objective: Seconds) -> bool {
    load.lag.is_some_and(|lag| lag > objective / 2.0 || load.saturated() && lag > Seconds(0.5))
}

/// Whether a source without a backlog metric is being held back, so that more may be arriving
/// than it reads.
pub fn is_throttled(job: &Job, load: &Load, operator: usize) -> bool {
    let own = &load.operators[operator];
    let held = own.saturated || own.backpressured.0 > 0.05 && load.saturated();
    job.is_source(operator) && own.backlog.is_none() && held
}

/// The fewest instances that a source with no backlog metric may be shrunk to. A reader that waits
/// for its fetches never looks busy, so it is given no more than one has been seen to read.
pub fn fewest_readers(load: &OperatorLoad, demand: RecordsPerSec) -> u32 {
    load.fastest_read
        .and_then(|rate| demand.over(rate))
        .map_or(1, |needed| (needed - 1e-6).ceil() as u32)
}

/// How long `backlog` records take to work off, if they ever are.
pub fn drain_time(
    backlog: f64,
    capacity: RecordsPerSec,
    arrival: RecordsPerSec,
) -> Option<Seconds> {
    (capacity - arrival).time_for(backlog)
}
