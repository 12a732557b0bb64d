//! What the forecast asks of a job's size.

use proto_schemas::{Expected, Forecaster, Outlook, RecordsPerSec, Seconds, SourceForecast};

use crate::model::Model;
use crate::schedule;

/// A trend that is only a little over capacity often turns back while the backlog can absorb it.
const OVERLOAD_BY_TREND: f64 = 1.2;
/// How much of a forecast's margin is provided for. A miss is met by reacting, within the objective.
const TREND_MARGIN: f64 = 1.0 / 3.0;
const SEASON_MARGIN: f64 = 0.5;

/// The rate at which each source must be readable, and why.
pub struct Provision {
    pub rates: Vec<RecordsPerSec>,
    pub expected: Expected,
    /// Whether a restart to this size pays now, where nothing forces one.
    pub pays: bool,
}

type Pick = fn(&SourceForecast) -> Option<&Outlook>;

/// One kind of outlook for every source. A source that has none stays at its level.
struct Outlooks<'a> {
    first: &'a Outlook,
    each: Vec<(RecordsPerSec, Option<&'a Outlook>)>,
}

impl<'a> Outlooks<'a> {
    /// `None` unless they cover most of the job's records.
    fn of(model: &Model<'a>, pick: Pick) -> Option<Self> {
        let outlook =
            |source: usize| model.forecast?.of(&model.job.operators[source].id).and_then(pick);
        let sources = model.level.rates.iter().zip(&model.sources);
        let each: Vec<_> = sources.map(|(rate, source)| (*rate, outlook(*source))).collect();
        let covered: RecordsPerSec = each.iter().filter(|it| it.1.is_some()).map(|it| it.0).sum();
        let first = each.iter().find_map(|it| it.1).filter(|it| !it.likely.is_empty())?;
        (covered >= model.arrival() / 2.0).then_some(Self { first, each })
    }

    /// Each source's likely rate and margin at a step.
    fn at(&self, step: usize) -> impl Iterator<Item = (RecordsPerSec, RecordsPerSec)> {
        self.each.iter().map(move |(level, outlook)| {
            let known = outlook.and_then(|it| Some((*it.likely.get(step)?, *it.margin.get(step)?)));
            known.unwrap_or((*level, RecordsPerSec::ZERO))
        })
    }

    fn likely(&self, step: usize) -> RecordsPerSec {
        self.at(step).map(|(likely, _)| likely).sum()
    }

    fn provision(
        &self,
        steps: usize,
        need: impl Fn(RecordsPerSec, RecordsPerSec) -> RecordsPerSec,
    ) -> Provision {
        let mut rates = vec![RecordsPerSec::ZERO; self.each.len()];
        for step in 0..steps {
            for (rate, (likely, margin)) in rates.iter_mut().zip(self.at(step)) {
                *rate = rate.max(need(likely, margin));
            }
        }
        let peak =
            (0..steps).map(|step| self.likely(step)).fold(RecordsPerSec::ZERO, RecordsPerSec::max);
        let (forecaster, within) = (self.first.forecaster, self.first.step * steps as f64);
        Provision { rates, expected: Expected { forecaster, peak, within }, pays: true }
    }
}

/// Whether a forecast has the job over its capacity by the time that a restart would be over.
pub fn is_about_to_overload(model: &Model) -> bool {
    let lead = model.time_to_restart() + model.restart_time() + model.diagnosis.period * 2.0;
    let overloads = |pick: Pick, most: f64| {
        Outlooks::of(model, pick).is_some_and(|outlooks| {
            let steps = lead.over(outlooks.first.step).unwrap_or(0.0);
            let step = (steps.ceil() as usize).clamp(1, outlooks.first.likely.len());
            let rise =
                (outlooks.likely(step - 1) - model.arrival()) * (steps / step as f64).min(1.0);
            let then = (model.arrival() + rise).over(model.arrival());
            rise.0 > 0.0 && then.is_some_and(|growth| growth * model.utilisation_now() > most)
        })
    };
    overloads(|it| it.trend.as_ref(), OVERLOAD_BY_TREND) || overloads(|it| it.season.as_ref(), 1.0)
}

pub fn has_season(model: &Model) -> bool {
    Outlooks::of(model, |it| it.season.as_ref()).is_some()
}

/// For as far as the trend reaches.
pub fn by_trend(model: &Model) -> Option<Provision> {
    let outlooks = Outlooks::of(model, |it| it.trend.as_ref())?;
    Some(
        outlooks.provision(outlooks.first.likely.len(), |likely, margin| {
            likely + margin * TREND_MARGIN
        }),
    )
}

/// For one stride of a rise that is under way. Strides that take √(2 × price / slope) balance the
/// restarts against the slots that wait for the load. The rise may end, so this goes half as far,
/// from when the restart comes, and at most doubles.
pub fn by_slope(model: &Model) -> Option<Provision> {
    if !model.policy.forecast || has_season(model) {
        return None;
    }
    let (slots, now) = (model.job.slots(), model.arrival());
    let growth = model.learned.samples.steady_rise()?.over(now)? / model.load.window.0;
    let slope = growth * f64::from(slots) * model.utilisation_now();
    let price = model.learned.restarts.price(model.job, slots, slots, model.policy.lag_objective);
    let within = Seconds(((2.0 * price.0 / slope).sqrt() / 2.0).min(1.0 / growth));
    let within = within + model.time_to_restart().min(Seconds(1.0 / growth) - within);
    let factor = 1.0 + growth * within.0;
    let rates = model.level.rates.iter().map(|rate| *rate * factor).collect();
    let expected = Expected { forecaster: Forecaster::Slope, peak: now * factor, within };
    Some(Provision { rates, expected, pays: true })
}

/// For the first stretch of the cheapest schedule through the season.
pub fn by_season(model: &Model) -> Option<Provision> {
    let outlooks = Outlooks::of(model, |it| it.season.as_ref())?;
    // The size is for the peak of its stretch, so half of the usual headroom is enough there.
    let target = (model.policy.target_utilisation + 1.0) / 2.0;
    let need = |likely: RecordsPerSec, margin: RecordsPerSec| {
        (likely / target).max(likely + margin * SEASON_MARGIN)
    };
    let present = model.capacity(&model.job.parallelism())?.0;
    let steps = 0..outlooks.first.likely.len();
    let mut before = (model.arrival() / target).0;
    let needs = steps.clone().map(|step| {
        let after = outlooks.at(step).map(|(likely, margin)| need(likely, margin).0).sum();
        std::mem::replace(&mut before, after).max(after)
    });
    let needs: Vec<_> = needs.collect();
    let can_keep = steps.take_while(|step| outlooks.likely(*step).0 <= present).count();
    let usual = needs.iter().sum::<f64>() / needs.len() as f64;
    let price = model
        .learned
        .restarts
        .planned_price(model.job, usual / present * f64::from(model.job.slots()));
    let price = usual * price.over(outlooks.first.step.max(Seconds(1.0)))?;
    let opening = schedule::opening(&needs, present, can_keep, price);
    Some(Provision { pays: opening.changes_now, ..outlooks.provision(opening.steps, need) })
}
