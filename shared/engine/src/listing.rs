//! The snapshot of a cluster as a whole, which its poller keeps up to date.

use proto_schemas::{ClusterSnapshot, Seconds, Time};

/// That of a cluster that has not been read yet.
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
