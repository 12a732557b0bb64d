//! One job: its graph, the load of each instance, its past and its outlook.

use config::Config;
use fleet::{Fleet, JobView};
use proto_schemas::{
    Advice, Cause, Diagnosis, Edge, Forecast, Forecaster, JournalEntry, Metrics, NoChange, Outlook,
    PlaceAdvice, Ratio, RecordsPerSec, Sample, Seconds, SkewAdvice, Snapshot, SourceForecast,
    Stage, Time,
};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Recipe;
use wording::Wording;

use super::decision::{self, Brief};
use super::summary::Summary;

#[derive(Serialize, JsonSchema)]
pub struct JobPage {
    at: Time,
    summary: Summary,
    /// Present if the graph and its figures are stale: the time that they are from.
    stale_since: Option<Time>,
    /// The cause, the advice and whatever would stop a change, in sentences.
    findings: Vec<String>,
    /// The Flink configuration that applies the advised size by hand.
    setting: Option<String>,
    /// Or the shell command that does, with `FLINK_URL` set to the cluster's address.
    command: Option<String>,
    operators: Vec<OperatorRow>,
    edges: Vec<Edge>,
    /// Null if no console replica answered for the job.
    samples: Option<Vec<Sample>>,
    /// One for each forecaster that has lately beaten "same as now".
    outlooks: Vec<Ahead>,
    /// When each change of the past day went to the engine.
    marks: Vec<Mark>,
    changes: Vec<Brief>,
}

#[derive(Serialize, JsonSchema)]
struct OperatorRow {
    name: String,
    parallelism: u32,
    demand: Option<RecordsPerSec>,
    busy: Option<Ratio>,
    backpressured: Option<Ratio>,
    /// How busy each instance has lately been, in whole percent.
    instances: Vec<u8>,
    skew: Option<String>,
    hot_keys: Vec<KeyRow>,
}

#[derive(Serialize, JsonSchema)]
struct KeyRow {
    /// Its text if the job reveals keys, and otherwise a salted hash.
    key: String,
    share: Ratio,
    instances: u32,
}

#[derive(Debug, PartialEq, Serialize, JsonSchema)]
struct Ahead {
    forecaster: Forecaster,
    from: Time,
    step: Seconds,
    /// For all sources together: at `from`, a step later, and so on.
    likely: Vec<RecordsPerSec>,
    margin: Vec<RecordsPerSec>,
}

#[derive(Serialize, JsonSchema)]
struct Mark {
    at: Time,
    gist: String,
    undoing: bool,
}

/// One window's busy time can be far off, even below zero. Their sum is right.
pub fn averaged_over(period: Seconds) -> Seconds {
    (period * 3.0).max(Seconds(6.0))
}

pub fn of(
    config: &Config,
    fleet: &Fleet,
    job: &JobView,
    snapshots: &[Snapshot],
    journal: &[JournalEntry],
    samples: Option<Vec<Sample>>,
) -> JobPage {
    let diagnosis = job.diagnosis.as_ref();
    let applied = decision::changes(journal).map(|(_, change)| change);
    let applied = applied.filter(|it| matches!(it.stage, Stage::Applying | Stage::RollingBack));
    let marks = applied.map(|it| Mark {
        at: it.since,
        gist: wording::gist(&it.action),
        undoing: it.stage == Stage::RollingBack,
    });
    let is_advised =
        job.plan().is_some_and(|(.., change)| change.is_none_or(|it| it.stage.is_pending()));
    let recipe = job.recipe().filter(|_| is_advised);
    JobPage {
        at: fleet.at,
        summary: Summary::of_job(config, fleet, job),
        stale_since: diagnosis.filter(|_| job.stale).map(|it| it.at),
        findings: findings(fleet, job),
        setting: recipe.as_ref().and_then(Recipe::setting).map(Into::into),
        command: recipe.as_ref().and_then(Recipe::command).map(Into::into),
        operators: diagnosis.map(|it| operators(it, &job.skew, snapshots)).unwrap_or_default(),
        edges: diagnosis.map(|it| it.job.edges.clone()).unwrap_or_default(),
        samples,
        outlooks: job.forecast.iter().filter(|_| !job.stale).flat_map(outlooks).collect(),
        marks: marks.collect(),
        changes: decision::latest(fleet, journal),
    }
}

