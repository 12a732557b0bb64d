//! Talking to the routers inside a job.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use async_nats::StatusCode;
use futures::StreamExt;
use proto_schemas::wire::{self, router_subject};
use proto_schemas::{KeyRouting, RouterReport};
use tokio::time::{Instant, timeout_at};

use super::Bus;
use crate::telemetry::current_trace;

const SURVEY_TIMEOUT: Duration = Duration::from_millis(500);

impl Bus {
    /// The reports of those routers of an edge that answer in time, one from each. It changes nothing.
    pub async fn survey(&self, run_id: &str, edge: &str) -> Result<Vec<RouterReport>> {
        self.ensure_connected()?;
        let inbox = self.client.new_inbox();
        let mut answers = self.client.subscribe(inbox.clone()).await?;
        let subject = router_subject("survey", run_id, edge);
        self.client.publish_with_reply(subject, inbox, bytes::Bytes::new()).await?;
        let (deadline, mut reports) = (Instant::now() + SURVEY_TIMEOUT, BTreeMap::new());
        while let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await {
            if answer.status == Some(StatusCode::NO_RESPONDERS) {
                break;
            }
            match wire::plugin::decode::<RouterReport>(&answer.payload)
                .map(|envelope| envelope.body)
            {
                Ok(report) if report.is_sound() => {
                    let senders = report.senders as usize;
                    reports.insert(report.sender, report);
                    if reports.len() >= senders {
                        break;
                    }
                }
                Ok(_) => tracing::warn!("dropped a router's report: its figures make no sense"),
                Err(error) => tracing::warn!("dropped a router's report: {error}"),
            }
        }
        Ok(reports.into_values().collect())
    }

    /// Nothing confirms it but a later survey.
    pub async fn send_routing(&self, run_id: &str, edge: &str, routing: &KeyRouting) -> Result<()> {
        self.ensure_connected()?;
        let payload = wire::plugin::encode(routing, current_trace())?;
        Ok(self.client.publish(router_subject("routing", run_id, edge), payload.into()).await?)
    }
}
