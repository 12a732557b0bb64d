//! One reading of a whole cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use config::Kafka;
use futures::StreamExt;
use krafka::admin::{AdminClient, OffsetSpec, TopicPartition};
use krafka::error::KrafkaError;
use proto_schemas::{Broker, BrokerBlocker, Partition, Time};

use crate::broker::{self, Topics, add_roles, is_denied, members, unreadable};
use crate::offsets::Log;
use crate::{Client, Offsets};

const GROUPS_AT_ONCE: usize = 16;

pub struct Survey {
    /// By id. The replicas have no traffic until [`Offsets::add_traffic`].
    pub brokers: BTreeMap<i32, Broker>,
    pub offsets: Offsets,
}

impl Client {
    pub async fn survey(&self) -> anyhow::Result<Survey> {
        self.with_admin(|admin| async move { survey(&admin, &self.settings).await }).await
    }
}

async fn survey(admin: &AdminClient, settings: &Kafka) -> Result<Survey, KrafkaError> {
    let mut offsets = Offsets { at: Time::now(), ..Offsets::default() };
    let (live, lacking) = members(admin).await?;
    let read = |id: i32| {
        let reading = broker::read(admin, settings, id, lacking.clone());
        async move { (id, reading.await.unwrap_or_else(|error| unreadable(&error))) }
    };
    let mut brokers =
        BTreeMap::from_iter(futures::future::join_all(live.into_iter().map(read)).await);
    let replicas = brokers.values().flat_map(|broker| &broker.replicas);
    let names: BTreeSet<_> = replicas.map(|replica| replica.partition.topic.clone()).collect();
    let topics = admin.describe_topics(names, Default::default()).await?;
    brokers.iter_mut().for_each(|(id, broker)| add_roles(broker, *id, &topics));
    add_absent(&mut brokers, &topics);
    check_labels(&mut brokers, settings);

    offsets.logs = logs(admin, &brokers).await?;
    if !offsets.logs.is_empty()
        && let Some(group) = add_commits(admin, &mut offsets).await?
    {
        let permission = format!("Describe on the group {group:?}");
        for broker in brokers.values_mut() {
            broker.blockers.push(BrokerBlocker::CannotRead { permission: permission.clone() });
        }
    }
    Ok(Survey { brokers, offsets })
}

/// A broker that is down is known only by the replicas that it should hold.
fn add_absent(brokers: &mut BTreeMap<i32, Broker>, topics: &Topics) {
    let partitions = topics.values().flatten().flat_map(|topic| &topic.partitions);
    for id in partitions.flat_map(|partition| &partition.replicas) {
        brokers.entry(*id).or_insert_with(|| Broker {
            blockers: vec![BrokerBlocker::Unreadable { error: "it is down".into() }],
            ..Broker::default()
        });
    }
}

/// A label that matches nothing is likely a typing mistake, unless its broker is not showing.
fn check_labels(brokers: &mut BTreeMap<i32, Broker>, settings: &Kafka) {
    let hides_dirs = |broker: &Broker| {
        broker.dirs.is_empty()
            || broker.blockers.iter().any(|it| matches!(it, BrokerBlocker::Offline { .. }))
    };
    if brokers.values().any(hides_dirs) {
        return;
    }
    for label in settings.dirs.keys() {
        let has = |(id, it): (&i32, &Broker)| {
            it.dirs.iter().any(|dir| Kafka::names(label, *id, &dir.path))
        };
        if !brokers.iter().any(has) {
            for broker in brokers.values_mut() {
                let known = broker.dirs.iter().map(|dir| dir.path.clone()).collect();
                broker
                    .blockers
                    .push(BrokerBlocker::UnknownDirectory { label: label.clone(), known });
            }
        }
    }
}

async fn logs(
    admin: &AdminClient,
    brokers: &BTreeMap<i32, Broker>,
) -> Result<HashMap<Partition, Log>, KrafkaError> {
    let leaders = || brokers.values().flat_map(|it| &it.replicas).filter(|it| it.leader);
    let name = |it: &Partition| TopicPartition::new(&*it.topic, it.number);
    let list = |spec: OffsetSpec| {
        let specs: Vec<_> = leaders().map(|it| (name(&it.partition), spec)).collect();
        admin.list_offsets(specs, Default::default())
    };
    // With remote storage, a log's size counts only what is local.
    let old = brokers.values().any(|it| it.blockers.contains(&BrokerBlocker::OldRelease));
    let earliest = if old { OffsetSpec::Earliest } else { OffsetSpec::EarliestLocal };
    let (ends, starts) = futures::try_join!(list(OffsetSpec::Latest), list(earliest))?;
    let log = |leader: &proto_schemas::LogReplica| {
        let name = name(&leader.partition);
        let (start, end) = (starts.get(&name)?.as_ref().ok()?, ends.get(&name)?.as_ref().ok()?);
        Some((
            leader.partition.clone(),
            Log { start: start.offset, end: end.offset, size: leader.size },
        ))
    };
    Ok(leaders().filter_map(log).collect())
}

/// Returns a group that the user may not describe, if there is one.
async fn add_commits(
    admin: &AdminClient,
    offsets: &mut Offsets,
) -> Result<Option<String>, KrafkaError> {
    let listed = admin.list_consumer_groups(Default::default()).await?;
    let groups: BTreeSet<_> =
        listed.into_values().flatten().flatten().map(|it| it.group_id).collect();
    let fetch = |group: String| async move {
        (group.clone(), admin.list_consumer_group_offsets(group, Default::default()).await)
    };
    let mut answers = futures::stream::iter(groups).map(fetch).buffered(GROUPS_AT_ONCE);
    let mut denied = None;
    while let Some((group, answer)) = answers.next().await {
        match answer {
            Ok(commits) => {
                let commits = commits.into_iter().filter_map(|(name, commit)| {
                    let partition =
                        Partition { topic: Arc::from(&*name.topic), number: name.partition };
                    Some((partition, commit.ok()?.offset?))
                });
                offsets.commits.insert(group, commits.collect());
            }
            Err(error) if is_denied(&error) => denied = denied.or(Some(group)),
            // The group is left out of this window.
            Err(_) => {}
        }
    }
    Ok(denied)
}
