//! A subscription to one replica's shards, so that its cost falls as replicas are added.

use anyhow::Result;
use proto_schemas::wire::{Lane, Message, SHARDS};

use crate::bus::{Bus, Delivery, Subscription};
use crate::{Membership, Replica};

/// The filter for a shard, or for `*`.
type Filter = fn(&str) -> String;

/// It follows the members. A message or two may be lost when they change, and news is repeated.
pub struct Share {
    bus: Bus,
    membership: Membership,
    filter: Filter,
    /// Those that the shards were divided among.
    members: Vec<String>,
    /// Absent while this replica has no shard.
    messages: Option<Subscription>,
}

impl Share {
    pub async fn of<M: Message>(replica: &Replica) -> Result<Self> {
        Self::open(replica, |shard| M::LANE.subject(M::KIND, "*", shard, "*")).await
    }

    /// For a service that owns whole clusters.
    pub async fn by_cluster<M: Message>(replica: &Replica) -> Result<Self> {
        Self::open(replica, |shard| M::LANE.subject(M::KIND, shard, "*", "*")).await
    }

    /// Every kind of message in [`Lane::Latest`], which keeps the order between a target's kinds.
    pub async fn of_latest(replica: &Replica) -> Result<Self> {
        Self::open(replica, |shard| Lane::Latest.subject("*", "*", shard, "*")).await
    }

    async fn open(replica: &Replica, filter: Filter) -> Result<Self> {
        let (bus, membership) = (replica.bus.clone(), replica.membership.clone());
        let mut share = Self { bus, membership, filter, members: Vec::new(), messages: None };
        share.subscribe().await?;
        Ok(share)
    }

    async fn subscribe(&mut self) -> Result<()> {
        // Cleared first, so that a call that is dropped half way is made again.
        (self.members, self.messages) = (Vec::new(), None);
        let members = self.membership.members();
        let shards = self.membership.shards_among(&members);
        let filters = if shards.len() as u64 == SHARDS {
            vec![(self.filter)("*")]
        } else {
            shards.iter().map(|shard| (self.filter)(&shard.to_string())).collect()
        };
        if !filters.is_empty() {
            self.messages = Some(self.bus.subscribe_to(filters).await?);
        }
        self.members = members;
        Ok(())
    }

    /// Nothing comes while the replica's lease has lapsed.
    pub async fn next(&mut self) -> Result<Delivery> {
        loop {
            let delivery = tokio::select! {
                biased;
                () = self.membership.differs_from(&self.members) => None,
                Some(delivery) = async { Some(self.messages.as_mut()?.next().await) } => Some(delivery?),
            };
            match delivery {
                Some(delivery) if self.membership.is_live() => return Ok(delivery),
                Some(_) => {}
                None => self.subscribe().await?,
            }
        }
    }
}
