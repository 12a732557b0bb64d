//! How an operator's time for each record changes with its parallelism.

use proto_schemas::{OperatorLoad, Seconds, ServiceTime};
use serde::{Deserialize, Serialize};

const MOST_POINTS: usize = 16;
/// Until then an estimate can be far too low, from idle time that the engine booked late.
const SETTLED: Seconds = Seconds(10.0);
/// The error of a point. That of two must not add up to what is taken for a loss of efficiency.
const PRECISE: f64 = 0.03;
/// A figure with a larger error is less use than an older, precise one.
const VAGUE: f64 = 0.1;
/// After this long at one size, a change in cost is a change in the work, and holds at all sizes.
const WARM: Seconds = Seconds(90.0);

/// Only the ratios between points are used. The level always comes from the latest measurement.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Curve {
    /// Parallelism and service time, in order of parallelism.
    points: Vec<(u32, Seconds)>,
    /// Something outside limits the operator, so time spent at larger sizes was waiting.
    capped: bool,
    /// The parallelism of the latest point.
    latest: u32,
    /// That point is from after the job had warmed up.
    #[serde(default)]
    warm: bool,
}

impl Curve {
    pub fn add(&mut self, parallelism: u32, load: &OperatorLoad, up_for: Seconds) {
        if self.capped && load.ceiling.is_none() {
            self.points.clear();
        }
        self.capped = load.ceiling.is_some();
        let Some(service) =
            load.service_time.filter(|service| service.is_within(PRECISE) && up_for >= SETTLED)
        else {
            return;
        };
        match self.points.binary_search_by_key(&parallelism, |point| point.0) {
            Ok(at) if self.latest != parallelism || self.capped => {
                self.points[at].1 = service.likely
            }
            // A cold start or a passing slowdown says nothing about this size, so the best counts.
            Ok(at) if up_for <= WARM => self.points[at].1 = self.points[at].1.min(service.likely),
            Ok(at) => {
                let drift = service.likely.over(self.points[at].1).unwrap_or(1.0);
                // The best of the early estimates is a little low. Taken for a change in the work,
                // that would make the other sizes look slower at every restart.
                if !self.warm && (drift - 1.0).abs() < 0.15 {
                    self.points[at].1 = service.likely;
                } else {
                    self.points.iter_mut().for_each(|point| point.1 = point.1 * drift);
                }
            }
            Err(at) => self.points.insert(at, (parallelism, service.likely)),
        }
        (self.latest, self.warm) = (parallelism, up_for > WARM);
        if self.points.len() > MOST_POINTS {
            let far_end =
                if self.points[MOST_POINTS / 2].0 < parallelism { 0 } else { MOST_POINTS };
            self.points.remove(far_end);
        }
    }

    /// A light load gives only a vague figure. The last precise one stands in for it, unless they disagree.
    fn sharpened(&self, measured: ServiceTime, parallelism: u32) -> ServiceTime {
        let agrees =
            |known: &Seconds| (known.0 - measured.likely.0).abs() <= 2.0 * measured.error.0;
        let known =
            (!measured.is_within(VAGUE)).then(|| self.at(parallelism)).flatten().filter(agrees);
        known.map_or(measured, |likely| ServiceTime { likely, error: likely * PRECISE })
    }

    /// The service time to expect at `to`, given what it is at `from`.
    pub fn predict(&self, measured: ServiceTime, from: u32, to: u32) -> ServiceTime {
        let measured = self.sharpened(measured, from);
        let best = || self.points.iter().map(|point| point.1).reduce(Seconds::min);
        let there = if self.capped && from != to { best() } else { self.at(to) };
        let factor =
            there.zip(self.at(from)).and_then(|(there, here)| there.over(here)).unwrap_or(1.0);
        ServiceTime { likely: measured.likely * factor, error: measured.error * factor }
    }

    /// Linear between points and flat below them. Above them, a clear loss of efficiency goes on.
    fn at(&self, parallelism: u32) -> Option<Seconds> {
        let (below, above) =
            self.points.split_at(self.points.partition_point(|point| point.0 <= parallelism));
        Some(match (below, above) {
            ([.., low], [high, ..]) => {
                low.1
                    + (high.1 - low.1)
                        * (f64::from(parallelism - low.0) / f64::from(high.0 - low.0))
            }
            ([.., low, high], []) => {
                let (wider, slower) = (f64::from(high.0) / f64::from(low.0), high.1.over(low.1)?);
                let exponent = if wider >= 1.5 && slower >= 1.1 {
                    (slower.ln() / wider.ln()).min(0.3)
                } else {
                    0.0
                };
                high.1 * (f64::from(parallelism) / f64::from(high.0)).powf(exponent)
            }
            ([only], []) | ([], [only, ..]) => only.1,
            ([], []) => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taking(millis: f64) -> ServiceTime {
        ServiceTime { likely: Seconds(millis / 1000.0), error: Seconds(millis / 100_000.0) }
    }

    fn visit(curve: &mut Curve, parallelism: u32, millis: f64, up_for: f64) {
        let load = OperatorLoad { service_time: Some(taking(millis)), ..OperatorLoad::default() };
        curve.add(parallelism, &load, Seconds(up_for));
    }

    #[test]
    fn a_loss_of_efficiency_is_remembered_through_a_change_in_the_work() {
        let mut curve = Curve::default();
        visit(&mut curve, 10, 3.0, 10.0);
        visit(&mut curve, 2, 2.0, 10.0);
        visit(&mut curve, 2, 4.0, 600.0);
        let millis = |to| (curve.predict(taking(4.0), 2, to).likely.0 * 1000.0).round();
        assert_eq!([1, 6, 10].map(millis), [4.0, 5.0, 6.0]);
        assert!(millis(40) > 6.0);
    }

    #[test]
    fn a_size_that_is_not_visited_does_not_look_slower_with_every_restart() {
        let mut curve = Curve::default();
        visit(&mut curve, 40, 2.0, 600.0);
        for parallelism in [2, 3].repeat(100) {
            visit(&mut curve, parallelism, 1.9, 20.0);
            visit(&mut curve, parallelism, 2.0, 600.0);
        }
        assert_eq!(curve.predict(taking(2.0), 3, 40), taking(2.0));
    }

    #[test]
    fn a_vague_low_estimate_does_not_make_larger_sizes_look_slower() {
        let mut curve = Curve::default();
        let vague = ServiceTime { likely: Seconds(0.0018), error: Seconds(0.00017) };
        let load = OperatorLoad { service_time: Some(vague), ..OperatorLoad::default() };
        curve.add(2, &load, SETTLED);
        visit(&mut curve, 2, 2.0, 30.0);
        visit(&mut curve, 6, 2.0, 30.0);
        assert_eq!(curve.predict(taking(2.0), 6, 20), taking(2.0));
    }

    #[test]
    fn a_passing_slowdown_is_not_taken_for_a_loss_of_efficiency() {
        let mut curve = Curve::default();
        visit(&mut curve, 2, 2.0, 10.0);
        visit(&mut curve, 5, 2.0, 10.0);
        visit(&mut curve, 5, 3.0, 30.0);
        assert_eq!(curve.predict(taking(3.0), 5, 10), taking(3.0));
    }
}
