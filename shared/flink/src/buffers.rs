//! The records in network buffers before each vertex.

use proto_schemas::{Instances, Job, Routing};

use crate::reading::{Counters, Reading};

pub const OUTPUT_QUEUE: &str = "Shuffle.Netty.Output.Buffers.outputQueueSize";
pub const INPUT_QUEUE: &str = "Shuffle.Netty.Input.Buffers.inputQueueSize";
/// Records pile up only before a subtask that is busy or blocked for this share of its time.
const OCCUPIED: f64 = 0.85;
/// A vertex that keeps up has read this share of what it was sent, though counters are read apart.
const NEARLY_ALL: f64 = 0.9;
/// Flink's default.
const BUFFER_BYTES: f64 = 32_768.0;

/// Flink counts a vertex's output in one sum, and a broadcast record once. Where that hides what
/// was sent to this vertex, its queue is measured in bytes.
pub fn is_measured_in_bytes(job: &Job, operator: usize) -> bool {
    job.edges.iter().filter(|edge| edge.to == operator).any(|edge| {
        let outputs = job.edges.iter().filter(|other| other.from == edge.from).count();
        outputs > 1 || edge.routing == Routing::Broadcast
    })
}

pub fn is_occupied(vertex: &Instances) -> bool {
    let mut shares = vertex.busy.iter().flatten().zip(&vertex.backpressured);
    shares.any(|(busy, blocked)| busy.0 + blocked.0 >= OCCUPIED)
}

/// `None` for a source, and where Flink has not given the bytes.
pub fn queued(job: &Job, reading: &Reading, rates: &[Instances], operator: usize) -> Option<u64> {
    let total = |operator: usize, count: fn(&Counters) -> u64| {
        reading.subtasks[operator].iter().map(count).fold(0, u64::saturating_add)
    };
    let senders = || job.edges.iter().filter(|edge| edge.to == operator).map(|edge| edge.from);
    let received = total(operator, |it| it.records_in);
    if !is_measured_in_bytes(job, operator) {
        let sent =
            senders().map(|it| total(it, |it| it.records_out)).reduce(u64::saturating_add)?;
        return Some(sent.saturating_sub(received));
    }
    let records_per_byte = received as f64 / total(operator, |it| it.bytes_in).max(1) as f64;
    let mut bytes = reading.queued_bytes[operator].input?;
    if !is_occupied(&rates[operator]) {
        return Some((bytes * records_per_byte) as u64);
    }
    let receivers = |sender| job.edges.iter().filter(move |it| it.from == sender).map(|it| it.to);
    for sender in senders() {
        let sharers = receivers(sender).filter(|it| is_occupied(&rates[*it])).count();
        bytes += reading.queued_bytes[sender].output.unwrap_or(0.0) / sharers as f64;
    }
    // The bytes leave out the buffer that each subtask is working through. The counters are exact
    // if each record goes to one output, or each to all, and the bytes tell whether either is so.
    let in_hand = BUFFER_BYTES * reading.subtasks[operator].len() as f64;
    // That buffer is in the bytes that were read too, ahead of its records.
    let bytes_read = total(operator, |it| it.bytes_in) as f64;
    let most_per_byte = received as f64 / (bytes_read - in_hand).max(received as f64).max(1.0);
    let plausible =
        (bytes - in_hand) * records_per_byte * 0.75..=(bytes + in_hand) * most_per_byte * 1.5;
    let sent = senders().map(|it| total(it, |it| it.records_out)).fold(0, u64::saturating_add);
    let received_by_all = senders().flat_map(receivers).map(|it| total(it, |it| it.records_in));
    let each_goes_to_all = senders().all(|sender| {
        let least = NEARLY_ALL * total(sender, |it| it.records_out) as f64;
        let mut keeping_up = receivers(sender).filter(|it| !is_occupied(&rates[*it]));
        keeping_up.all(|it| total(it, |it| it.records_in) as f64 >= least)
    });
    let exact = std::iter::once(received_by_all.fold(0, u64::saturating_add))
        .chain(each_goes_to_all.then_some(received))
        .filter_map(|taken| sent.checked_sub(taken))
        .find(|queued| plausible.contains(&(*queued as f64)));
    Some(exact.unwrap_or((bytes * records_per_byte) as u64))
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Edge, Ratio};

    use super::*;
    use crate::reading::QueuedBytes;

    /// A source sends to a quick branch and to one that is flat out, in records of 50 bytes.
    fn queues(sent: u64, received: [u64; 2], queued_bytes: f64) -> [Option<u64>; 3] {
        let edges = [1, 2].map(|to| Edge { from: 0, to, routing: Routing::Spread }).into();
        let job = Job { edges, ..Job::default() };
        let subtasks = [0, received[0], received[1]].map(|records_in| {
            vec![Counters {
                records_in,
                bytes_in: 50 * records_in,
                records_out: sent,
                ..Counters::default()
            }]
        });
        let bytes = QueuedBytes { input: Some(0.0), output: Some(queued_bytes) };
        let reading = Reading { subtasks: subtasks.into(), queued_bytes: vec![bytes; 3] };
        let rates = [0.1, 0.2, 1.0].map(|busy| Instances {
            busy: Some(vec![Ratio(busy)]),
            backpressured: vec![Ratio::ZERO],
            ..Instances::default()
        });
        [0, 1, 2].map(|operator| queued(&job, &reading, &rates, operator))
    }

    #[test]
    fn behind_several_outputs_the_queue_is_that_of_the_branch_that_is_flat_out() {
        let copied = queues(50_000, [50_000, 47_000], 130_000.0);
        let divided = queues(50_000, [40_000, 7000], 130_000.0);
        assert_eq!([copied, divided], [[None, Some(0), Some(3000)]; 2]);
    }

    #[test]
    fn what_went_to_the_quick_branch_alone_is_never_taken_for_the_queue_of_the_other() {
        // It has also read records that an unaligned checkpoint restored.
        assert_eq!(queues(6000, [3000, 3100], 100_000.0)[2], Some(2000));
    }

    #[test]
    fn where_the_counters_cannot_tell_the_bytes_do() {
        assert_eq!(queues(50_000, [50_000, 7000], 130_000.0)[2], Some(2600));
    }
}
