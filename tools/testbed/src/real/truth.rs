//! What the broker's records say of a real job, apart from Tidegate and from Flink's metrics.

use anyhow::Result;
use proto_schemas::{RecordsPerSec, Seconds, Time};
use serde::Deserialize;

use super::{RealJob, client, output_of};
use crate::Kafka;

#[derive(Deserialize)]
pub struct Truth {
    /// In the input topics.
    pub records: u64,
    /// How many the input calls for. The next three are of committed results.
    pub results: u64,
    pub lost: u64,
    pub doubled: u64,
    /// With another value than is due, or not due at all.
    pub wrong: u64,
    timeline: Timeline,
}

/// Times are in milliseconds.
#[derive(Deserialize)]
struct Timeline {
    start: i64,
    step: i64,
    lag: Vec<u64>,
    backlog: Vec<u64>,
    arrived: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub at: Time,
    /// The age of the oldest input record that the job has not finished with.
    pub lag: Seconds,
    /// How many such records there are.
    pub backlog: u64,
    /// How many records have arrived in all.
    pub arrived: u64,
}

impl RealJob {
    /// Once the feed has ended, waits for the job to commit all of its results, or to commit none for
    /// 90 s. The truth is known `from` that moment on.
    pub async fn judge(&self, kafka: &Kafka, from: Time) -> Result<Truth> {
        let mut command = client(kafka, "Judge")?;
        command.args(["--job", &self.argument(), "--from", &from.millis().to_string()]);
        Ok(serde_json::from_slice(&output_of(&mut command).await?)?)
    }
}

impl Truth {
    pub fn is_exact(&self) -> bool {
        self.results > 0 && (self.lost, self.doubled, self.wrong) == (0, 0, 0)
    }

    /// Ten for each second.
    pub fn moments(&self) -> impl Iterator<Item = Moment> {
        (0..).map_while(|step| self.moment(step))
    }

    pub fn at(&self, at: Time) -> Option<Moment> {
        let Timeline { start, step, .. } = self.timeline;
        self.moment((at.millis() - start + step / 2).div_euclid(step))
    }

    /// Over the `window` that ends `at`.
    pub fn arrival(&self, at: Time, window: Seconds) -> Option<RecordsPerSec> {
        let (first, last) = (self.at(at - window)?, self.at(at)?);
        let span = Some(last.at - first.at).filter(|it| *it > Seconds::ZERO)?;
        Some(RecordsPerSec((last.arrived - first.arrived) as f64 / span.0))
    }

    /// The share of the time between two moments in which the lag was over the objective.
    pub fn share_over(&self, objective: Seconds, from: Time, to: Time) -> f64 {
        let within = Vec::from_iter(self.moments().filter(|it| from <= it.at && it.at < to));
        within.iter().filter(|it| it.lag > objective).count() as f64 / within.len() as f64
    }

    pub fn peak_lag(&self) -> Seconds {
        self.moments().map(|it| it.lag).fold(Seconds::ZERO, Seconds::max)
    }

    fn moment(&self, step: i64) -> Option<Moment> {
        let (timeline, index) = (&self.timeline, usize::try_from(step).ok()?);
        Some(Moment {
            at: Time::from_millis(timeline.start + step * timeline.step),
            lag: Seconds(*timeline.lag.get(index)? as f64 / 1000.0),
            backlog: timeline.backlog[index],
            arrived: timeline.arrived[index],
        })
    }
}

impl std::fmt::Display for Truth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { records, results, lost, doubled, wrong, .. } = self;
        write!(
            f,
            "{records} records, {results} results due: {lost} lost, {doubled} doubled, {wrong} wrong"
        )
    }
}
