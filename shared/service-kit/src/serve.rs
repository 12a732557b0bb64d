//! Runs a planning service on the real bus, with what it learns in sled.

use anyhow::Result;
use planning::{Link, Service};
use proto_schemas::wire::Message;
use proto_schemas::{Record, RouterReport, Target, Time};
use tracing::{Instrument, Span};

use crate::bus::{Bucket, Bus};
use crate::telemetry::{KeyValue, figure, note};
use crate::{Feed, Replica};

/// `step` makes the span of one input, from its target and its `traceparent`.
pub async fn serve<S: Service>(
    replica: Replica,
    step: fn(Target, Option<&str>) -> Span,
) -> Result<()> {
    let mut feed = Feed::<S::Input, S::Learned>::open(&replica).await?;
    while let Some(message) = feed.next().await? {
        if !S::concerns(&message.body) {
            continue;
        }
        let (key, config) = (message.body.key(), replica.config());
        let span = step(S::target(&message.body), message.trace.as_deref());
        let mut link = LiveLink { bus: &replica.bus, is_new_here: !feed.memory.holds(&key) };
        let learned = feed.memory.recall(&key).await;
        let handled = S::handle(&config, message.body, learned, &mut link);
        if let Err(error) = handled.instrument(span.clone()).await {
            tracing::warn!(parent: span, "{error:#}");
        }
    }
    Ok(())
}

struct LiveLink<'a> {
    bus: &'a Bus,
    is_new_here: bool,
}

impl Link for LiveLink<'_> {
    fn now(&self) -> Time {
        Time::now()
    }

    async fn publish<M: Message>(&mut self, message: M) -> Result<()> {
        let published = self.bus.publish(&message).await;
        published.map_err(|error| error.context(format!("cannot publish the {}", M::KIND)))
    }

    async fn latest<M: Message>(&mut self, target: &Target) -> Option<M> {
        self.bus.latest(&target.key()).await.unwrap_or_default()
    }

    async fn missed<M: Message>(&mut self, target: &Target) -> Vec<M> {
        if !self.is_new_here {
            return Vec::new();
        }
        self.bus.kept(&target.key()).await.unwrap_or_default()
    }

    async fn survey(&mut self, run_id: &str, edge: &str) -> Result<Vec<RouterReport>> {
        self.bus.survey(run_id, edge).await
    }

    async fn records(&mut self) -> Result<Vec<Record>> {
        self.bus.values(Bucket::Records).await
    }

    fn note_figure(&mut self, name: &'static str, value: Option<f64>) {
        note(figure(name, value));
    }

    fn note(&mut self, name: &'static str, text: impl FnOnce() -> String) {
        note([KeyValue::new(name, text())]);
    }
}
