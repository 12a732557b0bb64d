//! Forecasts each source's arrival rate, and chooses how many channels read it.

mod channels;
mod markov;
mod receivers;
mod season;
mod sources;
mod trend;

use anyhow::Result;
use proto_schemas::Diagnosis;
use service_kit::{Feed, Replica, step};
pub use sources::Sources;
use tracing::Instrument;

pub const NAME: &str = "receiver-allocator";

pub async fn run(replica: Replica) -> Result<()> {
    let mut feed = Feed::<Diagnosis, Sources>::open(&replica).await?;
    while let Some(message) = feed.next().await? {
        let diagnosis = &message.body;
        let span = step!("forecast", diagnosis.target, message.trace.as_deref());
        let sources = feed.memory.recall(&diagnosis.target.key()).await;
        if let Err(error) = handle(&replica, diagnosis, sources).instrument(span.clone()).await {
            tracing::warn!(parent: span, "cannot publish a forecast: {error:#}");
        }
    }
    Ok(())
}

async fn handle(replica: &Replica, diagnosis: &Diagnosis, sources: &mut Sources) -> Result<()> {
    let config = replica.config();
    let policy = config.policy(&diagnosis.target);
    let forecast = sources.forecast(policy, diagnosis);
    if let Some(forecast) = &forecast {
        replica.bus.publish(forecast).await?;
    }
    let Some(verdict) = sources.verdict(policy, diagnosis, forecast.as_ref()) else {
        return Ok(());
    };
    replica.bus.publish(&verdict).await
}
