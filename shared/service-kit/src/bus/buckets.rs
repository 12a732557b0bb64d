//! Typed values in key-value buckets. Reads go to the stream's leader, so they are never stale.

use anyhow::{Context, Result};
use async_nats::HeaderMap;
use async_nats::jetstream::message::PublishMessage;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use proto_schemas::wire;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::REQUEST_TIMEOUT;
use super::{Bucket, Bus, after};
use crate::telemetry::current_trace;

const WRITE_ID: &str = "Tidegate-Write";

/// A value, and the revision to name when swapping it.
pub struct Stored<T> {
    pub value: Option<T>,
    pub revision: u64,
}

/// How far a reader has got in a bucket. It is void once the bucket has been created anew.
#[derive(Clone, Copy, Default, Serialize, serde::Deserialize)]
pub struct Bookmark {
    created: i64,
    revision: u64,
}

impl Bus {
    /// Visits the values written since the bookmark, and returns the next one.
    pub async fn written_since<T: DeserializeOwned>(
        &self,
        bucket: Bucket,
        mark: Bookmark,
        visit: impl FnMut(T) -> Result<()>,
    ) -> Result<Bookmark> {
        self.visit_since(&bucket.stream(), bucket.subject(">"), mark, visit).await
    }

    /// Keeps a value that changes no more, for as long as the bucket would.
    pub async fn archive<T: Serialize>(&self, bucket: Bucket, value: &T) -> Result<()> {
        let message = PublishMessage::build();
        self.write_to(&bucket.archive_stream(), bucket.archive_subject(), value, message)
            .await
            .map(drop)
    }

    /// Visits the values archived since the bookmark, and returns the next one.
    pub async fn archived_since<T: DeserializeOwned>(
        &self,
        bucket: Bucket,
        mark: Bookmark,
        visit: impl FnMut(T) -> Result<()>,
    ) -> Result<Bookmark> {
        self.visit_since(&bucket.archive_stream(), bucket.archive_subject(), mark, visit).await
    }

    async fn visit_since<T: DeserializeOwned>(
        &self,
        name: &str,
        filter: String,
        mark: Bookmark,
        visit: impl FnMut(T) -> Result<()>,
    ) -> Result<Bookmark> {
        self.ensure_connected()?;
        let stream = self.jetstream.get_stream(name).await?;
        let (created, last) = (
            stream.cached_info().created.unix_timestamp(),
            stream.cached_info().state.last_sequence,
        );
        let read = if created == mark.created && mark.revision <= last { mark.revision } else { 0 };
        if read == last {
            return Ok(Bookmark { created, revision: read });
        }
        let last = self.visit_stream(name, filter, after(read), visit).await?;
        Ok(Bookmark { created, revision: last.unwrap_or(read) })
    }

    pub async fn get<T: DeserializeOwned>(&self, bucket: Bucket, key: &str) -> Result<Stored<T>> {
        let Some(message) = self.last_on(&bucket.stream(), &bucket.subject(key)).await? else {
            return Ok(Stored { value: None, revision: 0 });
        };
        // An empty value marks a deleted key.
        let value = (!message.payload.is_empty()).then(|| wire::decode(&message.payload));
        let value =
            value.transpose().with_context(|| format!("cannot read {}", message.subject))?;
        Ok(Stored { value: value.map(|envelope| envelope.body), revision: message.sequence })
    }

    pub async fn values<T: DeserializeOwned>(&self, bucket: Bucket) -> Result<Vec<T>> {
        self.read_stream(&bucket.stream(), bucket.subject(">"), after(0)).await
    }

    pub async fn put<T: Serialize>(&self, bucket: Bucket, key: &str, value: &T) -> Result<()> {
        self.write(bucket, key, value, PublishMessage::build()).await.map(drop)
    }

    /// Writes only on top of `revision`. Returns the new one, or `None` if another writer was first.
    pub async fn swap<T: Serialize>(
        &self,
        bucket: Bucket,
        key: &str,
        value: &T,
        revision: u64,
    ) -> Result<Option<u64>> {
        let id = self.client.new_inbox();
        let message = PublishMessage::build()
            .expected_last_subject_sequence(revision)
            .header(WRITE_ID, id.as_str());
        let error = match self.write(bucket, key, value, message).await {
            Ok(revision) => return Ok(Some(revision)),
            Err(error) => error,
        };
        // A write can succeed and lose its acknowledgement, so see whose value is there.
        let is_ours =
            |headers: &HeaderMap| headers.get(WRITE_ID).is_some_and(|it| it.as_str() == id);
        match self.last_on(&bucket.stream(), &bucket.subject(key)).await? {
            Some(last) if is_ours(&last.headers) => Ok(Some(last.sequence)),
            Some(last) if last.sequence != revision => Ok(None),
            _ => Err(error),
        }
    }

    async fn write<T: Serialize>(
        &self,
        bucket: Bucket,
        key: &str,
        value: &T,
        message: PublishMessage,
    ) -> Result<u64> {
        self.write_to(&bucket.stream(), bucket.subject(key), value, message).await
    }

    async fn write_to<T: Serialize>(
        &self,
        stream: &str,
        subject: String,
        value: &T,
        message: PublishMessage,
    ) -> Result<u64> {
        self.ensure_connected()?;
        let message = message.payload(wire::encode(value, current_trace())?.into());
        let stored = self.store(stream, subject.clone(), message).await;
        stored.with_context(|| format!("cannot write {subject}"))
    }

    /// Removes a key, unless it has been written since `revision`.
    pub async fn delete(&self, bucket: Bucket, key: &str, revision: u64) -> Result<()> {
        self.ensure_connected()?;
        let stream = self.jetstream.get_stream_no_info(bucket.stream()).await?;
        stream.purge().filter(bucket.subject(key)).sequence(revision + 1).await?;
        Ok(())
    }

    /// Removes a key without leaving a marker, and tells those who follow [`Bus::changed_keys`].
    pub(crate) async fn remove(&self, bucket: Bucket, key: &str) -> Result<()> {
        self.purge(&bucket.stream(), bucket.subject(key)).await?;
        self.client.publish(removal_subject(bucket, key), bytes::Bytes::new()).await?;
        // A flush waits for as long as the server is away.
        Ok(tokio::time::timeout(REQUEST_TIMEOUT, self.client.flush()).await??)
    }

    pub async fn keys(&self, bucket: Bucket, pattern: &str) -> Result<Vec<String>> {
        self.ensure_connected()?;
        let stream = self.jetstream.get_stream_no_info(bucket.stream()).await?;
        let subjects = stream.info_with_subjects(bucket.subject(pattern)).await?;
        let prefix = bucket.subject("").len();
        Ok(subjects.map_ok(|(subject, _)| subject[prefix..].to_owned()).try_collect().await?)
    }

    /// Each key as it is written (`true`) or removed (`false`). Expiry is not reported.
    pub(crate) async fn changed_keys(
        &self,
        bucket: Bucket,
        pattern: &str,
    ) -> Result<BoxStream<'static, (String, bool)>> {
        let follow = async |subject: String, present: bool| {
            let prefix = subject.len() - pattern.len();
            let messages = self.client.subscribe(subject).await?;
            anyhow::Ok(messages.map(move |it| (it.subject[prefix..].to_owned(), present)).boxed())
        };
        let written = follow(bucket.subject(pattern), true).await?;
        let removed = follow(removal_subject(bucket, pattern), false).await?;
        Ok(futures::stream::select(written, removed).boxed())
    }
}

fn removal_subject(bucket: Bucket, key: &str) -> String {
    format!("tidegate.removed.{}.{key}", bucket.stream())
}
