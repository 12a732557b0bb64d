//! How key groups and partitions divide over instances.

use proto_schemas::Spread;

/// The share of evenly loaded key groups that Flink gives one instance.
pub fn share_of(instance: u32, groups: u32, parallelism: u32) -> f64 {
    let first_of = |index: u32| (u64::from(index) * u64::from(groups)).div_ceil(parallelism.into());
    (first_of(instance + 1) - first_of(instance)) as f64 / f64::from(groups)
}

/// The largest share that an instance gets when evenly loaded units are dealt out whole.
pub fn largest_share(units: Option<u32>, parallelism: u32) -> f64 {
    match units {
        Some(units) if units > 0 => f64::from(units.div_ceil(parallelism)) / f64::from(units),
        _ => 1.0 / f64::from(parallelism),
    }
}

/// The largest share that a receiver gets over a rescale edge, where each sender is wired to a
/// block of receivers, or each receiver to a block of senders.
pub fn largest_pointwise_share(senders: u32, receivers: u32) -> f64 {
    match receivers.checked_div(senders) {
        Some(each @ 1..) => 1.0 / f64::from(senders * each),
        _ => largest_share(Some(senders), receivers),
    }
}

/// The largest share of evenly loaded input that an instance would get at `parallelism`.
pub fn fair_share(spread: &Spread, parallelism: u32) -> f64 {
    match spread.senders {
        Some(senders) => largest_pointwise_share(senders, parallelism),
        None => largest_share(spread.units, parallelism),
    }
}

/// The share of an operator's work that its busiest instance would do at `parallelism`.
pub fn busiest_share(spread: &Spread, parallelism: u32) -> f64 {
    let hot = spread.hot_share.map_or(0.0, |share| share.0);
    let share = hot + (1.0 - hot) * fair_share(spread, parallelism);
    (share * (1.0 + spread.excess.0)).min(1.0)
}

#[cfg(test)]
mod tests {
    use proto_schemas::Ratio;

    use super::*;

    #[test]
    fn with_128_key_groups_100_instances_are_no_better_than_64() {
        assert_eq!(largest_share(Some(128), 100), largest_share(Some(128), 64));
        assert_eq!(largest_share(Some(128), 128), 1.0 / 128.0);
    }

    #[test]
    fn ten_key_groups_go_to_three_instances_as_four_three_three() {
        assert_eq!([0, 1, 2].map(|instance| share_of(instance, 10, 3)), [0.4, 0.3, 0.3]);
    }

    #[test]
    fn a_rescale_edge_is_even_only_if_one_width_divides_the_other() {
        let shares =
            [(2, 3), (2, 4), (4, 3), (4, 2)].map(|(from, to)| largest_pointwise_share(from, to));
        assert_eq!(shares, [0.5, 0.25, 0.5, 0.5]);
    }

    #[test]
    fn a_hot_share_does_not_divide() {
        let spread = Spread { hot_share: Some(Ratio(0.5)), ..Spread::default() };
        assert_eq!([1, 2, 4].map(|count| busiest_share(&spread, count)), [1.0, 0.75, 0.625]);
    }
}
