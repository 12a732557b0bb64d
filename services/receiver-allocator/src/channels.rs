//! How many channels a source needs.

use config::Policy;
use dataflow::key_groups::largest_share;
use proto_schemas::{Operator, OperatorLoad, Ratio, RecordsPerSec, Seconds};

/// The fewest channels whose busiest can read `rate` with headroom, and work off the backlog within
/// two objectives. A channel reads whole partitions, so this is never more than there are of those,
/// nor a count that a smaller one matches.
pub fn needed(
    policy: &Policy,
    source: &Operator,
    load: &OperatorLoad,
    rate: RecordsPerSec,
) -> Option<u32> {
    let service = load.service_time?.proven();
    let catch_up = (policy.lag_objective * 2.0).max(Seconds(10.0));
    let draining = rate + RecordsPerSec(load.backlog.unwrap_or(0) as f64 / catch_up.0);
    let work = draining.min(rate * 4.0).max(rate / policy.target_utilisation) * service;
    let most = source.partitions.unwrap_or(u32::MAX).min(source.max_parallelism).max(1);
    let fits = |count: &u32| work * largest_share(source.partitions, *count) <= 1.0;
    Some((1..most).find(fits).unwrap_or(most))
}

/// The spare capacity that the baseline goes by. A buffer can be empty while the backlog grows, so
/// the fuller of the buffers and the objective counts.
pub fn spare(policy: &Policy, lag: Option<Seconds>, buffers: Option<Ratio>) -> f64 {
    let late = lag.and_then(|lag| lag.over(policy.lag_objective)).unwrap_or(0.0);
    1.0 - late.max(buffers.unwrap_or_default().0).min(1.0)
}

#[cfg(test)]
mod tests {
    use proto_schemas::ServiceTime;

    use super::*;

    fn for_rate(rate: f64, partitions: Option<u32>) -> Option<u32> {
        let source = Operator {
            id: "source".into(),
            name: "source".into(),
            parallelism: 2,
            max_parallelism: 128,
            sharing_group: 0,
            partitions,
            split: None,
            pin: None,
        };
        let service_time = Some(ServiceTime { likely: Seconds(0.002), error: Seconds::ZERO });
        let load = OperatorLoad { service_time, ..OperatorLoad::default() };
        needed(&Policy::default(), &source, &load, RecordsPerSec(rate))
    }

    #[test]
    fn channels_are_aligned_with_the_partitions_and_bounded_by_them() {
        assert_eq!(for_rate(2000.0, None), Some(5));
        assert_eq!(for_rate(2000.0, Some(16)), Some(6), "of 5, one would have 4 partitions");
        assert_eq!(for_rate(2000.0, Some(8)), Some(8));
        assert_eq!(for_rate(90_000.0, Some(16)), Some(16));
        assert_eq!(for_rate(0.0, Some(16)), Some(1));
    }
}
