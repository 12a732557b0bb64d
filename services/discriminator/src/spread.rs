//! How evenly an operator's work divides, and what is behind it when it does not.

use std::collections::BTreeMap;

use dataflow::Graph;
use dataflow::key_groups::{fair_share, share_of};
use proto_schemas::{Ratio, Routing, Spread};

use crate::tally::Sums;

/// From this multiple of its fair share, one instance that stands alone is taken to hold a hot key.
const HOT: f64 = 1.4;
/// From this multiple it need not stand alone.
const VERY_HOT: f64 = 3.0;
const SLOW: f64 = 0.6;
/// Busy seconds that are enough to compare speeds.
const ENOUGH_WORK: f64 = 2.0;

/// How an operator's input is divided among its instances.
#[derive(Clone, Copy, PartialEq)]
pub enum Units {
    KeyGroups(u32),
    /// By routers, which have no key groups.
    Keys,
    Partitions(u32),
    /// Over a rescale edge, by this many senders.
    Pointwise(u32),
    /// By the user's own partitioner.
    Custom,
    /// All go to the first instance.
    Whole,
    /// In turn or at random, or by a source that does not say how.
    Records,
}

impl Units {
    /// Whether each instance is sent as much as any other, whatever the keys.
    pub fn are_even(self) -> bool {
        matches!(self, Self::Pointwise(_) | Self::Records)
    }
}

/// Behind a forward edge, records are divided as they were upstream.
pub fn units(graph: &Graph) -> Vec<Units> {
    let mut units = vec![Units::Records; graph.order().len()];
    for &index in graph.order() {
        let operator = &graph.job.operators[index];
        let input = |routing| graph.inputs(index).find(|(_, edge)| edge.routing == routing);
        units[index] = match (input(Routing::Keyed), input(Routing::Forward), operator.partitions) {
            _ if operator.split.is_some() => Units::Keys,
            (Some(_), ..) => Units::KeyGroups(operator.max_parallelism),
            (None, Some((_, edge)), _) => units[edge.from],
            (None, None, Some(partitions @ 1..)) => Units::Partitions(partitions),
            _ if input(Routing::Global).is_some() => Units::Whole,
            _ if input(Routing::Custom).is_some() => Units::Custom,
            _ => input(Routing::Rescale).map_or(Units::Records, |(_, edge)| {
                Units::Pointwise(graph.job.operators[edge.from].parallelism)
            }),
        };
    }
    units
}

pub fn measure(sums: &Sums, units: Units) -> Spread {
    let count = match units {
        Units::KeyGroups(count) | Units::Partitions(count) => Some(count),
        Units::Whole => Some(1),
        Units::Keys | Units::Pointwise(_) | Units::Custom | Units::Records => None,
    };
    let senders = if let Units::Pointwise(senders) = units { Some(senders) } else { None };
    let even = Spread { units: count, senders, ..Spread::default() };
    let (parallelism, total) = (sums.offered.len() as u32, sums.offered.iter().sum::<f64>());
    if parallelism < 2 || total < 1.0 {
        return even;
    }
    let fair = |instance: usize| match units {
        Units::KeyGroups(groups) if groups >= parallelism => {
            share_of(instance as u32, groups, parallelism)
        }
        _ => fair_share(&even, parallelism),
    };
    // Two standard deviations come off each count, so that chance is not taken for skew.
    let surplus = |(instance, offered): (usize, &f64)| {
        (offered - 2.0 * offered.sqrt()) / total / fair(instance)
    };
    let surpluses: Vec<_> = sums.offered.iter().enumerate().map(surplus).collect();
    let (surplus, instances) = (|instance: usize| surpluses[instance], || 0..surpluses.len());
    let by_surplus = |a: &usize, b: &usize| surplus(*b).total_cmp(&surplus(*a));
    let top = instances().min_by(by_surplus).unwrap_or(0);
    let runner_up = instances().filter(|it| *it != top).min_by(by_surplus).unwrap_or(0);
    let stands_alone = surplus(runner_up) - 1.0 < (surplus(top) - 1.0) / 2.0;
    // More instances would separate a few busy key groups. Routers even out such a load without a rescale.
    let is_hot = surplus(top) >= HOT && (stands_alone || units == Units::Keys);
    if !units.are_even() && (is_hot || surplus(top) >= VERY_HOT) {
        let hot_share = (sums.offered[top] / total - fair(top)) / (1.0 - fair(top));
        return Spread {
            hot_share: Some(Ratio(hot_share.clamp(0.0, 1.0))),
            busiest: top as u32,
            ..even
        };
    }
    let mean_cost = sums.useful.iter().sum::<f64>() / sums.records.iter().sum::<f64>().max(1.0);
    let slowness = |instance: usize| {
        let expected = mean_cost * sums.records[instance];
        if expected >= ENOUGH_WORK {
            ((sums.useful[instance] - 0.2) / expected).max(1.0)
        } else {
            1.0
        }
    };
    let (mut excess, mut most_work, mut busiest) = (0.0, 0.0, top);
    for instance in instances() {
        let slowness = slowness(instance);
        excess = f64::max(excess, surplus(instance) * slowness - 1.0);
        if sums.offered[instance] * slowness >= most_work {
            (most_work, busiest) = (sums.offered[instance] * slowness, instance);
        }
    }
    Spread { excess: Ratio(excess), busiest: busiest as u32, ..even }
}

/// A node on which the operator is much slower than on the others, with its relative speed.
pub fn slow_node(sums: &Sums, nodes: &[u32]) -> Option<(u32, Ratio)> {
    nodes.iter().find(|node| **node != nodes[0])?;
    let mut totals = BTreeMap::<u32, (f64, f64)>::new();
    for ((node, records), useful) in nodes.iter().zip(&sums.records).zip(&sums.useful) {
        let total = totals.entry(*node).or_default();
        *total = (total.0 + records, total.1 + useful);
    }
    totals.retain(|_, (records, useful)| *useful >= ENOUGH_WORK && *records >= 1.0);
    let mut speeds: Vec<_> =
        totals.into_iter().map(|(node, (records, useful))| (node, records / useful)).collect();
    speeds.sort_by(|a, b| a.1.total_cmp(&b.1));
    let ((node, slowest), others) = speeds.split_first()?;
    let relative = slowest / others.get(others.len() / 2)?.1;
    (relative < SLOW).then_some((*node, Ratio(relative)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_overloaded_instances_are_for_routers_to_level_and_otherwise_call_for_more_instances() {
        let offered = vec![1000.0, 1000.0, 170.0, 170.0];
        let sums =
            Sums { records: offered.clone(), useful: vec![0.0; 4], offered, ..Sums::default() };
        let [routed, keyed] = [Units::Keys, Units::KeyGroups(128)].map(|it| measure(&sums, it));
        assert!(routed.hot_share.is_some() && routed.excess == Ratio::ZERO, "{routed:?}");
        assert!(keyed.hot_share.is_none() && keyed.excess > Ratio(0.5), "{keyed:?}");
    }
}
