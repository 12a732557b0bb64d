//! Compares staying with each other size, now or a poll later, and takes the cheapest plan's first step.

use dataflow::pressure::{drain_time, is_behind};
use proto_schemas::{ComparedPlan, Limit, Motive, NoChange, Ratio, Seconds};

use crate::candidates::{Candidate, Candidates, affordable, floors};
use crate::choice::Choice;
use crate::costs::{Cost, Costs, Situation};
use crate::futures::Futures;
use crate::later::Size;
use crate::limit;
use crate::model::Model;

/// The share of the objective that plans may use. The rest is for what the model leaves out.
const USABLE: f64 = 0.9;
/// A second over the objective costs as much as the job's usual slots for this long...
const LATENESS: Seconds = Seconds(20.0);
/// ...and this much of it as much as a restart, so that a dear restart is never avoided by being late.
const LATE_PER_RESTART: Seconds = Seconds(40.0);
/// A long backlog need not drain faster than in this share of its age, or than the longest
/// catch-up. Faster would take every slot in the cluster, on a capacity that was never measured there.
const CATCH_UP_SHARE: f64 = 1.0 / 3.0;
const LONGEST_CATCH_UP: Seconds = Seconds(1800.0);
/// The gain in capacity that is sure to be real, and not the error of the estimate.
const WORTHWHILE: f64 = 1.1;
const WORTHWHILE_PAST_A_HOT_KEY: f64 = 1.25;
/// Sizes up to this multiple of the level are compared, to see what a faster catch-up is worth.
const MOST_CATCH_UP: f64 = 4.0;
/// A scale-down carries the peak of at least this long, which is more than one burst or one checkpoint.
const SHORTEST_CALM: Seconds = Seconds(20.0);
/// A job may run nearly full for this many objectives, and at least a minute, before it is given headroom again.
const TIGHT_FOR: f64 = 10.0;

pub struct Outcome {
    pub choice: Result<Choice, NoChange>,
    pub plans: Vec<ComparedPlan>,
}

struct Comparison<'a> {
    model: &'a Model<'a>,
    futures: &'a Futures,
    candidates: Candidates<'a>,
    situation: Situation,
    /// Present if no size carries the load with its headroom.
    limit: Option<Limit>,
    /// Not even without headroom.
    is_hopeless: bool,
}

pub fn compare(model: &Model) -> Outcome {
    // Subtasks that only wait for an outside bottleneck are given back even while the job is behind.
    let is_capped = (0..model.job.operators.len()).any(|it| model.ceiling(it).is_some());
    let is_pressed = model.utilisation_now() > model.tight()
        || is_behind(model.load, model.policy.lag_objective);
    let candidates =
        Candidates::new(model, (is_capped || !is_pressed).then(|| shortest_calm(model)));
    let present = candidates.size_of(&model.job.parallelism());
    let futures = Futures::of(
        model,
        model.capacity(&model.job.parallelism()).map_or(0.0, |_| present.capacity),
    );
    let (level, target) = (model.arrival().0, model.policy.target_utilisation);
    let (backlog, lag) =
        (model.load.backlog.unwrap_or(0) as f64, model.load.lag.unwrap_or_default());
    let objective = model.policy.lag_objective;
    let catch_up =
        if lag > objective { (lag * CATCH_UP_SHARE).min(LONGEST_CATCH_UP) } else { Seconds::ZERO };
    let highest = (futures.highest() / target)
        .max(level * MOST_CATCH_UP)
        .max(level + backlog / catch_up.max(objective).0);

    let (share, limit) = limit::tightest(model, &candidates.demand(highest));
    let attainable = if limit.is_some() { highest * share } else { f64::MAX };
    let sizes = candidates.between(level / target, highest, attainable);
    // Lateness that no size can end says nothing on which is best, so the plan is for what can be passed on.
    let is_hopeless = level > attainable;
    let restart_price = model.learned.restarts.price(model.job, model.downtime()).0;
    let usual_slots = model.learned.restarts.usual_slots(model.job);
    let largest = sizes[sizes.len() - 1].size;
    let situation = Situation {
        size: present,
        backlog: if is_hopeless { 0.0 } else { backlog },
        lag: if is_hopeless { 0.0 } else { lag.0 },
        objective: objective.0 * USABLE,
        lead: model.time_to_restart().0,
        downtime: model.downtime().0,
        quickest_catch_up: if is_hopeless { 0.0 } else { catch_up.0 },
        target_utilisation: target,
        attainable: attainable.min(largest.capacity.max(attainable / WORTHWHILE_PAST_A_HOT_KEY)),
        restart_price,
        lateness_price: usual_slots * LATENESS.0 + restart_price / LATE_PER_RESTART.0,
    };
    let limit = limit.filter(|_| level / target > attainable);
    Comparison { model, futures: &futures, candidates, situation, limit, is_hopeless }.choose(sizes)
}

