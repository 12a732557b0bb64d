//! Posts each decision and failure in the journal: in order, and at least once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use config::{Config, Notice, Secret};
use proto_schemas::{Event, JournalEntry, Seconds, Stage, Time};
use reqwest::StatusCode;
use reqwest::redirect::Policy;
use serde_json::{Value, json};
use service_kit::Replica;
use service_kit::retry::Pauses;
use wording::Wording;

/// By then it is history, and must not hold up the news behind it.
const GIVE_UP_AFTER: Seconds = Seconds(3600.0);

pub struct Webhook {
    http: reqwest::Client,
    url: reqwest::Url,
    config: Arc<Config>,
}

impl Webhook {
    pub fn new(replica: &Replica) -> Result<Option<Self>> {
        let Some(url) = checked_url(&replica.config())? else { return Ok(None) };
        let http =
            reqwest::Client::builder().timeout(Duration::from_secs(10)).redirect(Policy::none());
        Ok(Some(Self { http: http.build()?, url, config: replica.config() }))
    }

    /// Returns between two entries, once the settings have been reloaded.
    async fn serve(&self, replica: &Replica) -> Result<()> {
        let queue = replica.bus.queue("webhook").await?;
        let mut pauses = Pauses::new(Duration::from_secs(1), Duration::from_secs(60));
        while Arc::ptr_eq(&self.config, &replica.config()) {
            let Some(turn) = queue.next().await? else { continue };
            let Some(entry) = &turn.entry else {
                turn.done().await?;
                continue;
            };
            match self.post(entry).await {
                Ok(()) => {
                    pauses.reset();
                    turn.done().await?;
                }
                Err(error) => {
                    tracing::warn!("the webhook will be tried again: {error:#}");
                    turn.again_in(pauses.after_failure()).await?;
                }
            }
        }
        Ok(())
    }

    /// Fails only if another try might succeed.
    async fn post(&self, entry: &JournalEntry) -> Result<()> {
        let Some(message) = message(&self.config, entry) else { return Ok(()) };
        if Time::now() - entry.at > GIVE_UP_AFTER {
            tracing::error!("the webhook was never told of this: {}", message["summary"]);
            return Ok(());
        }
        let (settings, mut request) = (&self.config.webhook, self.http.post(self.url.clone()));
        if let Some(token) = Secret::or_file(&settings.token, &settings.token_file)? {
            request = request.bearer_auth(token.expose());
        }
        match request.json(&message).send().await.map_err(reqwest::Error::without_url)?.status() {
            status if status.is_success() => {}
            status @ (StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS) => bail!(status),
            status if status.is_server_error() => bail!(status),
            status => tracing::error!("the webhook answered {status} to {}", message["summary"]),
        }
        Ok(())
    }
}

pub fn checked_url(config: &Config) -> Result<Option<reqwest::Url>> {
    let settings = &config.webhook;
    let Some(url) = Secret::or_file(&settings.url, &settings.url_file)? else { return Ok(None) };
    // The token is read for each post. Reading it now shows a missing file at once.
    Secret::or_file(&settings.token, &settings.token_file)?;
    Ok(Some(url.expose().parse().context("the webhook's URL is not usable")?))
}

pub async fn run(mut replica: Replica) -> Infallible {
    loop {
        let Err(error) = post_until_reloaded(&mut replica).await else { continue };
        tracing::warn!("the webhook cannot read the journal: {error:#}");
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

async fn post_until_reloaded(replica: &mut Replica) -> Result<()> {
    match Webhook::new(replica)? {
        Some(webhook) => webhook.serve(replica).await,
        None => {
            replica.reloaded().await;
            Ok(())
        }
    }
}

fn message(config: &Config, entry: &JournalEntry) -> Option<Value> {
    let (Event::Change(change), Some(target)) = (&entry.event, &entry.target) else { return None };
    let kind = match change.stage {
        Stage::Proposed | Stage::Done => Notice::Decision,
        stage if stage.went_wrong() => Notice::Failure,
        _ => return None,
    };
    let summary = format!("{target}: {}", change.text());
    let console = config.console.url.as_deref().map(|url| url.trim_end_matches('/'));
    let link = console.map(|url| format!("{url}/#/changes/{}/{}", target.key(), change.id));
    // Chat tools read `text`, and take what is in angle brackets for a link or a mention.
    let text = summary.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    config.webhook.events.contains(&kind).then(|| {
        json!({
            "id": format!("{}/{}", target.key(), entry.number),
            "kind": kind,
            "summary": summary,
            "text": link.iter().fold(text, |text, link| format!("{text} {link}")),
            "link": link,
            "entry": ::views::entry(entry),
        })
    })
}
