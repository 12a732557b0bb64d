//! Receiving whole messages.

use anyhow::{Context, Result};
use async_nats::{Subject, Subscriber};
use futures::StreamExt;
use futures::stream::{SelectAll, select_all};
use proto_schemas::wire::{self, Envelope, Message};
use serde::de::DeserializeOwned;

use super::parts::Assembly;

pub(super) type Decode<T> = fn(&[u8]) -> Result<Envelope<T>, wire::Error>;

/// The messages of each filter, in the order that they were published.
pub struct Subscription {
    messages: SelectAll<Subscriber>,
    assembly: Assembly,
}

/// A message that has yet to be decoded.
pub struct Delivery {
    subject: Subject,
    payload: bytes::Bytes,
    pub(super) reply_to: Option<Subject>,
}

impl Subscription {
    pub(super) fn of(subscribers: Vec<Subscriber>) -> Self {
        Self { messages: select_all(subscribers), assembly: Assembly::default() }
    }

    /// Fails only when the connection is closed for good.
    pub async fn next(&mut self) -> Result<Delivery> {
        loop {
            let message = self.messages.next().await.context("the NATS connection is closed")?;
            if let Some(delivery) = Delivery::assemble(&mut self.assembly, message) {
                return Ok(delivery);
            }
        }
    }
}

impl Delivery {
    pub(super) fn assemble(assembly: &mut Assembly, message: async_nats::Message) -> Option<Self> {
        let payload = assembly.add(&message.subject, message.headers.as_ref(), message.payload)?;
        Some(Self { subject: message.subject, payload, reply_to: message.reply })
    }

    pub fn key(&self) -> &str {
        self.subject.rsplit('.').next().unwrap_or_default()
    }

    /// A message that cannot be decoded is reported and dropped.
    pub fn decode<T: DeserializeOwned>(&self) -> Option<Envelope<T>> {
        self.decode_with(wire::decode)
    }

    pub(super) fn decode_with<T>(&self, decode: Decode<T>) -> Option<Envelope<T>> {
        let report =
            |error: &wire::Error| tracing::warn!("dropped a message on {}: {error}", self.subject);
        decode(&self.payload).inspect_err(report).ok()
    }
}

impl planning::Incoming for Delivery {
    fn open<M: Message>(&self) -> Option<Envelope<M>> {
        (self.subject.split('.').nth(2) == Some(M::KIND)).then(|| self.decode())?
    }
}
