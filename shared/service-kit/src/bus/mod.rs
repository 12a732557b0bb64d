//! Typed messages over NATS.

mod apps;
mod buckets;
mod connection;
mod layout;
mod parts;
mod queue;
mod requests;
mod routers;
mod storm;
mod subscription;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use async_nats::{Client, Subject, jetstream};
pub use buckets::{Bookmark, Stored};
use futures::StreamExt;
use futures::future::try_join_all;
pub use layout::Bucket;
pub(crate) use layout::MEMBER_TTL;
use parts::Assembly;
use proto_schemas::wire::{self, Lane, Message};
use proto_schemas::{Command, Event, JournalEntry, Problem, Reply, Time};
pub use queue::{Queue, Turn};
use serde::de::DeserializeOwned;
pub use subscription::{Delivery, Subscription};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Problems;
use crate::telemetry::current_trace;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Bus {
    client: Client,
    jetstream: jetstream::Context,
    replicas: usize,
    /// Cancelled by [`Bus::abandon_once_silent`].
    abandoned: CancellationToken,
    pub problems: Problems,
}

impl Bus {
    /// Sends a message that the next one replaces, so no acknowledgement is awaited.
    pub async fn publish<M: Message>(&self, message: &M) -> Result<()> {
        self.send(message.subject().into(), message).await
    }

    async fn send(&self, subject: Subject, body: &impl serde::Serialize) -> Result<()> {
        self.ensure_connected()?;
        let payload = wire::encode(body, current_trace())?;
        for (headers, part) in parts::split(payload.into(), self.client.max_payload())? {
            self.client.publish_with_headers(subject.clone(), headers, part).await?;
        }
        Ok(())
    }

    pub async fn subscribe<M: Message>(&self) -> Result<Subscription> {
        self.subscribe_to(vec![M::filter("*")]).await
    }

    pub(crate) async fn subscribe_to(&self, filters: Vec<String>) -> Result<Subscription> {
        let subscribers = filters.into_iter().map(|filter| self.client.subscribe(filter));
        Ok(Subscription::of(try_join_all(subscribers).await?))
    }

    /// All that the bus still keeps for a key, or for `*`, oldest first.
    pub async fn kept<M: Message>(&self, key: &str) -> Result<Vec<M>> {
        self.read_stream(layout::stream_of(M::LANE), M::filter(key), after(0)).await
    }

    /// What it keeps for a key from a moment on.
    pub async fn kept_since<M: Message>(&self, key: &str, since: Time) -> Result<Vec<M>> {
        let start = DeliverPolicy::ByStartTime { start_time: since.system_time().into() };
        self.read_stream(layout::stream_of(M::LANE), M::filter(key), start).await
    }

    /// The journal's latest entries, of all targets, oldest first.
    pub async fn journal_tail(&self, count: u64) -> Result<Vec<JournalEntry>> {
        self.ensure_connected()?;
        let stream = layout::stream_of(Lane::Journal);
        let last = self.jetstream.get_stream(stream).await?.cached_info().state.last_sequence;
        self.read_stream(stream, JournalEntry::filter("*"), after(last.saturating_sub(count))).await
    }

    pub async fn latest<M: Message>(&self, key: &str) -> Result<Option<M>> {
        let message = self.last_on(layout::stream_of(M::LANE), &M::filter(key)).await?;
        Ok(message.map(|message| wire::decode(&message.payload)).transpose()?.map(|it| it.body))
    }

    /// Adds one target's entries to the journal, skipping those that it already has.
    pub async fn append(&self, entries: &[JournalEntry]) -> Result<()> {
        let Some(first) = entries.first() else { return Ok(()) };
        let subject = first.subject();
        let (mut sequence, mut number) = (0, 0);
        if let Some(last) = self.last_on(layout::stream_of(Lane::Journal), &subject).await? {
            sequence = last.sequence;
            number = match wire::decode::<JournalEntry>(&last.payload) {
                Ok(last) => last.body.number,
                // Someone else's message on the subject must not stop the journal for good.
                Err(_) => self
                    .kept::<JournalEntry>(&first.key())
                    .await?
                    .last()
                    .map_or(0, |entry| entry.number),
            };
        }
        for entry in entries.iter().filter(|entry| entry.number > number) {
            let own_trace =
                if let Event::Change(change) = &entry.event { change.trace.clone() } else { None };
            let message = PublishMessage::build()
                .payload(wire::encode(entry, own_trace.or_else(current_trace))?.into())
                .expected_last_subject_sequence(sequence);
            let stored =
                self.store(layout::stream_of(Lane::Journal), subject.clone(), message).await;
            sequence = stored.context("cannot write to the journal")?;
        }
        Ok(())
    }

