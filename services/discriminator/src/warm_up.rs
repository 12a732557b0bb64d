//! Telling a JVM that is still warming up from a job that lacks capacity.

use config::Policy;
use proto_schemas::{Job, OperatorLoad, Seconds, ServiceTime};
use serde::{Deserialize, Serialize};

/// Long enough for the JIT and the caches of most jobs.
const LONGEST: Seconds = Seconds(90.0);
/// In objectives. A job with a short objective cannot wait longer to find out.
const MOST_OBJECTIVES: f64 = 1.5;
/// Nor can one whose lag has grown by this share of its objective since it started.
const MOST_LAG: f64 = 0.5;
/// A vertex that takes this multiple of its warm service time is clearly slower.
const SLOWER: f64 = 1.25;
/// The largest error of a service time that is compared.
const PRECISE: f64 = 0.2;

#[derive(Default, Serialize, Deserialize)]
pub struct WarmUp {
    /// By operator, as last measured while the job was warm.
    warm: Vec<Option<ServiceTime>>,
    /// In the first window since the job started, and in the latest.
    #[serde(skip)]
    lag: Option<(Seconds, Seconds)>,
}

impl WarmUp {
    pub fn restarted(&mut self) {
        self.lag = None;
    }

    pub fn note_lag(&mut self, lag: Option<Seconds>) {
        self.lag = lag.map(|latest| (self.lag.map_or(latest, |it| it.0), latest));
    }

    /// Whether the job is slower than it was, and has only just started. If so, each slower
    /// operator is given the service time that it had when it was warm.
    pub fn observe(&mut self, policy: &Policy, job: &Job, operators: &mut [OperatorLoad]) -> bool {
        self.warm.resize(operators.len(), None);
        let is_young = job.run.up_for <= LONGEST.min(policy.lag_objective * MOST_OBJECTIVES)
            && self
                .lag
                .is_none_or(|(first, latest)| latest - first < policy.lag_objective * MOST_LAG);
        let mut is_cold = false;
        for (warm, load) in self.warm.iter_mut().zip(operators) {
            let Some(now) = load.service_time.filter(|it| it.is_within(PRECISE)) else { continue };
            if is_young && warm.is_some_and(|warm| now.likely > warm.likely * SLOWER) {
                (load.service_time, is_cold) = (*warm, true);
            } else if !is_young {
                *warm = Some(now);
            }
        }
        is_cold
    }
}
