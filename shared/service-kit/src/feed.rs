//! The loop of a service that learns from one kind of message.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::Result;
use proto_schemas::wire::{Envelope, Message};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::Interval;

use crate::{Memory, Replica, Share};

/// The messages about this replica's targets, with what it has learned about each.
pub struct Feed<M, T> {
    pub memory: Memory<T>,
    replica: Replica,
    messages: Share,
    tidy: Interval,
    kind: PhantomData<M>,
}

impl<M: Message, T: Default + Serialize + DeserializeOwned> Feed<M, T> {
    pub async fn open(replica: &Replica) -> Result<Self> {
        Ok(Self {
            memory: Memory::open(replica)?,
            replica: replica.clone(),
            messages: Share::of::<M>(replica).await?,
            tidy: tokio::time::interval(Duration::from_secs(2)),
            kind: PhantomData,
        })
    }

    /// `None` at shutdown, once the memory is saved.
    pub async fn next(&mut self) -> Result<Option<Envelope<M>>> {
        loop {
            let delivery = tokio::select! {
                () = self.replica.shutdown.cancelled() => break,
                _ = self.tidy.tick() => { self.memory.tidy().await; continue }
                delivery = self.messages.next() => delivery?,
            };
            if let Some(message) = delivery.decode() {
                return Ok(Some(message));
            }
        }
        self.memory.close().await;
        Ok(None)
    }
}
