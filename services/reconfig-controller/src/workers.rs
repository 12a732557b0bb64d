//! One task for each target, so that a slow engine holds up only its own jobs.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use proto_schemas::wire::key_or_all;
use proto_schemas::{
    Command, Diagnosis, PlaceAdvice, PlaceVerdict, Record, SkewVerdict, Stay, Target, TierVerdict,
    Verdict,
};
use service_kit::Replica;
use service_kit::bus::{Bookmark, Bucket, Delivery};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::worker::{Input, Traced, work};

const INBOX: usize = 32;

pub struct Workers {
    replica: Replica,
    inboxes: HashMap<Option<Target>, mpsc::Sender<Traced>>,
    tasks: JoinSet<()>,
    /// The targets of any replica whose records have work to do, as of `swept_to`.
    unfinished: HashSet<Option<Target>>,
    swept_to: Bookmark,
}

impl Workers {
    pub fn new(replica: &Replica) -> Self {
        Self {
            replica: replica.clone(),
            inboxes: HashMap::new(),
            tasks: JoinSet::new(),
            unfinished: HashSet::new(),
            swept_to: Bookmark::default(),
        }
    }

    pub fn deliver(&mut self, news: Delivery) {
        if !self.replica.membership.owns(news.key()) {
            return;
        }
        if let Some(it) = news.open::<Diagnosis>() {
            self.send(Some(it.body.target.clone()), Input::Diagnosis(Box::new(it.body)), it.trace);
        } else if let Some(it) = news.open::<Verdict>() {
            self.send(Some(it.body.target.clone()), Input::Verdict(it.body), it.trace);
        } else if let Some(it) = news.open::<SkewVerdict>() {
            self.send(Some(it.body.target.clone()), Input::Skew(it.body), it.trace);
        } else if let Some(it) = news.open::<TierVerdict>() {
            self.send(Some(it.body.target.clone()), Input::Tiers(Box::new(it.body)), it.trace);
        } else if let Some(it) = news.open::<PlaceVerdict>() {
            // Most clusters have no pool, and need no worker for their nodes.
            let target = Some(it.body.target.clone());
            if it.body.advice != PlaceAdvice::Hold(Stay::NoPool)
                || self.inboxes.contains_key(&target)
            {
                self.send(target, Input::Place(it.body), it.trace);
            }
        } else if let Some(it) = news.open::<Command>() {
            self.send(it.body.target.clone(), Input::Command(it.body, news), it.trace);
        }
    }

    /// An input that finds the inbox full is dropped. News is repeated, and an order times out.
    fn send(&mut self, target: Option<Target>, input: Input, trace: Option<String>) {
        if self.inboxes.get(&target).is_none_or(mpsc::Sender::is_closed) {
            let (sender, inbox) = mpsc::channel(INBOX);
            self.tasks.spawn(work(self.replica.clone(), target.clone(), inbox));
            self.inboxes.insert(target.clone(), sender);
        }
        let _ = self.inboxes[&target].try_send(Box::new((input, trace)));
    }

    /// Picks up unfinished business, even for a job that no longer sends news.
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
