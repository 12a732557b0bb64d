//! Questions that any number of listeners may answer, at any length.

use std::time::Duration;

use super::subscription::Decode;
use anyhow::{Context, Result};
use async_nats::StatusCode;
use futures::StreamExt;
use proto_schemas::wire::{self, Message};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::parts::Assembly;
use super::{Bus, Delivery, Subscription};
use crate::telemetry::current_trace;

impl Bus {
    /// The answers that come `within` the time, up to `most`.
    async fn gather<T: DeserializeOwned>(
        &self,
        subject: String,
        question: Vec<u8>,
        decode: Decode<T>,
        most: usize,
        within: Duration,
    ) -> Result<Vec<T>> {
        self.ensure_connected()?;
        let inbox = self.client.new_inbox();
        let mut answers = self.client.subscribe(inbox.clone()).await?;
        self.client.publish_with_reply(subject, inbox, question.into()).await?;
        let (deadline, mut assembly, mut bodies) =
            (Instant::now() + within, Assembly::default(), Vec::new());
        while bodies.len() < most
            && let Ok(Some(answer)) = timeout_at(deadline, answers.next()).await
            && answer.status != Some(StatusCode::NO_RESPONDERS)
        {
            let delivery = Delivery::assemble(&mut assembly, answer);
            bodies.extend(
                delivery.and_then(|it| it.decode_with(decode)).map(|envelope| envelope.body),
            );
        }
        Ok(bodies)
    }

    /// Like `gather`, in the format of the JVM plugins.
    pub(super) async fn ask_plugins<T: DeserializeOwned>(
        &self,
        subject: String,
        question: &impl Serialize,
        most: usize,
        within: Duration,
    ) -> Result<Vec<T>> {
        let payload = wire::plugin::encode(question, current_trace())?;
        self.gather(subject, payload, wire::plugin::decode, most, within).await
    }

    /// `None` if no one answers.
    pub async fn ask<M: Message, T: DeserializeOwned>(
        &self,
        question: &M,
        within: Duration,
    ) -> Result<Option<T>> {
        Ok(self.ask_all(question, 1, within).await?.pop())
    }

    /// Asks `count` listeners, each of which answers.
    pub async fn ask_all<M: Message, T: DeserializeOwned>(
        &self,
        question: &M,
        count: usize,
        within: Duration,
    ) -> Result<Vec<T>> {
        let payload = wire::encode(question, current_trace())?;
        self.gather(question.subject(), payload, wire::decode, count, within).await
    }

    /// Each question goes to one of those who call this.
    pub async fn take_questions<M: Message>(&self) -> Result<Subscription> {
        let messages = self.client.queue_subscribe(M::filter("*"), M::KIND.into()).await?;
        Ok(Subscription::of(vec![messages]))
    }

    pub async fn reply(&self, to: &Delivery, answer: &impl Serialize) -> Result<()> {
        self.send(to.reply_to.clone().context("the request has no reply address")?, answer).await
    }
}
