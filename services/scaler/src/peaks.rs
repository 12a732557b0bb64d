//! The highest value since any moment, in bounded space.

use proto_schemas::Time;
use serde::{Deserialize, Serialize};

const MOST_STEPS: usize = 32;

/// A staircase that falls towards the present: each value, and when it was last reached.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Peaks(Vec<(i64, f64)>);

impl Peaks {
    pub fn add(&mut self, at: Time, value: f64) {
        self.0.retain(|(_, peak)| *peak > value);
        self.0.push((at.millis(), value));
        if self.0.len() > MOST_STEPS {
            // The shallowest step is raised to the one before, which errs on the safe side.
            let depth = |at: &usize| self.0[*at - 1].1 - self.0[*at].1;
            if let Some(at) = (1..self.0.len()).min_by(|a, b| depth(a).total_cmp(&depth(b))) {
                self.0[at - 1].0 = self.0.remove(at).0;
            }
        }
    }

    pub fn since(&self, moment: Time) -> f64 {
        self.0.iter().find(|(at, _)| *at >= moment.millis()).map_or(0.0, |(_, peak)| *peak)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_decline_stays_small_and_is_never_understated() {
        let mut peaks = Peaks::default();
        (0..1000).for_each(|at| peaks.add(Time::from_millis(at), 1000.0 - at as f64));
        assert_eq!(peaks.0.len(), MOST_STEPS);
        for at in 0..1000 {
            let overstated = peaks.since(Time::from_millis(at)) - (1000.0 - at as f64);
            assert!((0.0..70.0).contains(&overstated), "{overstated} at {at}");
        }
    }
}
