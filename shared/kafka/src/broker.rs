//! Reading one broker: its release, throttle, directories and replicas.

use std::collections::HashMap;
use std::sync::Arc;

use config::Kafka;
use krafka::admin::{
    AdminClient, ConfigEntry, ConfigResource, DescribeClusterOptions, DescribeConfigsOptions,
    DescribeFeaturesOptions, LogDirDescription, TopicDescription,
};
use krafka::error::{ErrorCode, KrafkaError};
use proto_schemas::{
    Broker, BrokerBlocker, Bytes, FutureReplica, LogDir, LogReplica, Partition, Throttle,
};

use crate::Client;
use crate::client::{THROTTLE, describe, only};
use crate::release::{Release, UNSTABLE_VERSIONS};

/// Kafka's numbers for the operations on a cluster, and whether they are needed only to write.
const OPERATIONS: [(u8, &str, bool); 4] = [
    (8, "Describe", false),
    (10, "DescribeConfigs", false),
    (7, "Alter", true),
    (11, "AlterConfigs", true),
];

/// Where a setting comes from.
const OWN: i8 = 2;
const INHERITED: i8 = 3;

pub(crate) type Topics = HashMap<String, Result<TopicDescription, KrafkaError>>;

impl Client {
    /// The broker as it is now. Only the replicas of `topic` have their roles and health.
    pub async fn broker(&self, id: i32, topic: &str) -> anyhow::Result<Broker> {
        self.with_admin(|admin| async move {
            let (_, lacking) = members(&admin).await?;
            let mut broker = read(&admin, &self.settings, id, lacking).await?;
            let topics = admin.describe_topics([topic], Default::default()).await?;
            add_roles(&mut broker, id, &topics);
            Ok(broker)
        })
        .await
    }
}

/// The ids of the live brokers, and the permissions on the cluster that the user lacks.
pub(crate) async fn members(
    admin: &AdminClient,
) -> Result<(Vec<i32>, Vec<BrokerBlocker>), KrafkaError> {
    let options = DescribeClusterOptions::default().include_authorized_operations(true);
    let cluster = admin.describe_cluster(options).await?;
    let allowed = cluster.authorized_operations.unwrap_or(0);
    let lacking = OPERATIONS.iter().filter(|(bit, ..)| allowed & (1 << bit) == 0);
    let blocker = |&(_, operation, to_write): &(u8, &str, bool)| {
        let permission = format!("{operation} on the cluster");
        match to_write {
            true => BrokerBlocker::CannotWrite { permission },
            false => BrokerBlocker::CannotRead { permission },
        }
    };
    // A user who may not describe the cluster is told nothing of the other permissions.
    let known = if allowed & (1 << OPERATIONS[0].0) == 0 { 1 } else { OPERATIONS.len() };
    Ok((
        cluster.brokers.iter().map(|it| it.id).collect(),
        lacking.take(known).map(blocker).collect(),
    ))
}

pub(crate) async fn read(
    admin: &AdminClient,
    settings: &Kafka,
    id: i32,
    lacking: Vec<BrokerBlocker>,
) -> Result<Broker, KrafkaError> {
    let mut broker = Broker { blockers: lacking, ..Broker::default() };
    let features = admin.describe_features(DescribeFeaturesOptions::default().node_id(id)).await?;
    let level = features.supported.iter().find(|it| it.name == "metadata.version");
    let level = level.map_or(0, |feature| feature.max_version);
    if !broker.blockers.iter().all(BrokerBlocker::allows_advice) {
        broker.release = Some(Release::of(level, false).name.into());
        return Ok(broker);
    }
    let configs = configs(admin, id).await?;
    let release = Release::of(level, offers_unstable_versions(&configs));
    broker.release = Some(release.name.into());
    broker.blockers.extend((!release.moves_safely).then_some(BrokerBlocker::OldRelease));
    broker.throttle = throttle(&configs);
    let dirs = only(admin.describe_log_dirs([id], Default::default()).await?)?;
    let mut dirs = Vec::from_iter(dirs);
    dirs.sort_by(|a, b| a.0.cmp(&b.0));
    for (path, dir) in dirs {
        match dir {
            Ok(dir) => add_dir(&mut broker, settings, id, path, dir),
            Err(_) => broker.blockers.push(BrokerBlocker::Offline { path }),
        }
    }
    broker.replicas.sort_by(|a, b| a.partition.cmp(&b.partition));
    Ok(broker)
}