fn shortest_calm(model: &Model) -> Seconds {
    SHORTEST_CALM.max(model.policy.lag_objective / 2.0).max(model.diagnosis.period * 3.0)
}

impl Comparison<'_> {
    fn choose(&self, sizes: Vec<Candidate>) -> Outcome {
        let (model, present) = (self.model, self.situation.size);
        let costs = Costs::new(
            self.situation,
            self.futures,
            &Vec::from_iter(sizes.iter().map(|it| it.size)),
        );
        let staying = costs.of_staying();
        let is_tight = model.lasted(model.learned.tight_since)
            >= (model.policy.lag_objective * TIGHT_FOR).max(Seconds(60.0));
        let slots_saved = (present.slots - sizes[0].size.slots) as u32;
        let useful =
            sizes.into_iter().filter(|it| it.size.slots < present.slots || self.gains(it.size));
        let costed = cost_the_promising(useful.collect(), &costs);
        let best =
            (0..costed.len()).min_by(|a, b| costed[*a].0.total.total_cmp(&costed[*b].0.total));

        let shown = best
            .into_iter()
            .flat_map(|at| [0, at.saturating_sub(1), at, (at + 1).min(costed.len() - 1)]);
        let shown = std::collections::BTreeSet::from_iter(shown).into_iter();
        let mut plans = vec![row(present, None, staying)];
        plans.extend(shown.map(|at| row(costed[at].1.size, Some(Seconds::ZERO), costed[at].0)));

        let choice = match best.map(|at| &costed[at]) {
            Some((cost, it)) if it.size.slots < present.slots && cost.total < staying.total => {
                self.shrink(it, *cost, costs.worthwhile_wait(it.size))
            }
            Some((cost, it)) if self.gains(it.size) && (cost.total < staying.total || is_tight) => {
                let later = costs.of_rescaling(it.size, model.diagnosis.period.0);
                plans.push(row(it.size, Some(model.diagnosis.period), later));
                match later.total <= cost.total && self.may_wait() && !is_tight {
                    true => Err(self.why_stay(0, staying)),
                    false => Ok(self.grow(it, *cost, is_tight)),
                }
            }
            _ => Err(self.why_stay(slots_saved, staying)),
        };
        Outcome { choice, plans }
    }

    fn gains(&self, size: Size) -> bool {
        let (present, level) = (self.situation.size.capacity, self.model.arrival().0);
        let least = match self.limit {
            None => 1.01,
            _ if present < level && size.capacity >= level => 1.01,
            Some(Limit::HotKey { .. }) => WORTHWHILE_PAST_A_HOT_KEY,
            Some(_) => WORTHWHILE,
        };
        size.capacity >= present * least
    }

    /// The lag at which a restart must be decided.
    fn acts_at(&self) -> Seconds {
        let (model, objective) = (self.model, self.model.policy.lag_objective);
        (objective * USABLE - model.learned.restarts.reserve(model.job, objective))
            .max(objective / 4.0)
    }

    /// Waiting is of use only while the overload could still end without a restart: the newest
    /// record waits for the whole backlog, even if nothing more arrives.
    fn may_wait(&self) -> bool {
        let (model, it) = (self.model, self.situation);
        let growth =
            (model.arrival().0 - it.size.capacity).max(0.0) * (model.diagnosis.period.0 + it.lead);
        let committed = (it.backlog + growth) / it.size.capacity;
        // The costs know when a restart must begin only once its length has been measured.
        let most = if model.learned.restarts.is_measured() {
            Seconds(it.objective)
        } else {
            self.acts_at()
        };
        !self.is_hopeless && model.load.backlog.is_some() && committed < most.0
    }

    fn grow(&self, wanted: &Candidate, cost: Cost, is_tight: bool) -> Choice {
        let model = self.model;
        let motive =
            if model.utilisation_now() > 1.0 || is_behind(model.load, model.policy.lag_objective) {
                Motive::Objective
            } else if is_tight {
                Motive::Headroom
            } else {
                Motive::Forecast
            };
        let (slots, offered) = (wanted.size.slots as u32, affordable(model.job));
        let part = (slots > offered).then(|| self.candidates.affordable_part(wanted));
        let part = part.filter(|it| it.size.capacity >= self.situation.size.capacity * WORTHWHILE);
        Choice {
            parallelism: self.candidates.widened(part.as_ref().unwrap_or(wanted), true),
            motive,
            limit: part.map(|_| Limit::Slots { wanted: slots, offered }).or(self.limit.clone()),
            expected: self.futures.expected(Seconds(cost.held_for)),
        }
    }

    fn shrink(&self, to: &Candidate, cost: Cost, wait: Option<f64>) -> Result<Choice, NoChange> {
        let model = self.model;
        let is_capped =
            self.is_hopeless && matches!(self.limit, Some(Limit::OutsideBottleneck { .. }));
        if let Some(reason) = self.against_shrinking().filter(|_| !is_capped) {
            return Err(reason);
        }
        let calm = model.lasted(if is_capped {
            model.learned.tight_since
        } else {
            model.learned.calm_since
        });
        let slots_saved = (self.situation.size.slots - to.size.slots) as u32;
        if calm < shortest_calm(model) || wait.is_some() {
            let needs_calm_for = shortest_calm(model).max(calm + Seconds(wait.unwrap_or(0.0)));
            let not_yet = NoChange::RestartCostsMoreThanItSaves { slots_saved, needs_calm_for };
            let rising = model.learned.samples.rise().map(|_| NoChange::LoadIsRising);
            return Err(self.against_shrinking().or(rising).unwrap_or(not_yet));
        }
        // If a peak is about to drop out of the lookback, one restart a little later does the work of two.
        let [now, soon] =
            [shortest_calm(model), Seconds::ZERO].map(|it| model.job.slots_for(&floors(model, it)));
        if soon < now && f64::from(now) >= to.size.slots {
            return Err(NoChange::AwaitingEvidence);
        }
        Ok(Choice {
            parallelism: self.candidates.widened(to, false),
            motive: Motive::Saving,
            limit: self.limit.clone(),
            expected: self.futures.expected(Seconds(cost.held_for)),
        })
    }

    /// While one of these holds, the job's figures do not show that it has slots to spare.
    fn against_shrinking(&self) -> Option<NoChange> {
        let model = self.model;
        if let Some(limit) = self.limit.clone().filter(|_| model.utilisation_now() > model.tight())
        {
            return Some(NoChange::Limited { limit });
        }
        let lag = model.load.lag.unwrap_or_default();
        if model.utilisation_now() > 1.0 {
            return Some(NoChange::MayBeABurst { lag, acts_at: self.acts_at() });
        }
        if is_behind(model.load, model.policy.lag_objective) {
            let capacity = model.capacity(&model.job.parallelism()).unwrap_or_default();
            let drains_in = drain_time(self.situation.backlog, capacity, model.arrival());
            return Some(NoChange::CatchingUp { drains_in });
        }
        // What waits behind a watermark or a partition comes all at once when that moves again.
        let fault = model.diagnosis.causes().find(|cause| cause.is_fault());
        fault.map(|cause| NoChange::Fault { cause: cause.clone() })
    }

    fn why_stay(&self, slots_saved: u32, staying: Cost) -> NoChange {
        let (model, price) = (self.model, Seconds(self.situation.restart_price));
        self.against_shrinking().unwrap_or_else(|| {
            match self.futures.expected(Seconds(staying.held_for)) {
                _ if slots_saved == 0 => NoChange::RightSize,
                _ if model.learned.samples.rise().is_some() => NoChange::LoadIsRising,
                Some(expected) => NoChange::LoadWillReturn { expected },
                None => {
                    let needs_calm_for = (price / f64::from(slots_saved))
                        .max(model.lasted(model.learned.calm_since));
                    NoChange::RestartCostsMoreThanItSaves { slots_saved, needs_calm_for }
                }
            }
        })
    }
}

