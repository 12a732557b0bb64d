//! The polling of one Kafka cluster.

use engine::listing;
use proto_schemas::{BrokerSnapshot, ClusterSnapshot, Seconds, Target, Time};
use service_kit::{Replica, step};
use tracing::Instrument;

use crate::{Client, Offsets, Survey};

/// How often a replica that has lost the bus looks whether it is back.
const STANDBY: Seconds = Seconds(2.0);

pub struct Brokers {
    replica: Replica,
    client: Client,
    snapshot: ClusterSnapshot,
    earlier: Option<Offsets>,
}

impl Brokers {
    pub fn new(replica: Replica, cluster: &str, client: Client) -> Self {
        let (period, brokers) = (client.settings.period, Some(Vec::new()));
        let snapshot = ClusterSnapshot { period, brokers, ..listing::unread(cluster) };
        Self { replica, client, snapshot, earlier: None }
    }

    pub async fn run(mut self) {
        loop {
            let mut next = Time::now() + STANDBY;
            if self.replica.membership.is_live() {
                next = Time::now() + self.snapshot.period;
                self.round().await;
            } else {
                self.earlier = None;
            }
            tokio::time::sleep((next - Time::now()).duration()).await;
        }
    }

    async fn round(&mut self) {
        let error = match self.client.survey().await {
            Ok(survey) => {
                self.publish(survey).await;
                None
            }
            Err(error) => Some(format!("{error:#}")),
        };
        listing::note_reading(&mut self.snapshot, error);
        // Membership reports a lost bus, and the next round repeats this.
        let _ = self.replica.bus.publish(&self.snapshot).await;
    }

    async fn publish(&mut self, Survey { mut brokers, offsets }: Survey) {
        let window =
            self.earlier.as_ref().map(|earlier| offsets.add_traffic(earlier, brokers.values_mut()));
        // A cluster that takes longer than a period to read is not out of date for that.
        let (at, period) = (offsets.at, self.snapshot.period.max(Time::now() - offsets.at));
        (self.earlier, self.snapshot.brokers) =
            (Some(offsets), Some(brokers.keys().copied().collect()));
        for (id, broker) in brokers {
            let target = Target::broker(&self.snapshot.cluster, id);
            let span = step!("snapshot", target, None);
            let snapshot = BrokerSnapshot { target, at, period, window, broker };
            if let Err(error) = self.replica.bus.publish(&snapshot).instrument(span).await {
                tracing::warn!("cannot publish a snapshot: {error:#}");
            }
        }
    }
}