async fn configs(admin: &AdminClient, id: i32) -> Result<Vec<ConfigEntry>, KrafkaError> {
    let options = DescribeConfigsOptions::default()
        .include_synonyms(true)
        .config_names(vec![THROTTLE.into(), UNSTABLE_VERSIONS.into()]);
    only(admin.describe_configs([ConfigResource::broker(id)], options).await?)
}

/// Kafka lists this internal setting only where it is set.
fn offers_unstable_versions(configs: &[ConfigEntry]) -> bool {
    let is_off = |value: &str| value.trim().eq_ignore_ascii_case("false");
    configs
        .iter()
        .any(|it| it.name == UNSTABLE_VERSIONS && !it.value.as_deref().is_some_and(is_off))
}

fn throttle(configs: &[ConfigEntry]) -> Throttle {
    let from = |source: i8| {
        let mut values =
            configs.iter().filter(|it| it.name == THROTTLE).flat_map(|it| &it.synonyms);
        values.find(|it| it.source == source)?.value.as_ref()?.trim().parse().ok()
    };
    Throttle { own: from(OWN), inherited: from(INHERITED) }
}

fn add_dir(broker: &mut Broker, settings: &Kafka, id: i32, path: String, found: LogDirDescription) {
    let bytes = |count: i64| Bytes(count.try_into().unwrap_or(0));
    let (dir, label) = (broker.dirs.len(), settings.label(id, &path));
    let mut stored = Bytes(0);
    for (name, log) in found.replicas {
        let partition = Partition { topic: Arc::from(&*name.topic), number: name.partition };
        let size = bytes(log.size);
        stored.0 += size.0;
        if log.is_future {
            broker.copies.push(FutureReplica { partition, dir, size });
        } else {
            let (leader, preferred, replicated, traffic) = (false, false, false, None);
            broker.replicas.push(LogReplica {
                partition,
                dir,
                size,
                leader,
                preferred,
                replicated,
                traffic,
            });
        }
    }
    if label.is_none() {
        broker.blockers.push(BrokerBlocker::Unlabelled { path: path.clone() });
    }
    // A broker too old to tell its volume's size is taken at the user's cap.
    let (cap, volume) = (label.and_then(|it| it.cap), found.total_bytes.map(bytes));
    let capacity = cap.into_iter().chain(volume).min().unwrap_or_default();
    broker.dirs.push(LogDir {
        path,
        tier: label.map(|it| it.tier),
        capacity,
        stored,
        usable: found.usable_bytes.map_or(capacity, bytes),
        closed: found.is_cordoned,
    });
}

/// A replica whose partition is not described counts as under-replicated.
pub(crate) fn add_roles(broker: &mut Broker, id: i32, topics: &Topics) {
    let mut denied = None;
    for replica in &mut broker.replicas {
        let partitions = match topics.get(&*replica.partition.topic) {
            Some(Ok(topic)) => &topic.partitions,
            Some(Err(error)) if is_denied(error) => {
                denied.get_or_insert(replica.partition.topic.clone());
                continue;
            }
            _ => continue,
        };
        let Ok(at) = partitions.binary_search_by_key(&replica.partition.number, |it| it.partition)
        else {
            continue;
        };
        let partition = &partitions[at];
        replica.leader = partition.leader == Some(id);
        replica.preferred = partition.replicas.first() == Some(&id);
        replica.replicated = partition.leader.is_some()
            && partition.replicas.contains(&id)
            && partition.replicas.iter().all(|it| partition.isr.contains(it));
    }
    let permission = denied.map(|topic| format!("Describe on the topic {topic:?}"));
    broker.blockers.extend(permission.map(|permission| BrokerBlocker::CannotRead { permission }));
}

pub(crate) fn is_denied(error: &KrafkaError) -> bool {
    use ErrorCode::{GroupAuthorizationFailed, TopicAuthorizationFailed};
    matches!(
        error,
        KrafkaError::Broker { code: TopicAuthorizationFailed | GroupAuthorizationFailed, .. }
    )
}

pub(crate) fn unreadable(error: &KrafkaError) -> Broker {
    Broker {
        blockers: vec![BrokerBlocker::Unreadable { error: describe(error) }],
        ..Broker::default()
    }
}
