//! The cheapest schedule of sizes from the end of the near steps to the horizon. A schedule is the
//! same in all futures, since none is known to be the true one. Costs are in slot-seconds.

use crate::futures::{FUTURES, Futures, NEAR_STEPS, mean};

/// A load that outgrows its size costs two restarts: one to grow, and one to shrink again.
const RESTARTS_IF_OUTGROWN: f64 = 2.0;

#[derive(Clone, Copy)]
pub struct Size {
    pub slots: f64,
    /// In source records a second.
    pub capacity: f64,
}

/// A rate, the slots that just carry it, and those that the job is given if it has to grow to it.
#[derive(Clone, Copy, Default)]
struct Need {
    rate: f64,
    slots: f64,
    with_headroom: f64,
}

pub struct Later {
    times: Vec<f64>,
    /// For each step, in each future.
    needs: Vec<[Need; FUTURES]>,
    /// For each step, the slots that a size which begins there must have.
    least: Vec<f64>,
    /// For each step, the cost of the cheapest schedule that restarts there.
    from_restart: Vec<f64>,
    /// The price of the restarts that follow when a load outgrows its size.
    pub outgrowing: f64,
}

pub struct Kept {
    pub cost: f64,
    /// In seconds from now.
    pub until: f64,
    /// The share of the futures that outgrow the size by then.
    pub outgrown: f64,
}

/// Below the least of the sizes, slots are taken to be in proportion.
fn slots_for(sizes: &[Size], rate: f64) -> f64 {
    match sizes.partition_point(|size| size.capacity < rate) {
        0 => (sizes[0].slots * rate / sizes[0].capacity).ceil().max(1.0),
        at => sizes[at.min(sizes.len() - 1)].slots,
    }
}

impl Later {
    pub fn new(
        futures: &Futures,
        sizes: &[Size],
        attainable: f64,
        target: f64,
        restart: f64,
    ) -> Self {
        let need = |rate: f64| {
            let rate = rate.min(attainable);
            Need {
                rate,
                slots: slots_for(sizes, rate),
                with_headroom: slots_for(sizes, rate / target),
            }
        };
        let rates = &futures.rates[NEAR_STEPS..];
        let mut least =
            Vec::from_iter(rates.iter().map(|it| need(mean(it.iter().copied())).with_headroom));
        least.push(f64::INFINITY);
        let mut later = Self {
            times: futures.times[NEAR_STEPS..].into(),
            needs: rates.iter().map(|step| step.map(need)).collect(),
            from_restart: vec![0.0; least.len()],
            least,
            outgrowing: RESTARTS_IF_OUTGROWN * restart,
        };
        for step in (0..rates.len()).rev() {
            later.from_restart[step] = restart + later.cheapest_from(step);
        }
        later
    }

    /// From a step on, the peak that each future has had by the end of each step.
    fn peaks(&self, from: usize) -> impl Iterator<Item = (usize, [Need; FUTURES])> {
        let mut peaks = [Need::default(); FUTURES];
        (from..self.needs.len()).map(move |step| {
            for (peak, need) in peaks.iter_mut().zip(&self.needs[step]) {
                *peak = if need.rate > peak.rate { *need } else { *peak };
            }
            (step + 1, peaks)
        })
    }

    /// Of holding slots for a span, in which some futures outgrow them and take `grown` slots in all.
    fn holding(&self, slots: f64, span: f64, outgrown: f64, grown: f64) -> f64 {
        let more = (grown - outgrown * slots).max(0.0);
        slots * span + (self.outgrowing * outgrown + more * span) / FUTURES as f64
    }

    fn cheapest_from(&self, from: usize) -> f64 {
        let stretch = |(end, mut peaks): (usize, [Need; FUTURES])| {
            let span = self.times[end] - self.times[from];
            peaks.sort_unstable_by(|a, b| b.rate.total_cmp(&a.rate));
            // Each size down lets one more future outgrow it.
            let (mut cheapest, mut grown) = (f64::INFINITY, 0.0);
            for (outgrown, peak) in peaks.iter().enumerate() {
                let slots = peak.slots.max(self.least[from]);
                cheapest = cheapest.min(self.holding(slots, span, outgrown as f64, grown));
                grown += peak.with_headroom.max(slots);
            }
            cheapest + self.from_restart[end]
        };
        self.peaks(from).map(stretch).fold(f64::INFINITY, f64::min)
    }

    /// The cheapest schedule that begins with a size, which is needed at least until its backlog has `drained`.
    pub fn cheapest_keeping(&self, size: Size, drained: f64) -> Kept {
        let ends = std::iter::once((0, [Need::default(); FUTURES])).chain(self.peaks(0));
        let schedules = ends.map(|(end, peaks)| {
            let outgrowing = peaks.iter().filter(|peak| peak.rate > size.capacity);
            let (outgrown, grown) =
                outgrowing.fold((0.0, 0.0), |sum, it| (sum.0 + 1.0, sum.1 + it.with_headroom));
            let (until, horizon) = (self.times[end], self.times[self.needs.len()]);
            let draining =
                (drained.min(horizon) - until).max(0.0) * (size.slots - self.least[end]).max(0.0);
            let held = self.holding(size.slots, until - self.times[0], outgrown, grown);
            Kept {
                cost: held + draining + self.from_restart[end],
                until,
                outgrown: outgrown / FUTURES as f64,
            }
        });
        schedules
            .reduce(|best, it| if it.cost < best.cost { it } else { best })
            .expect("it may end at once")
    }
}