/// Costs every few sizes, and then all of those around the cheapest. They are returned in order.
fn cost_the_promising(sizes: Vec<Candidate>, costs: &Costs) -> Vec<(Cost, Candidate)> {
    let stride = (sizes.len() / 2).isqrt().max(1);
    let cost = |at: usize| costs.of_rescaling(sizes[at].size, 0.0);
    let is_sampled = |at: usize| at.is_multiple_of(stride) || at + 1 == sizes.len();
    let sampled = Vec::from_iter((0..sizes.len()).map(|at| is_sampled(at).then(|| cost(at))));
    let totals = sampled.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?.total)));
    let best = totals.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0);
    let costed = sampled.iter().enumerate().filter_map(|(at, sampled)| {
        let cost = sampled.or_else(|| (at.abs_diff(best) < stride).then(|| cost(at)))?;
        Some((cost, sizes[at].clone()))
    });
    costed.collect()
}

fn row(size: Size, rescales_in: Option<Seconds>, cost: Cost) -> ComparedPlan {
    let finite = |value: f64| Seconds(value.min(f64::MAX));
    ComparedPlan {
        slots: size.slots as u32,
        rescales_in,
        held_for: finite(cost.held_for),
        outgrown: Ratio(cost.outgrown),
        late: finite(cost.late),
        cost: finite(cost.total),
    }
}
