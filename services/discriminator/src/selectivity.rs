//! Records sent on each edge for one record into its upstream operator.

use dataflow::Graph;
use proto_schemas::{Edge, Ratio, RecordsPerSec, Routing, Seconds};
use serde::{Deserialize, Serialize};

use crate::tally::MEMORY;

const MOST: f64 = 1e9;

/// The rate on each edge. Engines count by operator, so an edge's rate is told from whichever end
/// has no other edge, and what is left of an operator's input is shared out by its senders' output.
pub fn edge_rates(
    graph: &Graph,
    input: &[RecordsPerSec],
    output: &[RecordsPerSec],
) -> Vec<RecordsPerSec> {
    let job = graph.job;
    let from_sender = |edge: &Edge| {
        let copies =
            if edge.routing == Routing::Broadcast { job.operators[edge.to].parallelism } else { 1 };
        (graph.outputs(edge.from).count() == 1).then(|| output[edge.from] * f64::from(copies))
    };
    let from_receiver = |edge: &Edge| {
        let siblings = || graph.inputs(edge.to).map(|(_, sibling)| sibling);
        let left =
            (input[edge.to] - siblings().filter_map(from_sender).sum()).max(RecordsPerSec::ZERO);
        let senders =
            siblings().filter(|it| from_sender(it).is_none()).map(|it| output[it.from]).sum();
        left * output[edge.from].over(senders).unwrap_or(0.0)
    };
    job.edges.iter().map(|edge| from_sender(edge).unwrap_or_else(|| from_receiver(edge))).collect()
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selectivity {
    sent: f64,
    taken: f64,
    was_higher: bool,
    silent: bool,
}

impl Selectivity {
    /// A rise that lasts two windows is believed at once. A fall is not, because an operator with
    /// windows is silent between firings.
    pub fn add(&mut self, sent: RecordsPerSec, taken: RecordsPerSec, window: Seconds) {
        let (sent, taken) = (sent * window, taken * window);
        let higher =
            sent.min(taken) >= 100.0 && self.mean().is_some_and(|mean| sent > 1.25 * mean * taken);
        let keep = if higher && self.was_higher { 0.0 } else { (-window.0 / MEMORY.0).exp() };
        // With nothing coming in there is nothing to learn, and no reason to forget.
        if taken > 0.0 || sent > 0.0 {
            *self = Self {
                sent: self.sent * keep + sent,
                taken: self.taken * keep + taken,
                was_higher: higher,
                silent: sent == 0.0,
            };
        }
    }

    /// Zero while the edge is silent, so that nothing grows for records that are not being sent.
    pub fn ratio(&self) -> Option<Ratio> {
        self.mean().map(|mean| Ratio(if self.silent { 0.0 } else { mean }))
    }

    fn mean(&self) -> Option<f64> {
        (self.taken > 1e-6).then(|| (self.sent / self.taken).min(MOST))
    }
}
