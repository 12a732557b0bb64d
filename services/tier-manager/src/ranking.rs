//! How much each replica deserves the SSD, by the default forecast or by a baseline.

use crate::usage::{Usage, Window};
use config::RankingKind;
use proto_schemas::BytesPerSec;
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
