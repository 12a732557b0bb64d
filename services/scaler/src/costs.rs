//! What a plan costs over the sampled futures: slots held, time over the objective, and restarts.
//! Costs are in slot-seconds, times in seconds, and rates in source records a second.

use crate::futures::{FUTURES, Futures, NEAR_STEPS, mean};
use crate::later::{Later, Size};

/// In each future, a restart takes this multiple of its usual time.
const DOWNTIME: [f64; FUTURES] = [1.0, 0.9, 1.1, 1.0, 1.2, 0.9, 1.0, 1.1, 0.8, 1.0, 1.0, 1.0];
/// A job that cannot drain its backlog is taken to be given this share more capacity, later.
const LEAST_SPARE: f64 = 0.1;

/// The job as it is, and the prices.
#[derive(Clone, Copy)]
pub struct Situation {
    pub size: Size,
    pub backlog: f64,
    pub lag: f64,
    pub objective: f64,
    /// From a decision until the job stops, and from then until it runs again.
    pub lead: f64,
    pub downtime: f64,
    /// Catching up sooner than this is worth nothing more.
    pub quickest_catch_up: f64,
    pub target_utilisation: f64,
    /// The most that the job can do at any size.
    pub attainable: f64,
    pub restart_price: f64,
    /// Of a second over the objective.
    pub lateness_price: f64,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub total: f64,
    /// The expected time over the objective.
    pub late: f64,
    /// For how long the plan holds its first size.
    pub held_for: f64,
    /// The share of the futures that outgrow it in that time.
    pub outgrown: f64,
}

pub struct Costs<'a> {
    it: Situation,
    futures: &'a Futures,
    /// For each future, the records that have come by each near step's start, the backlog included.
    arrived: [[f64; NEAR_STEPS + 1]; FUTURES],
    /// And those that are overdue by then unless they are done.
    due: [[f64; NEAR_STEPS + 1]; FUTURES],
    later: Later,
}

impl<'a> Costs<'a> {
    /// `sizes` are those that the job can have, in rising order.
    pub fn new(it: Situation, futures: &'a Futures, sizes: &[Size]) -> Self {
        let arrived = std::array::from_fn(|future| {
            let mut arrived = [it.backlog; NEAR_STEPS + 1];
            for step in 0..NEAR_STEPS {
                let rate = futures.rates[step][future].min(it.attainable);
                arrived[step + 1] = arrived[step] + rate * futures.times[1];
            }
            arrived
        });
        // A restart that is longer than the objective is late however well it is timed.
        let overdue =
            mean(DOWNTIME.iter().map(|share| (it.downtime * share - it.objective).max(0.0)));
        let late = overdue / (1.0 - it.target_utilisation);
        let restart = it.restart_price + late * it.lateness_price;
        let later = Later::new(futures, sizes, it.attainable, it.target_utilisation, restart);
        let mut costs = Self { it, futures, arrived, due: arrived, later };
        costs.due = std::array::from_fn(|future| {
            std::array::from_fn(|step| costs.arrived_by(future, futures.times[step] - it.objective))
        });
        costs
    }

    pub fn of_staying(&self) -> Cost {
        self.of(self.it.size, None)
    }

    pub fn of_rescaling(&self, size: Size, after: f64) -> Cost {
        self.of(size, Some(after + self.it.lead))
    }

    fn of(&self, size: Size, stops_at: Option<f64>) -> Cost {
        let near = self.futures.times[NEAR_STEPS];
        let queues: [_; FUTURES] = std::array::from_fn(|future| self.queue(future, size, stops_at));
        let (late, drained) =
            (mean(queues.iter().map(|it| it.0)), mean(queues.iter().map(|it| it.1)));
        let old_for = stops_at.unwrap_or(near).min(near);
        let slots = self.it.size.slots * old_for + size.slots * (near - old_for);
        let restart = stops_at.map_or(0.0, |_| self.it.restart_price);
        let rest = self.later.cheapest_keeping(size, near + drained);
        let total = slots + restart + late * self.it.lateness_price + rest.cost;
        Cost { total, late, held_for: rest.until, outgrown: rest.outgrown }
    }