fn findings(fleet: &Fleet, job: &JobView) -> Vec<String> {
    if let Some(unreachable) = job.unreachable.as_ref().filter(|_| job.ended.is_none()) {
        return vec![unreachable.to_string()];
    }
    let mut lines = vec![match (&job.ended, &job.diagnosis) {
        (Some(state), _) => format!("The job has ended ({state}), so Tidegate leaves it alone."),
        (_, Some(diagnosis)) => diagnosis.cause.text(),
        _ => "The job has no diagnosis yet.".into(),
    }];
    lines.extend(job.diagnosis.iter().flat_map(|it| &it.other_causes).map(Wording::text));
    let is_content = job.advice == Some(Advice::NoChange(NoChange::RightSize))
        && job.state() == wording::label(&Cause::Healthy);
    lines.extend(job.hold().filter(|_| !is_content));
    if let Some(PlaceAdvice::NoChange(stay)) = &job.placement {
        lines.push(format!("Placement: {}", stay.text()));
    }
    lines.extend(job.restraints(fleet.pause_of_all, fleet.at));
    lines
}

fn operators(
    diagnosis: &Diagnosis,
    skew: &[SkewAdvice],
    snapshots: &[Snapshot],
) -> Vec<OperatorRow> {
    let job = &diagnosis.job;
    let alike = snapshots.iter().filter(|it| it.job.run.incarnation == job.run.incarnation);
    let windows = Vec::from_iter(alike.filter_map(|it| match &it.metrics {
        Metrics::Measured(window) if window.describes(job) => Some(window),
        _ => None,
    }));
    let rows = job.operators.iter().enumerate().map(|(at, operator)| {
        let load = diagnosis.load.as_ref().and_then(|it| it.operators.get(at));
        let skew = skew.iter().find(|it| it.skew.operator == operator.name);
        let keys = skew.iter().flat_map(|it| &it.skew.keys);
        let busy = |instance: usize| {
            let parts = windows
                .iter()
                .filter_map(|it| Some((it.operators[at].busy.as_ref()?[instance], it.length)));
            let (busy, all) = parts
                .map(|(share, length)| (length * share.0, length))
                .reduce(|a, b| (a.0 + b.0, a.1 + b.1))?;
            Some((100.0 * busy.over(all)?).clamp(0.0, 100.0).round() as u8)
        };
        OperatorRow {
            name: operator.name.clone(),
            parallelism: operator.parallelism,
            demand: load.map(|it| it.demand),
            busy: load.and_then(|it| it.busy),
            backpressured: load.map(|it| it.backpressured),
            instances: (0..operator.parallelism as usize).map_while(busy).collect(),
            skew: skew.map(Wording::text),
            hot_keys: keys
                .map(|it| KeyRow { key: it.text(), share: it.share, instances: it.fan_out })
                .collect(),
        }
    });
    rows.collect()
}

fn outlooks(forecast: &Forecast) -> impl Iterator<Item = Ahead> {
    let kinds: [fn(&SourceForecast) -> Option<&Outlook>; 2] =
        [|it| it.trend.as_ref(), |it| it.season.as_ref()];
    kinds.into_iter().filter_map(|kind| {
        let first = forecast.sources.iter().find_map(kind)?;
        // A source that has no such outlook is expected to stay as it is.
        let of_source = |source: &SourceForecast, steps: usize| {
            let point = kind(source).zip(steps.checked_sub(1));
            let point = point.and_then(|(it, at)| Some((*it.likely.get(at)?, *it.margin.get(at)?)));
            point.unwrap_or((source.now, RecordsPerSec::ZERO))
        };
        let of_all = |steps| {
            let points = forecast.sources.iter().map(|source| of_source(source, steps));
            points.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).unwrap_or_default()
        };
        let (likely, margin) = (0..=first.likely.len()).map(of_all).unzip();
        Some(Ahead {
            forecaster: first.forecaster,
            from: forecast.at,
            step: first.step,
            likely,
            margin,
        })
    })
}

#[cfg(test)]
mod tests {
    use proto_schemas::Target;

    use super::*;

    #[test]
    fn the_outlook_adds_up_the_sources_and_one_without_a_forecast_stays_level() {
        let rates = |all: &[f64]| Vec::from_iter(all.iter().copied().map(RecordsPerSec));
        let rising = Outlook {
            forecaster: Forecaster::Markov,
            trust: Ratio(0.5),
            step: Seconds(10.0),
            likely: rates(&[110.0, 120.0]),
            margin: rates(&[1.0, 2.0]),
        };
        let source = |now, trend| SourceForecast {
            id: String::new(),
            now: RecordsPerSec(now),
            channels: None,
            trend,
            season: None,
        };
        let sources = vec![source(5.0, None), source(100.0, Some(rising))];
        let forecast = Forecast { target: Target::new("a", "b"), at: Time::default(), sources };
        let all = Vec::from_iter(outlooks(&forecast).map(|it| (it.likely, it.margin)));
        assert_eq!(all, [(rates(&[105.0, 115.0, 125.0]), rates(&[0.0, 1.0, 2.0]))]);
    }
}
