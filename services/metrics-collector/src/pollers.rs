//! One task for each cluster that this replica owns. A reload, or a replica that comes or goes,
//! disturbs only the clusters that it changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::{Cluster, Registry, UNNAMED, Watcher, cadence};
use proto_schemas::{ClusterSnapshot, cluster_key};
use service_kit::Replica;
use tokio::task::{AbortHandle, JoinError, JoinSet};

pub struct Pollers {
    replica: Replica,
    /// By the cluster's name.
    running: BTreeMap<String, (Arc<dyn Cluster>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Pollers {
    pub fn new(replica: &Replica) -> Self {
        Self { replica: replica.clone(), running: BTreeMap::new(), tasks: JoinSet::new() }
    }

    pub async fn follow(&mut self, registry: &Registry) {
        let clusters = registry.clusters();
        // Every replica listens for clusters that announce themselves, and reports on those that it owns.
        let is_ours =
            |name: &str| name == UNNAMED || self.replica.membership.is_assigned(&cluster_key(name));
        let mut wanted = BTreeMap::from_iter(clusters.iter().filter(|(name, _)| is_ours(name)));
        let outdated = self.running.extract_if(.., |name, (cluster, _)| {
            !wanted.get(name.as_str()).is_some_and(|it| Arc::ptr_eq(it, cluster))
        });
        for (name, (_, task)) in Vec::from_iter(outdated) {
            task.abort();
            if clusters.find(&name, None).is_none() {
                // If this fails, its last snapshot expires.
                let _ = self.replica.bus.forget::<ClusterSnapshot>(&cluster_key(&name)).await;
            }
        }
        wanted.retain(|name, _| !self.running.contains_key(*name));
        let gap = cadence::gap_between_clusters(wanted.len()).duration();
        for (turn, (name, cluster)) in (0..).zip(wanted) {
            let (replica, clusters, watched) =
                (self.replica.clone(), registry.subscribe(), cluster.clone());
            let watcher = Watcher { replica, clusters, delay: gap * turn };
            let task = self.tasks.spawn(async move { watched.watch(watcher).await });
            self.running.insert(name.into(), (cluster.clone(), task));
        }
    }

    /// A task ends only by a panic, unless it is stopped.
    pub async fn panicked(&mut self) -> JoinError {
        loop {
            match self.tasks.join_next().await {
                Some(Err(error)) if error.is_panic() => return error,
                Some(_) => {}
                None => std::future::pending().await,
            }
        }
    }
}
