//! Keeps the past of this replica's jobs, and answers any replica's questions about it.

use std::time::Duration;

use anyhow::Result;
use config::{Config, Mode};
use planning::Incoming;
use proto_schemas::{Diagnosis, Saving, SavingsQuery, Time, TrackQuery, Verdict, is_timely};
use serde::{Deserialize, Serialize};
use service_kit::bus::Delivery;
use service_kit::{Memory, Replica, Share};

use crate::saving::Follower;
use crate::series::Series;

/// What is kept of one job.
#[derive(Default, Serialize, Deserialize)]
pub struct Track {
    /// Of the latest diagnosis.
    at: Time,
    series: Series,
    follower: Follower,
}

impl Track {
    pub fn add(&mut self, config: &Config, diagnosis: &Diagnosis) {
        if diagnosis.at > self.at {
            let advises = config.mode(&diagnosis.target) == Mode::Advise;
            let advised = advises.then(|| self.follower.follow(self.at, diagnosis)).flatten();
            self.series.add(self.at, diagnosis, advised);
            self.at = diagnosis.at;
        }
    }
}

pub async fn run(replica: &Replica) -> Result<()> {
    let (bus, mut memory) = (&replica.bus, Memory::<Track>::open(replica)?);
    let mut news = Share::of_latest(replica).await?;
    let (mut tracks, mut savings) =
        (bus.subscribe::<TrackQuery>().await?, bus.subscribe::<SavingsQuery>().await?);
    let mut tidy = tokio::time::interval(Duration::from_secs(2));
    loop {
        // Whoever asked reports an answer that does not come.
        let _ = tokio::select! {
            () = replica.shutdown.cancelled() => break,
            _ = tidy.tick() => { memory.tidy().await; continue }
            news = news.next() => { note(replica, &mut memory, &news?).await; continue }
            question = savings.next() => bus.reply(&question?, &all_savings(replica, &memory)).await,
            question = tracks.next() => {
                let question = question?;
                if !replica.membership.owns(question.key()) {
                    continue;
                }
                bus.reply(&question, &memory.recall(question.key()).await.series.samples()).await
            }
        };
    }
    memory.close().await;
    Ok(())
}

async fn note(replica: &Replica, memory: &mut Memory<Track>, news: &Delivery) {
    if let Some(verdict) = news.open::<Verdict>() {
        memory.recall(news.key()).await.follower.advised(&verdict.body);
    } else if let Some(diagnosis) = news.open::<Diagnosis>().map(|it| it.body)
        && is_timely(diagnosis.at, diagnosis.period, Time::now())
    {
        memory.recall(news.key()).await.add(&replica.config(), &diagnosis);
    }
}

fn all_savings<'a>(replica: &Replica, memory: &'a Memory<Track>) -> Vec<(&'a str, Saving)> {
    let own = memory.all().filter(|(key, _)| replica.membership.owns(key));
    own.filter_map(|(key, track)| Some((key, track.follower.saving?))).collect()
}
