//! Proposals for a Spark Streaming application, whose receivers come and go without a restart.

use config::{AllocatorKind, Policy};
use dataflow::pressure::{drain_time, is_behind, is_throttled};
use proto_schemas::{
    Advice, Cause, Diagnosis, Evidence, Forecast, Gap, Limit, Load, Motive, NoChange, Prediction,
    Proposal, Ratio, Rationale, Rescale, Seconds, Time,
};
use serde::{Deserialize, Serialize};

const SHORTEST_CALM: Seconds = Seconds(10.0);
/// Above this share of their time, batches have no room for more records.
const PROCESSING_FULL: f64 = 0.9;

#[derive(Default, Serialize, Deserialize)]
pub struct Receivers {
    /// Since when fewer have been enough at the present count, that count, and the most needed since.
    spare: Option<(Time, u32, u32)>,
    /// The most that one receiver has been seen to read.
    proven_rate: f64,
    /// The counts that the proposal that is out goes from and to.
    standing: Option<(u32, u32)>,
}

impl Receivers {
    pub fn advise(
        &mut self,
        policy: &Policy,
        news: &Diagnosis,
        forecast: Option<&Forecast>,
    ) -> Advice {
        let measured = news.load.as_ref().filter(|load| load.operators.len() == 2).zip(forecast);
        let Some((load, forecast)) = measured else {
            let gap = if let Cause::NotEnoughData { gap } = &news.cause {
                gap.clone()
            } else {
                Gap::Stale
            };
            return Advice::NoChange(NoChange::NoMetrics { gap });
        };
        match self.choose(policy, news, load, forecast.sources.first().and_then(|it| it.channels)) {
            Ok((count, motive)) => {
                self.standing = Some((news.job.operators[0].parallelism, count));
                Advice::Propose(Box::new(propose(news, load, count, motive)))
            }
            Err(hold) => {
                self.standing = None;
                Advice::NoChange(hold)
            }
        }
    }

    fn choose(
        &mut self,
        policy: &Policy,
        news: &Diagnosis,
        load: &Load,
        channels: Option<u32>,
    ) -> Result<(u32, Motive), NoChange> {
        let (job, own) = (&news.job, &load.operators[0]);
        let (now, bounds) = (job.operators[0].parallelism, policy.bounds(&job.operators[0]));
        self.proven_rate = self.proven_rate.max(own.input.0 / f64::from(now.max(1)));
        let baseline = policy.allocator == AllocatorKind::Markov;
        let needed = match channels {
            Some(count) if baseline => count,
            _ if is_throttled(job, load, 0) => now * 2,
            // With no backlog to show a shortage, only what receivers have already done counts.
            _ if own.backlog.is_none() => {
                let work = own.demand.0 / self.proven_rate.max(1e-9) / policy.target_utilisation;
                (work.ceil() as u32).min(now)
            }
            count => count.unwrap_or(now),
        };
        // Someone may be about to approve the proposal that is out, so noise must not lower it.
        let needed = if needed > now && self.standing == Some((now, needed + 1)) {
            needed + 1
        } else {
            needed
        };
        let wanted = needed
            .min(now.saturating_add(job.cluster_offers))
            .clamp(*bounds.start(), *bounds.end());
        let spare = self.spare.take().filter(|(_, count, _)| *count == now);
        let batches = &load.operators[1];
        let processing_is_full = load.queued > 0
            && (batches.saturated || batches.busy.is_some_and(|busy| busy.0 > PROCESSING_FULL));
        let behind = is_behind(load, policy.lag_objective);
        match wanted {
            _ if !bounds.contains(&now) => Ok((wanted, Motive::Bounds)),
            _ if processing_is_full && (wanted > now || behind) => {
                Err(NoChange::Limited { limit: Limit::Processing })
            }
            _ if baseline && wanted != now => Ok((wanted, Motive::Channels)),
            _ if wanted > now && own.saturated => Ok((wanted, Motive::Objective)),
            _ if wanted > now => Ok((wanted, Motive::Headroom)),
            _ if needed > now && now < *bounds.end() => Err(NoChange::Limited {
                limit: Limit::Slots { wanted: needed + 1, offered: job.slots() },
            }),
            _ if needed > now => Err(NoChange::Limited {
                limit: Limit::Bound { operator: job.operators[0].name.clone(), most: now },
            }),
            _ if wanted == now => Err(NoChange::RightSize),
            _ if behind => Err(NoChange::CatchingUp { drains_in: None }),
            _ => {
                let (since, most) = spare.map_or((news.at, wanted), |it| (it.0, it.2.max(wanted)));
                self.spare = Some((since, now, most));
                let calm = SHORTEST_CALM.max(policy.lag_objective / 2.0);
                let not_yet = NoChange::RestartCostsMoreThanItSaves {
                    slots_saved: now - most,
                    needs_calm_for: calm,
                };
                if news.at - since < calm { Err(not_yet) } else { Ok((most, Motive::Saving)) }
            }
        }
    }
}

fn propose(news: &Diagnosis, load: &Load, count: u32, motive: Motive) -> Proposal {
    let each =
        load.operators[0].service_time.filter(|it| it.is_within(0.5)).and_then(|it| it.rate());
    let capacity_of = |count: u32| each.map(|rate| rate * f64::from(count));
    let (arrival, backlog, capacity) = (load.arrival, load.backlog, capacity_of(count));
    let evidence = Evidence {
        cause: news.cause.clone(),
        arrival,
        capacity: capacity_of(news.job.operators[0].parallelism),
        backlog,
        lag: load.lag,
        expected: None,
        undivided_arrivals: Default::default(),
        yields: Default::default(),
    };
    let prediction = Prediction {
        capacity,
        utilisation: Ratio(capacity.and_then(|capacity| arrival.over(capacity)).unwrap_or(0.0)),
        restart: Seconds::ZERO,
        peak_lag: load.lag.unwrap_or_default(),
        drains_in: capacity
            .map_or(Some(Seconds::ZERO), |it| drain_time(backlog.unwrap_or(0) as f64, it, arrival)),
    };
    let rationale = Rationale { motive, evidence, prediction, limit: None };
    Proposal { rescale: Rescale::new(&news.job, &[count, 1]), rationale }
}
