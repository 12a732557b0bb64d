//! Talking to the plugin in Spark Streaming applications.

use std::time::Duration;

use anyhow::{Context, Result};
use async_nats::RequestErrorKind;
use proto_schemas::wire::{self, APP_SURVEY, app_subject};
use proto_schemas::{AppReport, AppResize};

use super::Bus;
use crate::telemetry::current_trace;

/// Nothing says how many applications there are, so a survey always takes this long.
const SURVEY_TAKES: Duration = Duration::from_millis(400);

impl Bus {
    pub async fn survey_apps(&self) -> Result<Vec<AppReport>> {
        let mut reports: Vec<AppReport> =
            self.ask_plugins(APP_SURVEY.into(), &(), usize::MAX, SURVEY_TAKES).await?;
        for _ in reports.extract_if(.., |report| !report.is_sound()) {
            tracing::warn!("dropped an application's report: its id is malformed");
        }
        Ok(reports)
    }

    /// `None` if no such application is on the bus.
    pub async fn read_app(&self, id: &str) -> Result<Option<AppReport>> {
        self.ask_app(app_subject("read", id), Vec::new()).await
    }

    pub async fn resize_app(&self, id: &str, receivers: u32) -> Result<()> {
        let payload = wire::plugin::encode(&AppResize { receivers }, current_trace())?;
        let answer = self.ask_app(app_subject("resize", id), payload).await?;
        answer.map(drop).context("the application is not on the bus")
    }

    async fn ask_app(&self, subject: String, payload: Vec<u8>) -> Result<Option<AppReport>> {
        self.ensure_connected()?;
        match self.client.request(subject, payload.into()).await {
            Ok(answer) => Ok(Some(wire::plugin::decode(&answer.payload)?.body)),
            Err(error) if error.kind() == RequestErrorKind::NoResponders => Ok(None),
            Err(error) => Err(error).context("the application's driver does not answer"),
        }
    }
}
