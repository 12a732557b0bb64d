//! Forecasts each source's arrival rate, and chooses how many channels read it.

mod channels;
mod markov;
mod receivers;
mod season;
mod sources;
mod trend;

use anyhow::Result;
use config::Config;
use planning::{Link, Service};
use proto_schemas::{Diagnosis, Target};
pub use sources::Sources;

pub struct ReceiverAllocator;

impl Service for ReceiverAllocator {
    const NAME: &'static str = "receiver-allocator";
    type Input = Diagnosis;
    type Learned = Sources;

    fn target(diagnosis: &Diagnosis) -> Target {
        diagnosis.target.clone()
    }

    async fn handle(
        config: &Config,
        diagnosis: Diagnosis,
        learned: &mut Sources,
        bus: &mut impl Link,
    ) -> Result<()> {
        let policy = config.policy(&diagnosis.target);
        let forecast = learned.forecast(policy, &diagnosis);
        let verdict = learned.verdict(policy, &diagnosis, forecast.as_ref());
        if let Some(forecast) = forecast {
            bus.publish(forecast).await?;
        }
        let Some(verdict) = verdict else { return Ok(()) };
        bus.publish(verdict).await
    }
}
