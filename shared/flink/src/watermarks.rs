//! Noticing a watermark that has stalled, and tracing it to the source subtask that holds it.

use std::collections::HashMap;

use proto_schemas::{Job, Seconds, StalledWatermark, Time};

use crate::metrics::{VertexMetrics, ids_of};
use crate::{Client, Error};

/// While watermarks move, and again after a stall that turned out to be none.
const LOOK_EVERY: Seconds = Seconds(20.0);
const LOOK_AGAIN_AFTER: Seconds = Seconds(300.0);
const STALLED_AFTER: Seconds = Seconds(20.0);
/// Flink shows the least `long` for no watermark yet, and the greatest once the input has ended.
pub const REAL: std::ops::Range<f64> = -9e18..9e18;
pub const INPUT_WATERMARK: &str = "currentInputWatermark";
/// It follows an operator's name.
pub const OUTPUT_WATERMARK: &str = ".currentOutputWatermark";

/// It lasts for one incarnation of a job. A stall anywhere reaches the end of the graph, so only
/// the vertices there are looked at until there is one.
#[derive(Default)]
pub struct Watermarks(HashMap<usize, Watched>);

#[derive(Default)]
struct Watched {
    watermark: Option<f64>,
    /// This and the next count only the time in which the job read records.
    still_for: Seconds,
    unseen_for: Seconds,
    look_after: Seconds,
}

/// A vertex's event time, for each subtask.
struct Clocks {
    subtasks: Vec<Option<f64>>,
    has_windows: bool,
}

impl Watermarks {
    /// After a `window` in which the job read records.
    pub async fn stalled(
        &mut self,
        client: &Client,
        job_path: &str,
        job: &Job,
        window: Seconds,
    ) -> Result<Option<StalledWatermark>, Error> {
        let is_last = |it: &usize| !job.is_source(*it) && job.is_sink(*it);
        for last in (0..job.operators.len()).filter(is_last) {
            let watched = self.0.entry(last).or_default();
            watched.unseen_for += window;
            if watched.unseen_for < watched.look_after {
                continue;
            }
            let vertex = VertexMetrics::new(client, job_path, &job.operators[last].id);
            let watermark = vertex.aggregate(INPUT_WATERMARK).await?.and_then(|it| it.min);
            let still_for = if watermark.is_some() && watermark == watched.watermark {
                watched.still_for + watched.unseen_for
            } else {
                Seconds::ZERO
            };
            let look_after = if still_for.0 > 0.0 { Seconds::ZERO } else { LOOK_EVERY };
            *watched = Watched { watermark, still_for, unseen_for: Seconds::ZERO, look_after };
            if still_for < STALLED_AFTER {
                continue;
            }
            let mut clocks = Vec::new();
            for operator in &job.operators {
                let vertex = VertexMetrics::new(client, job_path, &operator.id);
                clocks.push(Clocks::read(&vertex, operator.parallelism as usize).await?);
            }
            match watermark.and_then(|stalled_at| trace(job, &clocks, last, stalled_at, still_for))
            {
                None => watched.look_after = LOOK_AGAIN_AFTER,
                found => return Ok(found),
            }
        }
        Ok(None)
    }
}

impl Clocks {
    /// A task's own gauge takes no account of idle inputs, and a source's task has none. So this
    /// goes by the furthest that any operator in the chain has got.
    async fn read(vertex: &VertexMetrics<'_>, subtasks: usize) -> Result<Self, Error> {
        let mut names = vertex.names().await?;
        let has_windows = names.iter().any(|it| it.ends_with(".numLateRecordsDropped"));
        names.retain(|it| it == INPUT_WATERMARK || it.ends_with(OUTPUT_WATERMARK));
        let values = vertex.values(ids_of(subtasks, &names)).await?;
        let clock = |subtask| names.iter().filter_map(|it| values.of(subtask, it)).reduce(f64::max);
        Ok(Self { subtasks: (0..subtasks).map(clock).collect(), has_windows })
    }

    fn least(&self) -> Option<f64> {
        self.subtasks.iter().flatten().copied().reduce(f64::min)
    }
}

/// Walks upstream from `last`. An input that is behind its receiver is idle, and holds nothing back.
fn trace(
    job: &Job,
    clocks: &[Clocks],
    last: usize,
    stalled_at: f64,
    stalled_for: Seconds,
) -> Option<StalledWatermark> {
    if clocks[last].least()? > stalled_at || stalled_at >= REAL.end {
        return None;
    }
    let (mut waiting, mut watermark, mut has_windows) = (last, stalled_at, false);
    for _ in 0..job.operators.len() {
        has_windows |= clocks[waiting].has_windows;
        let senders = job.edges.iter().filter(|edge| edge.to == waiting).map(|edge| edge.from);
        let inputs = senders.flat_map(|sender| {
            let subtasks = clocks[sender].subtasks.iter().zip(0..);
            subtasks.filter_map(move |(clock, subtask)| Some(((*clock)?, sender, subtask)))
        });
        let (clock, holder, subtask) =
            inputs.filter(|it| it.0 >= watermark).min_by(|a, b| a.0.total_cmp(&b.0))?;
        if job.is_source(holder) {
            // Many a job has no watermarks, or an input without any, and has no need of them.
            let others_have_one =
                clocks.iter().flat_map(|it| &it.subtasks).flatten().any(|it| REAL.contains(it));
            return (REAL.contains(&clock) || others_have_one && has_windows).then(|| {
                StalledWatermark {
                    operator: job.operators[waiting].name.clone(),
                    held_by: job.operators[holder].name.clone(),
                    subtask,
                    watermark: REAL.contains(&clock).then(|| Time::from_millis(clock as i64)),
                    stalled_for,
                }
            });
        }
        (waiting, watermark) = (holder, clock);
    }
    None
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Edge, Operator, Routing};

    use super::*;

    const NONE: f64 = i64::MIN as f64;

    /// Two sources feed "join", which feeds "sink". The last two have reached `stalled_at`.
    fn holder(sources: [[f64; 2]; 2], stalled_at: f64, has_windows: bool) -> Option<(String, u32)> {
        let named = |name: &str| Operator { name: name.into(), ..Operator::default() };
        let job = Job {
            operators: ["left", "right", "join", "sink"].map(named).into(),
            edges: [(0, 2), (1, 2), (2, 3)]
                .map(|(from, to)| Edge { from, to, routing: Routing::Keyed })
                .into(),
            ..Job::default()
        };
        let clocks = [sources[0], sources[1], [stalled_at; 2], [stalled_at; 2]]
            .map(|it| Clocks { subtasks: it.map(Some).into(), has_windows });
        let found = trace(&job, &clocks, 3, stalled_at, Seconds(60.0))?;
        assert_eq!(found.operator, "join");
        Some((found.held_by, found.subtask))
    }

    #[test]
    fn the_holder_is_the_slowest_subtask_that_is_not_idle() {
        assert_eq!(holder([[10.0, 900.0], [900.0, 50.0]], 50.0, false), Some(("right".into(), 1)));
    }

    #[test]
    fn an_input_with_no_watermark_is_a_fault_only_where_windows_wait_and_others_have_one() {
        let one_silent = [[900.0, NONE], [900.0, 900.0]];
        assert_eq!(holder(one_silent, NONE, true), Some(("left".into(), 1)));
        assert_eq!(holder(one_silent, NONE, false), None);
        assert_eq!(holder([[NONE; 2]; 2], NONE, true), None);
    }
}
