//! The two published tests of whether a change is worth making.

use dataflow::ds2;
use proto_schemas::{Job, OperatorLoad, PartitionFactor, Seconds};

use crate::tally::Sums;

/// Kingman's formula has no value from a utilisation of 1, so a saturated queue is taken at this.
const MOST_UTILISATION: f64 = 0.99;

pub fn scale_factor(job: &Job, operators: &[OperatorLoad]) -> u32 {
    let best = ds2::parallelism(job, operators);
    job.operators.iter().zip(best).map(|(operator, best)| operator.parallelism.abs_diff(best)).sum()
}

/// Engines do not time partitioning. No operator that sends records can take less than that for
/// each, so the quickest one bounds it.
pub fn partitioning_time(job: &Job, operators: &[OperatorLoad]) -> Option<Seconds> {
    let senders = job.edges.iter().filter_map(|edge| operators[edge.from].service_time);
    senders.map(|service| service.likely).reduce(Seconds::min)
}

pub fn partition_factor(sums: &Sums, threshold: Seconds) -> Option<PartitionFactor> {
    let (records, useful) = (sums.records.iter().sum::<f64>(), sums.useful.iter().sum::<f64>());
    if records < 1.0 || useful <= 0.0 {
        return None;
    }
    // An idle instance counts as having had one record.
    let time_per_record = || sums.records.iter().map(|records| sums.span / records.max(1.0));
    let imbalanced =
        time_per_record().fold(0.0, f64::max) - time_per_record().fold(f64::INFINITY, f64::min);
    let utilisation = (useful / sums.span / sums.records.len() as f64).min(MOST_UTILISATION);
    let balanced = utilisation / (1.0 - utilisation) * useful / records;
    Some(PartitionFactor { extra_wait: Seconds(utilisation * (imbalanced - balanced)), threshold })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten seconds of two instances that take 1 ms a record.
    fn extra_wait(records: [f64; 2]) -> f64 {
        let useful = records.map(|records| records / 1000.0).to_vec();
        let sums = Sums { span: 10.0, records: records.to_vec(), useful, ..Sums::default() };
        partition_factor(&sums, Seconds::ZERO).unwrap().extra_wait.0
    }

    #[test]
    fn the_partition_factor_matches_a_case_worked_by_hand() {
        // 800/s and 200/s: 5 ms − 1.25 ms under imbalance, and 0.5 / 0.5 × 1 ms under balance.
        assert!((extra_wait([8000.0, 2000.0]) - 0.5 * (0.00375 - 0.001)).abs() < 1e-12);
    }

    #[test]
    fn an_idle_instance_fires_it_and_evenly_saturated_ones_do_not() {
        assert!((extra_wait([10_000.0, 0.0]) - 0.5 * (9.999 - 0.001)).abs() < 1e-9);
        assert!((extra_wait([10_000.0, 10_000.0]) + 0.99 * 0.099).abs() < 1e-9);
    }
}
