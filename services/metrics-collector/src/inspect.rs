//! One look at a cluster, without a bus.

use flink::JobWatch;
use futures::StreamExt;
use proto_schemas::{ClusterSnapshot, Gap, Job, Listing, Metrics, Seconds, Target, Time};
use service_kit::config::Cluster;

/// The cluster, and each job that has not ended with the reason that it has no rates.
pub async fn inspect(
    name: &str,
    cluster: &Cluster,
) -> (ClusterSnapshot, Vec<(Target, Job, Option<Gap>)>) {
    let mut snapshot = unread(name);
    let look = async {
        let client = flink::Client::new(cluster)?;
        let settings = client.settings().await?;
        snapshot.settings = Some(settings.reported.clone());
        snapshot.slots = Some(client.slots().await?);
        snapshot.jobs = client.jobs().await?;
        let observe = async |listing: &Listing| {
            let mut watch = JobWatch::new(client.clone(), listing.run_id.clone());
            let (job, metrics) = watch.observe(listing, &settings).await;
            let gap = if let Metrics::Missing(gap) = metrics { Some(gap) } else { None };
            (Target::new(name, &listing.name), job, gap)
        };
        let live = snapshot.jobs.iter().filter(|listing| listing.ended.is_none());
        anyhow::Ok(futures::stream::iter(live).map(observe).buffered(8).collect().await)
    };
    match look.await {
        Ok(jobs) => (snapshot, jobs),
        Err(error) => {
            (ClusterSnapshot { error: Some(format!("{error:#}")), ..snapshot }, Vec::new())
        }
    }
}

pub fn unread(name: &str) -> ClusterSnapshot {
    ClusterSnapshot {
        cluster: name.to_owned(),
        at: Time::now(),
        period: Seconds(10.0),
        error: None,
        error_since: None,
        settings: None,
        slots: None,
        jobs: Vec::new(),
        brokers: None,
    }
}

/// Notes how a reading went, and logs that when it changes.
pub fn note_reading(snapshot: &mut ClusterSnapshot, error: Option<String>) {
    let cluster = &snapshot.cluster;
    match (&error, &snapshot.error) {
        (Some(error), known) if known.as_ref() != Some(error) => {
            tracing::error!("cluster {cluster}: {error}")
        }
        (None, Some(_)) => tracing::info!("cluster {cluster} can be read again"),
        _ => {}
    }
    (snapshot.error, snapshot.at) = (error, Time::now());
    snapshot.error_since = snapshot.error.as_ref().and(snapshot.error_since.or(Some(snapshot.at)));
}
