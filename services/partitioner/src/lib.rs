//! Merges the sketches of a job's routers, names its hot keys, and proposes how to spread them.

mod fan_out;
mod heat;
mod plan;
mod review;

use anyhow::Result;
pub use heat::Heat;
pub use plan::{Pressure, Watch};
use proto_schemas::{Diagnosis, Response};
pub use review::{Surveys, Watches, answer};
use service_kit::telemetry::{KeyValue, figure, note};
use service_kit::{Feed, Memory, Replica, step};
use tracing::Instrument;

pub const NAME: &str = "partitioner";

pub async fn run(replica: Replica) -> Result<()> {
    let mut feed = Feed::<Diagnosis, Watches>::open(&replica).await?;
    while let Some(message) = feed.next().await? {
        if !review::concerns(&message.body) {
            continue;
        }
        let span = step!("partition", message.body.target, message.trace.as_deref());
        let handled = handle(&replica, &mut feed.memory, &message.body);
        if let Err(error) = handled.instrument(span.clone()).await {
            tracing::warn!(parent: span, "cannot advise on hot keys: {error:#}");
        }
    }
    Ok(())
}

async fn handle(replica: &Replica, memory: &mut Memory<Watches>, news: &Diagnosis) -> Result<()> {
    let mut surveys = Surveys::new();
    let splits = news.job.operators.iter().filter_map(|operator| operator.split.as_ref());
    for split in splits.filter(|split| split.routed.is_some()) {
        surveys
            .insert(split.edge.clone(), replica.bus.survey(&news.job.run.id, &split.edge).await?);
    }
    let watches = memory.recall(&news.target.key()).await;
    let Some(verdict) = answer(replica.config().policy(&news.target), news, &surveys, watches)
    else {
        return Ok(());
    };
    for advice in &verdict.operators {
        if let Response::Propose { reroute, .. } = &advice.response {
            let imbalance = figure("imbalance", Some(advice.skew.imbalance.0));
            note(imbalance.into_iter().chain([KeyValue::new("proposal", reroute.to_string())]));
        }
    }
    replica.bus.publish(&verdict).await
}