    /// The records that had come by a time, which may be in the past.
    fn arrived_by(&self, future: usize, time: f64) -> f64 {
        if time <= 0.0 {
            return if -time < self.it.lag {
                self.it.backlog * (1.0 + time / self.it.lag)
            } else {
                0.0
            };
        }
        let position = time / self.futures.times[1];
        let step = (position as usize).min(NEAR_STEPS - 1);
        let [from, to] = [step, step + 1].map(|at| self.arrived[future][at]);
        from + (to - from) * (position - step as f64)
    }

    /// Follows the backlog through the near steps of one future. Returns the time over the
    /// objective, and how long what is then left takes to drain.
    fn queue(&self, future: usize, size: Size, stops_at: Option<f64>) -> (f64, f64) {
        let (it, step) = (self.it, self.futures.times[1]);
        let (stops_at, downtime) =
            (stops_at.unwrap_or(f64::INFINITY), it.downtime * DOWNTIME[future]);
        let resumes_at = stops_at + downtime;
        let (mut now, mut done, mut overdue, mut late) = (0.0, 0.0, 0.0, 0.0);
        let mut run_until = |until: f64, arrived: f64, due: f64| {
            let before = (until.min(stops_at) - now).max(0.0) * it.size.capacity;
            let after = (until - now.max(resumes_at)).max(0.0) * size.capacity;
            done = (done + before + after).min(arrived);
            let then = std::mem::replace(&mut overdue, due - done);
            if overdue > 0.0 || then > 0.0 {
                late += (until - now) * (overdue.max(then) / (overdue - then).abs()).min(1.0);
            }
            now = until;
        };
        // Lag peaks when the job resumes, so that moment is looked at too.
        let resumes_in_step = (resumes_at / step).ceil() as usize;
        for end in 1..=NEAR_STEPS {
            if end == resumes_in_step {
                let [arrived, due] =
                    [0.0, it.objective].map(|ago| self.arrived_by(future, resumes_at - ago));
                run_until(resumes_at, arrived, due);
            }
            run_until(self.futures.times[end], self.arrived[future][end], self.due[future][end]);
        }
        let [before_last, all] = [NEAR_STEPS - 1, NEAR_STEPS].map(|at| self.arrived[future][at]);
        let (rate, left) = ((all - before_last) / step, all - done);
        let spare = (size.capacity - rate).max(size.capacity * LEAST_SPARE).max(f64::MIN_POSITIVE);
        late = (late + overdue.max(0.0) / spare).max(it.quickest_catch_up);
        if size.capacity >= rate {
            return (late, left / spare);
        }
        // It is still falling behind, and the restart that must follow adds its downtime to the lag.
        let room = (it.objective - downtime).max(step / 2.0) * rate;
        (late + (left - room).max(0.0) / spare, 0.0)
    }

    /// A saving can wait to see whether the load comes back. This is the wait that would save the
    /// most, if any would: its slots cost less than the two restarts that it may avoid.
    pub fn worthwhile_wait(&self, size: Size) -> Option<f64> {
        let (times, saved) = (&self.futures.times, self.it.size.slots - size.slots);
        let outgrown_at: [f64; FUTURES] = std::array::from_fn(|future| {
            let step = self
                .futures
                .rates
                .iter()
                .position(|it| it[future].min(self.it.attainable) > size.capacity);
            step.map_or(f64::INFINITY, |step| times[step])
        });
        let gain = |wait: f64| {
            let avoided = |at: &f64| if *at < wait { self.later.outgrowing } else { 0.0 };
            mean(outgrown_at.iter().map(|at| avoided(at) - saved * at.min(wait)))
        };
        let waits = times[1..].iter().map(|wait| (*wait, gain(*wait))).filter(|it| it.1 > 0.0);
        waits.max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0)
    }
}
