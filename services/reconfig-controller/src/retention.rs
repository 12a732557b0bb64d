//! Deleting the record and the journal of a target that has been gone for the retention period.

use std::collections::HashMap;
use std::convert::Infallible;

use anyhow::Result;
use engine::Clusters;
use proto_schemas::{
    ClusterSnapshot, JournalEntry, Record, Reservations, Seconds, Target, Time, cluster_key,
    is_stale,
};
use service_kit::Replica;
use service_kit::bus::Bucket;
use tokio::sync::watch;

const SWEEPS_PER_RETENTION: f64 = 10.0;
const LONGEST_BETWEEN_SWEEPS: Seconds = Seconds(3600.0);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    /// Notes since when the target has been gone, or that it is back.
    Mark(Option<Time>),
    Delete,
}

pub async fn run(replica: Replica, registered: watch::Receiver<Clusters>) -> Infallible {
    loop {
        let pause = replica.config().retention / SWEEPS_PER_RETENTION;
        tokio::time::sleep(pause.min(LONGEST_BETWEEN_SWEEPS).duration()).await;
        if let Err(error) = sweep(&replica, &registered).await {
            tracing::warn!("cannot look for records to delete: {error:#}");
        }
    }
}

async fn sweep(replica: &Replica, registered: &watch::Receiver<Clusters>) -> Result<()> {
    let (bus, config) = (&replica.bus, replica.config());
    let snapshots = bus.kept::<ClusterSnapshot>("*").await?.into_iter();
    let clusters: HashMap<_, _> = snapshots.map(|it| (it.cluster.clone(), it)).collect();
    let keys = bus.keys(Bucket::Records, "*").await?;
    for key in keys.iter().filter(|key| replica.membership.owns(key)) {
        let stored = bus.get::<Record>(Bucket::Records, key).await?;
        let Some(mut record) = stored.value else { continue };
        let Some(target) = record.target.clone() else { continue };
        let is_watched = registered.borrow().find(&target.cluster, None).is_some();
        let listed = is_listed(is_watched, clusters.get(&target.cluster), &target, Time::now());
        match listed.and_then(|listed| step(&record, listed, config.retention, Time::now())) {
            Some(Step::Mark(since)) => {
                record.gone_since = since;
                bus.swap(Bucket::Records, key, &record, stored.revision).await?;
            }
            Some(Step::Delete) => {
                bus.forget::<JournalEntry>(key).await?;
                bus.delete(Bucket::Records, key, stored.revision).await?;
                delete_lapsed_reservations(replica, &target.cluster).await?;
                tracing::info!(job = %target, "its record and journal are deleted, as it is long gone");
            }
            None => {}
        }
    }
    Ok(())
}

async fn delete_lapsed_reservations(replica: &Replica, cluster: &str) -> Result<()> {
    let key = cluster_key(cluster);
    let stored = replica.bus.get::<Reservations>(Bucket::Reservations, &key).await?;
    if stored.value.is_some_and(|all| all.held.values().all(|it| it.until < Time::now())) {
        replica.bus.delete(Bucket::Reservations, &key, stored.revision).await?;
    }
    Ok(())
}

/// `None` while its cluster is watched and cannot be read.
fn is_listed(
    is_watched: bool,
    cluster: Option<&ClusterSnapshot>,
    target: &Target,
    now: Time,
) -> Option<bool> {
    match cluster.filter(|it| it.error.is_none() && !is_stale(it.at, it.period, now)) {
        Some(cluster) => Some(
            target.is_nodes()
                || cluster.jobs.iter().any(|it| it.name == target.name && it.ended.is_none())
                || cluster.brokers.iter().flatten().any(|id| Some(*id) == target.broker_id()),
        ),
        None => (!is_watched).then_some(false),
    }
}

fn step(record: &Record, is_listed: bool, retention: Seconds, now: Time) -> Option<Step> {
    // These must still hold Tidegate back if the job returns.
    let protects = record.pause_at(now).is_some() || !record.harmed_by_rescale.is_empty();
    match (is_listed, record.gone_since) {
        (true, Some(_)) => Some(Step::Mark(None)),
        (false, None) => Some(Step::Mark(Some(now))),
        (false, Some(since)) if now - since > retention && !protects => Some(Step::Delete),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proto_schemas::Pause;

    use super::*;

    #[test]
    fn only_a_target_that_has_been_seen_gone_for_the_whole_period_is_deleted() {
        let (now, retention) = (Time::now(), Seconds(100.0));
        let gone_for = |span| Record { gone_since: Some(now - Seconds(span)), ..Record::default() };
        let cases = [
            (Record::default(), false, Some(Step::Mark(Some(now)))),
            (gone_for(99.0), false, None),
            (gone_for(101.0), false, Some(Step::Delete)),
            (gone_for(101.0), true, Some(Step::Mark(None))),
            (Record { pause: Some(Pause { until: None }), ..gone_for(101.0) }, false, None),
        ];
        for (record, is_listed, expected) in cases {
            assert_eq!(step(&record, is_listed, retention, now), expected, "{record:?}");
        }
    }

    #[test]
    fn a_job_is_not_gone_while_its_cluster_cannot_be_read() {
        let job = Target::new("prod", "orders");
        assert_eq!(is_listed(true, None, &job, Time::now()), None);
        assert_eq!(is_listed(false, None, &job, Time::now()), Some(false));
    }
}
