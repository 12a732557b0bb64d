//! Records sent on each edge for one record into its upstream operator.

use dataflow::Graph;
use proto_schemas::{Edge, Ratio, RecordsPerSec, Routing, Seconds};
use serde::{Deserialize, Serialize};

use crate::tally::MEMORY;

const MOST: f64 = 1e9;
/// Less than this share of a sender's output may be the error of counters that are read apart.
const COUNTING_ERROR: f64 = 0.1;

/// The rate on each edge. Engines count by operator, so an edge's rate is told from whichever end
/// has no other edge, and what is left of an operator's input is shared out by its senders' output.
/// `busy` has each operator's busy share, which is 1 where records pile up.
pub fn edge_rates(
    graph: &Graph,
    input: &[RecordsPerSec],
    output: &[RecordsPerSec],
    busy: &[Ratio],
) -> Vec<RecordsPerSec> {
    let job = graph.job;
    let copies = |edge: &Edge| match edge.routing {
        Routing::Broadcast => f64::from(job.operators[edge.to].parallelism),
        _ => 1.0,
    };
    let from_sender = |edge: &Edge| {
        (graph.outputs(edge.from).count() == 1).then(|| output[edge.from] * copies(edge))
    };
    let from_receiver = |edge: &Edge| {
        let siblings = || graph.inputs(edge.to).map(|(_, sibling)| sibling);
        let left =
            (input[edge.to] - siblings().filter_map(from_sender).sum()).max(RecordsPerSec::ZERO);
        let senders =
            siblings().filter(|it| from_sender(it).is_none()).map(|it| output[it.from]).sum();
        left * output[edge.from].over(senders).unwrap_or(0.0)
    };
    // The busiest receiver may have a queue, whose length is only roughly known on such an edge.
    let from_both_ends = |index: usize, edge: &Edge| {
        let (estimate, sent) = (from_receiver(edge), output[edge.from]);
        let others = graph.outputs(edge.from).filter(|(other, _)| *other != index);
        let others = others
            .map(|(_, it)| (busy[it.to] < busy[edge.to]).then(|| from_receiver(it) / copies(it)));
        let (least, most) = match others.collect::<Option<Vec<_>>>() {
            Some(others) => bounds(sent, &others),
            None => (RecordsPerSec::ZERO, sent),
        };
        estimate.max(least * copies(edge)).min(most * copies(edge))
    };
    let rate = |(index, edge)| from_sender(edge).unwrap_or_else(|| from_both_ends(index, edge));
    job.edges.iter().enumerate().map(rate).collect()
}

/// The least and the most that an edge carries, given its sender's output and its other edges. A
/// record counts once in the output, however many edges it takes. So what the other edges leave is
/// this edge's, and if they leave any, it has a stream to itself.
fn bounds(sent: RecordsPerSec, others: &[RecordsPerSec]) -> (RecordsPerSec, RecordsPerSec) {
    let left = sent - others.iter().copied().sum();
    let largest = others.iter().copied().fold(RecordsPerSec::ZERO, RecordsPerSec::max);
    if left > sent * COUNTING_ERROR { (left, sent - largest) } else { (RecordsPerSec::ZERO, sent) }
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

#[cfg(test)]
mod tests {
    use proto_schemas::{Job, Operator};

    use super::*;

    /// The rate to the first of two branches, which is jammed and seems to be sent `estimate`.
    fn to_the_jammed_branch(output: f64, estimate: f64, other_reads: f64) -> f64 {
        let operator = Operator { parallelism: 1, max_parallelism: 128, ..Operator::default() };
        let edges = [1, 2].map(|to| Edge { from: 0, to, routing: Routing::Spread }).into();
        let job = Job { operators: vec![operator; 3], edges, ..Job::default() };
        let [input, output] =
            [[0.0, estimate, other_reads], [output, 0.0, 0.0]].map(|it| it.map(RecordsPerSec));
        edge_rates(&Graph::new(&job).unwrap(), &input, &output, &[1.0, 1.0, 0.2].map(Ratio))[0].0
    }

    #[test]
    fn a_jammed_branch_is_sent_what_the_other_leaves_however_its_queue_seems_to_move() {
        for estimate in [0.0, 178.0, 813.0, 3496.0] {
            assert_eq!(to_the_jammed_branch(1000.0, estimate, 490.0), 510.0);
        }
    }

    #[test]
    fn beside_a_branch_that_reads_everything_it_is_sent_a_copy_or_a_trickle_and_never_more() {
        let rates = [20.0, 1000.0, 3496.0].map(|it| to_the_jammed_branch(1000.0, it, 980.0));
        assert_eq!(rates, [20.0, 1000.0, 1000.0]);
    }
}
