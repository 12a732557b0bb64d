//! What keeps a job from growing to its load.

use proto_schemas::{Limit, RecordsPerSec, Routing, ServiceTime};

use crate::model::Model;

/// The share of `wanted` that the job can reach at any allowed size, and what stops it there.
pub fn tightest(model: &Model, wanted: &[RecordsPerSec]) -> (f64, Option<Limit>) {
    let best = model.sizes(|group| model.fit(group, wanted, 1.0, ServiceTime::proven).0);
    let strain =
        |operator: usize| model.strain(operator, best[operator], wanted, ServiceTime::proven);
    let Some(index) = (0..best.len())
        .max_by(|a, b| strain(*a).total_cmp(&strain(*b)))
        .filter(|it| strain(*it) > 1.0 + 1e-6)
    else {
        return (1.0, None);
    };
    let operator = model.job.operators[index].name.clone();
    let tied = model.graph.forward_groups().into_iter().find(|group| group.contains(&index));
    let tied = || tied.iter().flatten().copied();
    let pinned = tied().map(|member| &model.job.operators[member]).find_map(|it| {
        Some(Limit::Pinned {
            operator: operator.clone(),
            pinned: it.name.clone(),
            pin: model.policy.pin(it)?,
        })
    });
    let is_global =
        tied().any(|it| model.graph.inputs(it).any(|(_, edge)| edge.routing == Routing::Global));
    let limit = match (model.ceiling(index), model.spread(index).hot_share) {
        (Some((ceiling, retry_at)), _) if wanted[index] > ceiling.rate => {
            Limit::OutsideBottleneck { operator, ceiling: ceiling.rate, retry_at }
        }
        (_, Some(share)) => Limit::HotKey { operator, share },
        _ if is_global => Limit::GlobalEdge { operator },
        _ => Limit::Bound { operator, most: best[index] },
    };
    (1.0 / strain(index), pinned.or(Some(limit)))
}
