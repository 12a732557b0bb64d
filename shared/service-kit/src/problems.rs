//! What is wrong with this process now. Each of its replicas says so in its heartbeat.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use proto_schemas::Problem;
use wording::Wording;

/// A problem that is not raised again within this has passed.
const LASTS: Duration = Duration::from_secs(30);

type ByPart = BTreeMap<String, (Problem, Instant)>;

#[derive(Clone, Default)]
pub struct Problems(Arc<Mutex<ByPart>>);

impl Problems {
    /// Notes how a `part` of the process stands, and logs a problem that is new.
    pub fn set(&self, part: &str, problem: Option<Problem>) {
        let Some(problem) = problem else {
            self.lock().remove(part);
            return;
        };
        if !self.all().contains(&problem) {
            tracing::error!("{}", problem.text());
        }
        self.lock().insert(part.into(), (problem, Instant::now()));
    }

    pub fn all(&self) -> BTreeSet<Problem> {
        let parts = self.lock();
        let lasting = parts.values().filter(|(_, raised)| raised.elapsed() < LASTS);
        lasting.map(|(problem, _)| problem.clone()).collect()
    }

    fn lock(&self) -> MutexGuard<'_, ByPart> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
