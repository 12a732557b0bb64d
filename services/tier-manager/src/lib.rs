//! Decides which of a Kafka broker's replicas belong on its SSDs, and proposes the moves.

mod baselines;
mod batch;
mod forecast;
mod pins;
mod place;
mod ranking;
mod review;
mod roles;
mod rooms;

use anyhow::{Context, Result, ensure};
pub use pins::pins_that_do_not_fit;
pub use place::{Claim, Item, Pricing, Room, place};
use proto_schemas::{BrokerSnapshot, TierPage, Time, is_timely};
pub use ranking::{Ranking, Usage, Window};
pub use review::{Learned, Review, review};
use service_kit::telemetry::{KeyValue, figure, note};
use service_kit::{Feed, Memory, Replica, step};
use tracing::Instrument;

pub const NAME: &str = "tier-manager";

pub async fn run(replica: Replica) -> Result<()> {
    let mut feed = Feed::<BrokerSnapshot, Learned>::open(&replica).await?;
    while let Some(message) = feed.next().await? {
        let span = step!("tier", message.body.target, message.trace.as_deref());
        let handled = handle(&replica, &mut feed.memory, &message.body);
        if let Err(error) = handled.instrument(span.clone()).await {
            tracing::warn!(parent: span, "cannot advise on tiers: {error:#}");
        }
    }
    Ok(())
}

async fn handle(
    replica: &Replica,
    memory: &mut Memory<Learned>,
    news: &BrokerSnapshot,
) -> Result<()> {
    let config = replica.config();
    let settings = config.kafka.get(&news.target.cluster);
    let settings = settings.context("its cluster is not in the tier-manager's configuration")?;
    ensure!(
        is_timely(news.at, news.period, Time::now()),
        "a snapshot of {} came late, or a clock is wrong",
        news.at
    );
    let learned = memory.recall(&news.target.key()).await;
    let Review { verdict, replicas } = review(settings, news, learned)
        .with_context(|| format!("a snapshot of {} came twice, or is malformed", news.at))?;
    note(figure("on_ssd", verdict.on_ssd.map(|share| share.0)));
    note(verdict.proposal.iter().map(|moves| KeyValue::new("proposal", moves.to_string())));
    for (number, page) in replicas.chunks(TierPage::LENGTH).enumerate() {
        let page =
            TierPage { target: news.target.clone(), at: news.at, number, replicas: page.to_vec() };
        replica.bus.publish(&page).await?;
    }
    replica.bus.publish(&verdict).await
}