    pub async fn command(&self, command: &Command) -> Result<Reply> {
        let payload = wire::encode(command, current_trace())?;
        let reply = self.client.request(command.subject(), payload.into()).await;
        Ok(wire::decode(
            &reply
                .map_err(|error| {
                    anyhow!(
                        "no reconfig-controller confirmed the command ({}); see `tidegate status`",
                        error.kind()
                    )
                })?
                .payload,
        )?
        .body)
    }

    /// The client would otherwise queue messages, and deliver them when they are out of date.
    pub fn ensure_connected(&self) -> Result<()> {
        let connected = self.client.connection_state() == async_nats::connection::State::Connected;
        ensure!(connected && !self.abandoned.is_cancelled(), "NATS is not connected");
        Ok(())
    }

    /// Writes to a stream and returns the sequence number. A server whose disk is full tells a
    /// client nothing: it goes on answering other requests, and leaves the write unconfirmed.
    async fn store(&self, stream: &str, subject: String, message: PublishMessage) -> Result<u64> {
        match self.jetstream.send_publish(subject, message).await?.await {
            Ok(stored) => {
                self.problems.set(stream, None);
                Ok(stored.sequence)
            }
            Err(error) => {
                let lost_a_race = error.kind() == PublishErrorKind::WrongLastSequence;
                let on_disk = stream != Bucket::Members.stream();
                if !lost_a_race && on_disk && self.answers().await {
                    self.problems.set(stream, Some(Problem::BusNotStoring));
                }
                Err(error.into())
            }
        }
    }

    /// Removes all that the bus keeps of this kind for a key.
    pub async fn forget<M: Message>(&self, key: &str) -> Result<()> {
        self.purge(layout::stream_of(M::LANE), M::filter(key)).await
    }

    async fn purge(&self, stream: &str, filter: String) -> Result<()> {
        self.ensure_connected()?;
        self.jetstream.get_stream_no_info(stream).await?.purge().filter(filter).await?;
        Ok(())
    }

    async fn last_on(
        &self,
        stream: &str,
        subject: &str,
    ) -> Result<Option<jetstream::message::StreamMessage>> {
        self.ensure_connected()?;
        let handle = self.jetstream.get_stream_no_info(stream).await?;
        match handle.get_last_raw_message_by_subject(subject).await {
            Ok(message) => Ok(Some(message)),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read the stream {stream}")),
        }
    }

    async fn read_stream<T: DeserializeOwned>(
        &self,
        stream: &str,
        filter: String,
        start: DeliverPolicy,
    ) -> Result<Vec<T>> {
        let mut bodies = Vec::new();
        let keep = |body| {
            bodies.push(body);
            Ok(())
        };
        self.visit_stream(stream, filter, start, keep).await?;
        Ok(bodies)
    }

    /// Returns the sequence number of the last message, if there was one.
    async fn visit_stream<T: DeserializeOwned>(
        &self,
        stream: &str,
        filter: String,
        start: DeliverPolicy,
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<Option<u64>> {
        self.ensure_connected()?;
        let config = pull::Config {
            deliver_policy: start,
            filter_subject: filter,
            ack_policy: AckPolicy::None,
            inactive_threshold: Duration::from_secs(10),
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let reader = self.jetstream.create_consumer_on_stream(config, stream).await;
        let reader = reader.with_context(|| format!("cannot read the stream {stream}"))?;
        let mut assembly = Assembly::default();
        let (mut unread, mut last) = (reader.cached_info().num_pending, None);
        while unread > 0 {
            let mut batch = reader.fetch().max_messages(500).messages().await?;
            unread = 0;
            // A fetch whose server has gone would wait for ever.
            let stalled = || format!("NATS stopped sending the stream {stream}");
            while let Some(message) =
                timeout(REQUEST_TIMEOUT, batch.next()).await.with_context(stalled)?
            {
                let message = message.map_err(anyhow::Error::from_boxed)?;
                let info = message.info().map_err(anyhow::Error::from_boxed)?;
                (unread, last) = (info.pending, Some(info.stream_sequence));
                let delivery = Delivery::assemble(&mut assembly, message.message);
                delivery
                    .and_then(|it| it.decode())
                    .map_or(Ok(()), |envelope| visit(envelope.body))?;
            }
        }
        Ok(last)
    }
}

fn after(sequence: u64) -> DeliverPolicy {
    DeliverPolicy::ByStartSequence { start_sequence: sequence + 1 }
}
