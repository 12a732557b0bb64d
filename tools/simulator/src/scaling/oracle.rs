//! The cheapest schedule in hindsight. It may change size at the start of each cell of a grid, and
//! must get every record of a cell done in time and within that cell.

use super::scenario::{SLOT_RATE, Scenario};

const PARTS: usize = 30;

pub struct Oracle {
    cell: f64,
    sizes: Vec<u32>,
}

impl Oracle {
    pub fn plan(scenario: &Scenario) -> Self {
        let (restart, period) = (scenario.settings.restart.0, scenario.period());
        let cell = (10.0 * restart / period).ceil().max(3.0) * period;
        let (mut arrivals, part) = (scenario.trace.arrivals(), cell / PARTS as f64);
        // The scoring's own ticks must not make a record that is just in time late.
        let allowed = scenario.settings.objective.0 - part.min(scenario.settings.objective.0 / 4.0);
        let needs = (0..(scenario.trace.length() / cell).ceil() as usize).map(|index| {
            let arrived: [f64; PARTS + 1] =
                std::array::from_fn(|at| arrivals.by(index as f64 * cell + at as f64 * part));
            [0.0, restart].map(|pause| slots_for(&arrived, part, pause, allowed))
        });
        Self { cell, sizes: cheapest(&needs.collect::<Vec<_>>()) }
    }

    pub fn size_at(&self, now: f64) -> u32 {
        self.sizes[((now / self.cell + 1e-6) as usize).min(self.sizes.len() - 1)]
    }
}

/// Whatever arrives between two moments must fit between the first and its deadline.
fn slots_for(arrived: &[f64; PARTS + 1], part: f64, pause: f64, allowed: f64) -> Option<u32> {
    let mut most: f64 = 1.0;
    for from in 0..PARTS {
        for to in from + 1..=PARTS {
            let deadline = (to as f64 * part + allowed).min(PARTS as f64 * part);
            let time = deadline - (from as f64 * part).max(pause);
            most = most.max((arrived[to] - arrived[from]) / time / SLOT_RATE);
        }
    }
    (pause < allowed).then_some((most - 1e-6).ceil() as u32)
}

/// Each cell needs one size if the job runs on, and another if it restarts there, where it can.
fn cheapest(needs: &[[Option<u32>; 2]]) -> Vec<u32> {
    // So small that it only breaks ties, towards fewer rescales.
    const RESCALE: f64 = 1e-6;
    let largest = needs.iter().flatten().flatten().copied().max().unwrap_or(1);
    // For each size, the least that it can cost to end at it, and the cell at which it began.
    let mut ends = vec![(0.0, 0); largest as usize + 1];
    let mut best_by_cell = Vec::new();
    let mut best = 0.0;
    for (cell, [running, restarting]) in needs.iter().enumerate() {
        for (size, end) in (0..).zip(&mut ends) {
            let fits = |need: &Option<u32>| need.is_some_and(|need| size >= need);
            let kept = if fits(running) { end.0 } else { f64::INFINITY };
            let changed = if fits(restarting) { best + RESCALE } else { f64::INFINITY };
            *end = (kept.min(changed) + f64::from(size), if changed < kept { cell } else { end.1 });
        }
        let (size, end) =
            (0..).zip(&ends).min_by(|a, b| a.1.0.total_cmp(&b.1.0)).unwrap_or((1, &(0.0, 0)));
        best = end.0;
        best_by_cell.push((size, end.1));
    }
    let (mut sizes, mut until) = (vec![0; needs.len()], needs.len());
    while until > 0 {
        let (size, began) = best_by_cell[until - 1];
        sizes[began..until].fill(size);
        until = began;
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_a_dip_only_where_the_restarts_take_less_than_it_saves() {
        let sizes = |needs: &[u32]| {
            cheapest(&needs.iter().map(|it| [Some(*it), Some(it + 2)]).collect::<Vec<_>>())
        };
        assert_eq!(sizes(&[9, 7, 9]), [9, 9, 9]);
        assert_eq!(sizes(&[9, 2, 2, 9]), [9, 4, 4, 11]);
    }
}
