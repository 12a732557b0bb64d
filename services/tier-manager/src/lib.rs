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
mod usage;

use anyhow::Result;
use anyhow::{Context, ensure};
use config::Config;
pub use pins::pins_that_do_not_fit;
pub use place::{Claim, Item, Pricing, Room, place};
use planning::{Link, Service};
use proto_schemas::{BrokerSnapshot, Target, TierPage, is_timely};
pub use ranking::Ranking;
pub use review::{Learned, Review, review};
pub use usage::{Usage, Window};
use wording::Wording;

pub struct TierManager;

impl Service for TierManager {
    const NAME: &'static str = "tier-manager";
    type Input = BrokerSnapshot;
    type Learned = Learned;

    fn target(snapshot: &BrokerSnapshot) -> Target {
        snapshot.target.clone()
    }

    async fn handle(
        config: &Config,
        snapshot: BrokerSnapshot,
        learned: &mut Learned,
        bus: &mut impl Link,
    ) -> Result<()> {
        let (target, at) = (&snapshot.target, snapshot.at);
        let settings = config.kafka.get(&target.cluster);
        let settings =
            settings.context("its cluster is not in the tier-manager's configuration")?;
        ensure!(
            is_timely(at, snapshot.period, bus.now()),
            "a snapshot of {at} came late, or a clock is wrong"
        );
        let Review { verdict, replicas } = review(settings, &snapshot, learned)
            .with_context(|| format!("a snapshot of {at} came twice, or is malformed"))?;
        bus.note_figure("on_ssd", verdict.on_ssd.map(|share| share.0));
        if let Some(moves) = &verdict.proposal {
            bus.note("proposal", || moves.text());
        }
        for (number, page) in replicas.chunks(TierPage::LENGTH).enumerate() {
            bus.publish(TierPage { target: target.clone(), at, number, replicas: page.to_vec() })
                .await?;
        }
        bus.publish(verdict).await
    }
}
