//! The signs, in what the REST API shows, that a rescale would harm a job.

use proto_schemas::{Job, Pin, Routing};

/// The default name of `socketTextStream`, which loses whatever is sent during a restart.
const SOCKET: &str = "Source: Socket Stream";

/// The pin that the graph alone shows. `chain` is the vertex's description in the plan.
pub fn pin(job: &Job, operator: usize, chain: &str, job_parallelism: i32) -> Option<Pin> {
    let own = &job.operators[operator];
    let mut inputs = job.edges.iter().filter(|edge| edge.to == operator);
    // `reinterpretAsKeyedStream` shows only as a keyed operator that has no hash edge into it.
    let is_keyed_by_name = |name: &str| {
        ["Keyed", "Co-Keyed", "Interval Join", "Window("].iter().any(|it| name.starts_with(it))
            || name.ends_with("Windows")
            || name.ends_with("-Keyed")
    };
    let mut names = chain.split("<br/>").map(|line| line.trim_start_matches([' ', '+', '-', ':']));
    if own.max_parallelism == 1 {
        None
    } else if names.any(is_keyed_by_name) && !job.is_keyed(operator) {
        Some(Pin::PrePartitioned)
    } else if inputs.any(|edge| edge.routing == Routing::Custom) {
        Some(Pin::CustomPartitioner)
    } else {
        (own.parallelism == 1 && job_parallelism > 1).then_some(Pin::SetByAuthor)
    }
}

pub fn reads_a_socket(job: &Job) -> bool {
    job.operators.iter().any(|operator| operator.name.starts_with(SOCKET))
}

/// A source that only broadcasts, such as one that polls for rules, sends them again when it starts.
pub fn only_broadcasts(job: &Job, source: usize) -> bool {
    let mut outputs = job.edges.iter().filter(|edge| edge.from == source).peekable();
    outputs.peek().is_some() && outputs.all(|edge| edge.routing == Routing::Broadcast)
}

/// FLINK-38267 strikes a vertex whose inputs, or whose outputs, mix an edge whose buffers an
/// unaligned checkpoint stores with one whose buffers it does not.
pub fn mixes_edges(job: &Job) -> bool {
    let is_stored =
        |routing| !matches!(routing, Routing::Forward | Routing::Rescale | Routing::Broadcast);
    let (stored, aligned): (Vec<_>, Vec<_>) =
        job.edges.iter().copied().partition(|it| is_stored(it.routing));
    stored.iter().any(|a| aligned.iter().any(|b| a.from == b.from || a.to == b.to))
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Edge, Operator};

    use super::*;

    fn job(edges: &[(usize, usize, Routing)]) -> Job {
        Job {
            operators: vec![
                Operator { parallelism: 1, max_parallelism: 128, ..Operator::default() };
                3
            ],
            edges: edges.iter().map(|&(from, to, routing)| Edge { from, to, routing }).collect(),
            ..Job::default()
        }
    }

    #[test]
    fn a_keyed_operator_is_pinned_only_where_no_key_was_dealt() {
        let after = |first| {
            pin(
                &job(&[(0, 1, first), (1, 2, Routing::Forward)]),
                2,
                "Map<br/>+- KeyedProcess<br/>",
                1,
            )
        };
        assert_eq!(
            (after(Routing::Spread), after(Routing::Keyed)),
            (Some(Pin::PrePartitioned), None)
        );
    }

    #[test]
    fn a_vertex_at_one_is_the_authors_choice_only_in_a_wider_job() {
        let pins = [1, 4].map(|job_parallelism| pin(&job(&[]), 0, "Sink: out", job_parallelism));
        assert_eq!(pins, [None, Some(Pin::SetByAuthor)]);
    }

    #[test]
    fn only_a_vertex_with_both_kinds_of_edge_on_one_side_meets_the_unaligned_fault() {
        assert!(mixes_edges(&job(&[(0, 1, Routing::Keyed), (0, 2, Routing::Rescale)])));
        assert!(mixes_edges(&job(&[(0, 2, Routing::Spread), (1, 2, Routing::Broadcast)])));
        assert!(!mixes_edges(&job(&[(0, 1, Routing::Keyed), (1, 2, Routing::Forward)])));
    }
}
