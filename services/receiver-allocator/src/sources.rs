//! What is known of a job's sources, and the forecast that follows from it.

use std::collections::BTreeMap;

use config::{AllocatorKind, Policy};
use dataflow::pressure::is_throttled;
use proto_schemas::{
    Cause, Diagnosis, EngineName, Forecast, Load, RecordsPerSec, SourceForecast, Time, Verdict,
};
use serde::{Deserialize, Serialize};

use crate::channels;
use crate::receivers::Receivers;
use crate::season::Seasons;
use crate::trend::Trend;

#[derive(Default, Serialize, Deserialize)]
pub struct Sources {
    seen_to: Time,
    /// By operator id, so that history outlives a change to the rest of the graph. Boxed, because
    /// the map makes room for eleven at once.
    known: BTreeMap<String, Box<Source>>,
    receivers: Receivers,
}

#[derive(Default, Serialize, Deserialize)]
struct Source {
    trend: Trend,
    seasons: Seasons,
    /// The rate, smoothed over a few windows.
    level: f64,
    /// The baseline's count, and the one that it was chosen against.
    stepped: Option<(u32, u32)>,
}

impl Sources {
    /// `None` for a diagnosis that is a repeat, or has no measurements.
    pub fn forecast(&mut self, policy: &Policy, diagnosis: &Diagnosis) -> Option<Forecast> {
        let job = &diagnosis.job;
        let load = diagnosis.load.as_ref().filter(|load| {
            diagnosis.at > self.seen_to && load.operators.len() == job.operators.len()
        })?;
        self.seen_to = diagnosis.at;
        self.known.retain(|id, _| job.operators.iter().any(|operator| operator.id == *id));
        let forecast = |index: usize| {
            let known = self.known.entry(job.operators[index].id.clone()).or_default();
            known.forecast(policy, diagnosis, load, index)
        };
        let sources =
            (0..job.operators.len()).filter(|it| job.is_source(*it)).map(forecast).collect();
        Some(Forecast { target: diagnosis.target.clone(), at: diagnosis.at, sources })
    }

    /// `None` except on Spark: elsewhere the scaler folds the channels into its own proposal.
    pub fn verdict(
        &mut self,
        policy: &Policy,
        diagnosis: &Diagnosis,
        forecast: Option<&Forecast>,
    ) -> Option<Verdict> {
        (diagnosis.job.engine == EngineName::SPARK).then(|| Verdict {
            target: diagnosis.target.clone(),
            at: diagnosis.at,
            advice: self.receivers.advise(policy, diagnosis, forecast),
            plans: Vec::new(),
        })
    }
}

impl Source {
    fn forecast(
        &mut self,
        policy: &Policy,
        news: &Diagnosis,
        load: &Load,
        index: usize,
    ) -> SourceForecast {
        let (source, own) = (&news.job.operators[index], &load.operators[index]);
        let mut forecast = SourceForecast {
            id: source.id.clone(),
            now: own.demand,
            channels: None,
            trend: None,
            season: None,
        };
        // Without a backlog metric, what a held-back source reads is not what arrives.
        let ends_step = !is_throttled(&news.job, load, index) && self.learn(news, load, own.demand);
        if policy.allocator == AllocatorKind::Markov {
            self.stepped.take_if(|(_, from)| *from != source.parallelism);
            if ends_step {
                let count = self.trend.chain.channels(
                    source.parallelism,
                    channels::spare(
                        policy,
                        load.lag,
                        own.busy.filter(|_| news.job.engine == EngineName::SPARK),
                    ),
                );
                self.stepped = Some((count, source.parallelism));
            }
            let count = self.stepped.map_or(source.parallelism, |(count, _)| count);
            forecast.channels = Some(count.min(source.partitions.unwrap_or(u32::MAX)).max(1));
            return forecast;
        }
        if policy.forecast {
            forecast.trend = self.trend.outlook(news.period);
            forecast.season = self.seasons.outlook(news.at, self.level);
        }
        let soon =
            [&forecast.trend, &forecast.season].map(|it| it.as_ref()?.likely.first().copied());
        let rate = soon.into_iter().flatten().fold(own.demand, RecordsPerSec::max);
        forecast.channels = match news.cause {
            // Sharing a reader with others would hide the partition, and make the reader look slow.
            Cause::StuckPartition { .. } => Some(source.parallelism),
            _ => channels::needed(policy, source, own, rate),
        };
        forecast
    }

    fn learn(&mut self, news: &Diagnosis, load: &Load, rate: RecordsPerSec) -> bool {
        self.level += (rate.0 - self.level) / 4.0;
        self.seasons.add(news.at, rate.0, load.window);
        self.trend.add(news.at, rate.0, news.period)
    }
}
