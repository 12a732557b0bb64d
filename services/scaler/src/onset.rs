//! Acting on the very window that holds a step. Its mean arrival rate mixes the old level with the
//! new, in unknown parts. But an operator that the step overloads ran at the old rate before it
//! and flat out after it, so what that operator processed tells when the step came.

use proto_schemas::{RecordsPerSec, Seconds, ServiceTime};

use crate::compare::{Outcome, compare};
use crate::level::Level;
use crate::model::Model;

/// How long a record may wait in a network buffer on each edge: Flink's default buffer timeout.
const BUFFERED: Seconds = Seconds(0.1);
/// The least doubt about a capacity that was measured below saturation.
const LEAST_ERROR: f64 = 0.02;

/// The job at the lowest level that the step can have, if the size chosen for that would also
/// carry the highest. Otherwise the next window has to tell.
pub fn after_step<'a>(model: &Model<'a>) -> Option<(Model<'a>, Outcome)> {
    let before = model.level.before.as_ref()?;
    let (least, most) = share_after_step(model, before)?;
    let extrapolated = |share: f64| {
        let rate = |(old, mixed): (&RecordsPerSec, &RecordsPerSec)| {
            (*old + (*mixed - *old) / share).max(RecordsPerSec::ZERO)
        };
        before.iter().zip(&model.level.rates).map(rate).collect::<Vec<_>>()
    };
    let level = Level {
        rates: extrapolated(most),
        error: model.level.error,
        just_moved: false,
        before: None,
    };
    let lowest = model.clone().at_level(level);
    let outcome = compare(&lowest);
    let choice = outcome.choice.as_ref().ok()?;
    let highest = model.demand_at(&extrapolated(least));
    (model.utilisation(&choice.parallelism, &highest) <= 1.0).then_some((lowest, outcome))
}

/// The least and the most of the window that can lie after the step.
fn share_after_step(model: &Model, before: &[RecordsPerSec]) -> Option<(f64, f64)> {
    let strain = |operator: usize, demand: &[RecordsPerSec]| {
        model.strain(
            operator,
            model.job.operators[operator].parallelism,
            demand,
            ServiceTime::proven,
        )
    };
    // Those further down get only what the first overloaded operator lets through.
    let operator =
        *model.graph.order().iter().find(|operator| strain(**operator, &model.demand) > 1.0)?;
    let own = &model.load.operators[operator];
    let service =
        own.service_time.filter(|_| own.backpressured.0 < 0.01 && model.load.backlog.is_some())?;
    let processed: Vec<_> = model.load.operators.iter().map(|load| load.input).collect();
    let was_busy = Some(strain(operator, &model.demand_at(before))).filter(|busy| *busy < 0.9)?;
    let share = (strain(operator, &processed) - was_busy) / (1.0 - was_busy);

    let buffered = BUFFERED.over(model.load.window)?;
    let error = service.error.over(service.likely)?.max(LEAST_ERROR);
    let doubt = (was_busy * buffered / 2.0 + error * share) / (1.0 - was_busy);
    let delay = buffered * f64::from(model.graph.depth(operator));
    (share - doubt > 0.1).then_some(((share - doubt).min(1.0), (share + doubt + delay).min(1.0)))
}
