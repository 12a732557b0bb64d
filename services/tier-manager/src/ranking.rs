//! How much each replica deserves the SSD, by the default forecast or by a baseline.

use std::collections::HashMap;

use config::RankingKind;
use proto_schemas::{Bytes, BytesPerSec, Seconds, Time};
use serde::{Deserialize, Serialize};

use crate::baselines::Counters;
use crate::forecast::Forecast;
use crate::place::{Merit, Pricing};

#[derive(Default, Serialize, Deserialize)]
pub struct Ranking {
    forecast: Forecast,
    /// Empty unless a baseline is in use.
    counters: Counters,
}

pub struct Window {
    pub end: Time,
    pub length: Seconds,
    /// What the SSDs can hold.
    pub ssd: Bytes,
}

/// One replica over one window.
#[derive(Clone, Copy)]
pub struct Usage {
    /// The same in every window.
    pub id: u64,
    pub size: Bytes,
    /// In bytes.
    pub traffic: Option<f64>,
    pub accesses: f64,
    pub last_access: Time,
}

/// In the order of the usages.
pub struct Ranks {
    /// Absent until a window has been seen.
    pub heat: Option<Vec<BytesPerSec>>,
    pub merits: Vec<Merit>,
    pub pricing: Pricing,
}

impl Ranking {
    /// A window of no length teaches nothing, and ranks by what is already known.
    pub fn rank(&mut self, kind: RankingKind, window: &Window, usages: &[Usage]) -> Ranks {
        self.forecast.observe(window, usages);
        let outlook = self.forecast.outlook();
        let (merits, pricing) = if kind == RankingKind::Default {
            let worth = |at: usize| outlook.as_ref().map_or(0.0, |it| it.heat[at].0 * it.horizon.0);
            ((0..usages.len()).map(worth).collect(), Pricing::Traffic)
        } else {
            self.counters.observe(window, usages);
            (self.counters.merits(kind), Pricing::Rank)
        };
        Ranks { heat: outlook.map(|it| it.heat), merits, pricing }
    }
}

/// Puts what is known of each replica in the order of `ids`, and forgets those that have gone.
pub(crate) fn realign<T: Default>(
    known: &mut Vec<(u64, T)>,
    ids: impl Iterator<Item = u64> + Clone,
) {
    if !known.iter().map(|entry| entry.0).eq(ids.clone()) {
        let mut by_id: HashMap<_, _> = known.drain(..).collect();
        known.extend(ids.map(|id| (id, by_id.remove(&id).unwrap_or_default())));
    }
}
