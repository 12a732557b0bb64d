//! The watermarks at both ends of a queue, which tell how old its records are.

use std::collections::HashMap;

use proto_schemas::{Job, WatermarksInTransit, Window};

use crate::buffers::is_occupied;
use crate::metrics::VertexMetrics;
use crate::watermarks::{INPUT_WATERMARK, OUTPUT_WATERMARK, REAL};
use crate::{Client, Error};

/// The names of each vertex's output watermarks. It lasts for one incarnation of a job.
#[derive(Default)]
pub struct Transit(HashMap<usize, Vec<String>>);

impl Transit {
    /// Asks only about vertices before which records pile up.
    pub async fn describe(
        &mut self,
        client: &Client,
        job_path: &str,
        job: &Job,
        window: &mut Window,
    ) -> Result<(), Error> {
        let vertex = |it: usize| VertexMetrics::new(client, job_path, &job.operators[it].id);
        for (receiver, instances) in window.operators.iter_mut().enumerate() {
            if instances.queued.unwrap_or(0) == 0 || !is_occupied(instances) {
                continue;
            }
            let Some(received) = least(&vertex(receiver), &[INPUT_WATERMARK.into()]).await? else {
                continue;
            };
            let mut sent = Vec::new();
            for sender in job.edges.iter().filter(|it| it.to == receiver).map(|it| it.from) {
                let names = self.0.entry(sender).or_default();
                if names.is_empty() {
                    *names = vertex(sender).names().await?;
                    names.retain(|it| it.ends_with(OUTPUT_WATERMARK));
                }
                sent.extend(least(&vertex(sender), names).await?);
            }
            instances.watermarks =
                sent.into_iter().min().map(|sent| WatermarksInTransit { sent, received });
        }
        Ok(())
    }
}

/// In a chain, an operator may hold the watermark back, and those before its assigner have none.
async fn least(vertex: &VertexMetrics<'_>, names: &[String]) -> Result<Option<i64>, Error> {
    let each = vertex.aggregates(names).await?.into_iter().filter_map(|it| it.min);
    Ok(each.filter(|it| REAL.contains(it)).map(|it| it as i64).min())
}
