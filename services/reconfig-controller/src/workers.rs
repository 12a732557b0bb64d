//! One task for each target, so that a slow engine holds up only its own jobs.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use engine::Clusters;
use planning::Incoming;
use proto_schemas::wire::key_or_all;
use proto_schemas::{Command, Record, Target};
use service_kit::Replica;
use service_kit::bus::{Bookmark, Bucket, Delivery};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::News;
use crate::worker::{Input, Traced, work};

const INBOX: usize = 32;

pub struct Workers {
    replica: Replica,
    clusters: watch::Receiver<Clusters>,
    /// By key.
    inboxes: HashMap<String, mpsc::Sender<Traced>>,
    tasks: JoinSet<()>,
    /// The targets of any replica whose records have work to do, as of `swept_to`.
    unfinished: HashSet<Option<Target>>,
    swept_to: Bookmark,
}

impl Workers {
    pub fn new(replica: &Replica, clusters: watch::Receiver<Clusters>) -> Self {
        Self {
            clusters,
            replica: replica.clone(),
            inboxes: HashMap::new(),
            tasks: JoinSet::new(),
            unfinished: HashSet::new(),
            swept_to: Bookmark::default(),
        }
    }

    pub fn deliver(&mut self, message: Delivery) {
        if !self.replica.membership.owns(message.key()) {
            return;
        }
        if let Some((news, trace)) = News::of(&message) {
            // The placer reports on every cluster's nodes, and most of those never need a worker.
            let is_wanted = news.may_propose() || !matches!(news, News::Place(_));
            if is_wanted || self.inboxes.contains_key(message.key()) {
                self.send(Some(news.target().clone()), Input::News(news), trace);
            }
        } else if let Some(it) = message.open::<Command>() {
            self.send(it.body.target.clone(), Input::Command(it.body, message), it.trace);
        }
    }

    /// An input that finds the inbox full is dropped. Services repeat their messages, and an order times out.
    fn send(&mut self, target: Option<Target>, input: Input, trace: Option<String>) {
        let key = key_or_all(target.as_ref());
        if self.inboxes.get(&key).is_none_or(mpsc::Sender::is_closed) {
            let (sender, inbox) = mpsc::channel(INBOX);
            self.tasks.spawn(work(self.replica.clone(), self.clusters.clone(), target, inbox));
            self.inboxes.insert(key.clone(), sender);
        }
        let _ = self.inboxes[&key].try_send(Box::new((input, trace)));
    }

    /// Resumes open changes, even of a job that no longer has diagnoses.
    pub async fn sweep(&mut self) {
        self.inboxes.retain(|_, inbox| !inbox.is_closed());
        while self.tasks.try_join_next().is_some() {}
        let note = |record: Record| {
            if record.gone_since.is_none() && record.open.is_some() || !record.outbox.is_empty() {
                self.unfinished.insert(record.target);
            } else {
                self.unfinished.remove(&record.target);
            }
            Ok(())
        };
        let swept = self.replica.bus.written_since(Bucket::Records, self.swept_to, note).await;
        self.swept_to = swept.unwrap_or(self.swept_to);
        for target in self.unfinished.clone() {
            if self.replica.membership.owns(&key_or_all(target.as_ref())) {
                self.send(target, Input::Tick, None);
            }
        }
    }

    /// Lets each worker end the step that it is in. Changes in flight are resumed from their records.
    pub async fn finish(mut self) -> Result<()> {
        self.inboxes.clear();
        let _ = tokio::time::timeout(Duration::from_secs(3), self.tasks.join_all()).await;
        Ok(())
    }
}
