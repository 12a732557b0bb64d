//! Rates from the difference between two readings of Flink's accumulated counters. Its own
//! per-second gauges average over a minute, and mislead after a restart.

use std::collections::BTreeMap;

use proto_schemas::{
    Backlog, Gap, Instances, Job, Ratio, RecordsPerSec, Seconds, Window, printable,
};

use crate::buffers;
use crate::reading::{Counters, Reading};
use crate::replies::Subtask;

impl Counters {
    /// `None` if Flink has no counters for this attempt. Just after a restart it may serve the
    /// previous attempt's as complete, which shows in a clock that is older than the attempt.
    pub fn of(subtask: &Subtask) -> Option<Self> {
        let io = &subtask.metrics;
        let counters = Self {
            node: printable(&subtask.taskmanager_id, 120),
            finished: subtask.status == "FINISHED",
            running: subtask.status_duration.running as f64,
            bytes_in: io.read_bytes,
            records_in: io.read_records,
            records_out: io.write_records,
            busy: io.accumulated_busy_time.as_f64(),
            idle: io.accumulated_idle_time as f64,
            backpressured: io.accumulated_backpressured_time as f64,
            source: None,
        };
        let current =
            counters.clock().is_none_or(|clock| clock <= subtask.duration as f64 * 1.01 + 1000.0);
        (counters.finished || io.read_records_complete && io.write_records_complete && current)
            .then_some(counters)
    }

    /// When the counters were sampled, which may be well before they were requested.
    fn clock(&self) -> Option<f64> {
        self.busy.filter(|_| !self.finished).map(|busy| busy + self.idle + self.backpressured)
    }

    fn backlog(&self) -> Option<u64> {
        self.source?.backlog
    }
}

impl Reading {
    /// How old its newest and its oldest counters are. Each JobManager, a standby too, answers from
    /// its own copy of the metrics, which is as old as the request that it had before.
    pub fn ages(&self) -> (Seconds, Seconds) {
        let age = |it: &Counters| Some(Seconds((it.running - it.clock()?).max(0.0) / 1000.0));
        let ages = || self.subtasks.iter().flatten().filter_map(age);
        (ages().reduce(Seconds::min).unwrap_or_default(), ages().fold(Seconds::ZERO, Seconds::max))
    }

    /// How long before its vertex was read a source's own metrics were taken. It is below zero for
    /// those of a later refresh.
    pub fn age_of(&self, source: usize) -> Option<Seconds> {
        let age = |it: &Counters| {
            let (clock, own) = (it.clock()?, it.source?.clock?);
            Some(Seconds(((it.running - clock).max(0.0) - (own - clock)) / 1000.0))
        };
        self.subtasks[source].iter().filter_map(age).reduce(Seconds::min)
    }
}

/// `elapsed` is the wall-clock time between the readings.
pub fn window(
    job: &Job,
    before: &Reading,
    reading: &Reading,
    elapsed: Seconds,
) -> Result<Window, Gap> {
    let (before, after) = (&before.subtasks, &reading.subtasks);
    if !before.iter().map(Vec::len).eq(after.iter().map(Vec::len)) {
        return Err(Gap::FirstReading);
    }
    let pairs = || before.iter().flatten().zip(after.iter().flatten());
    let comparable = |(old, new): (&Counters, &Counters)| {
        new.finished
            || new.records_in >= old.records_in
                && new.records_out >= old.records_out
                && new.source.map(|it| it.read) >= old.source.map(|it| it.read)
                && new.source.is_some() == old.source.is_some()
                && new.backlog().is_some() == old.backlog().is_some()
    };
    let mut spans: Vec<_> = pairs().filter_map(|(old, new)| span(old, new)).collect();
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let of_sources = pairs().filter_map(|(old, new)| source_span(old, new));
    if of_sources.chain(spans.first().copied()).any(|span| span < Seconds(0.05)) {
        return Err(Gap::Stale);
    }
    if !pairs().all(comparable) {
        return Err(Gap::FirstReading);
    }
    let length = spans.get(spans.len() / 2).copied().unwrap_or(elapsed).max(Seconds(0.05));
    let mut nodes = BTreeMap::new();
    for counters in after.iter().flatten() {
        let next = nodes.len() as u32;
        nodes.entry(counters.node.as_str()).or_insert(next);
    }
    let operators = (0..after.len()).map(|operator| Instances {
        cpu: None,
        node: after[operator].iter().map(|it| nodes[it.node.as_str()]).collect(),
        ..rates(&before[operator], &after[operator], job.is_source(operator), length)
    });
    let mut operators: Vec<_> = operators.collect();
    for operator in 0..operators.len() {
        operators[operator].queued = buffers::queued(job, reading, &operators, operator);
    }
    let mut names: Vec<_> = nodes.keys().map(|name| name.to_string()).collect();
    names.sort_by_key(|name| nodes[name.as_str()]);
    Ok(Window { length, nodes: names, operators })
}

fn span(old: &Counters, new: &Counters) -> Option<Seconds> {
    Some(Seconds((new.clock()? - old.clock()?) / 1000.0))
}

fn source_span(old: &Counters, new: &Counters) -> Option<Seconds> {
    Some(Seconds((new.source?.clock? - old.source?.clock?) / 1000.0)).filter(|_| !new.finished)
}

fn rates(before: &[Counters], after: &[Counters], is_source: bool, length: Seconds) -> Instances {
    let mut instances = Instances::default();
    let (mut busy, mut backlog) = (Vec::new(), Vec::new());
    for (old, new) in before.iter().zip(after) {
        // A finished instance counts as idle, whatever became of its counters.
        let old = if new.finished { new } else { old };
        let seconds = span(old, new).unwrap_or(length).0;
        let rate = |old: u64, new: u64| RecordsPerSec((new as f64 - old as f64) / seconds);
        let share = |old: f64, new: f64| Ratio((new - old) / 1000.0 / seconds);
        let output = rate(old.records_out, new.records_out);
        let source_seconds = source_span(old, new).map_or(seconds, |span| span.0);
        let source_rate =
            |old: u64, new: u64| RecordsPerSec((new as f64 - old as f64) / source_seconds);
        instances.input.push(match old.source.zip(new.source) {
            Some((old, new)) => source_rate(old.read, new.read),
            None if is_source => output,
            None => rate(old.records_in, new.records_in),
        });
        instances.output.push(output);
        instances.backpressured.push(share(old.backpressured, new.backpressured));
        let measured = old.busy.zip(new.busy).map(|(old, new)| share(old, new));
        busy.push(measured.or(new.finished.then_some(Ratio::ZERO)));
        let grown = |(old, records)| Backlog { records, growth: source_rate(old, records) };
        backlog.push(old.backlog().zip(new.backlog()).map(grown));
    }
    instances.busy = busy.into_iter().collect();
    instances.backlog = backlog.iter().any(Option::is_some).then_some(backlog);
    instances
}

#[cfg(test)]
mod tests {
    use proto_schemas::{Edge, Routing};

    use super::*;
    use crate::reading::SourceCounters;

    fn counters(records: u64, busy: Option<f64>, idle: f64) -> Vec<Counters> {
        vec![Counters {
            records_in: records,
            records_out: records,
            busy,
            idle,
            ..Counters::default()
        }]
    }

    fn between(before: Vec<Vec<Counters>>, after: Vec<Vec<Counters>>) -> Result<Window, Gap> {
        let [before, after] =
            [before, after].map(|subtasks| Reading { subtasks, ..Reading::default() });
        let edges = vec![Edge { from: 0, to: 1, routing: Routing::Spread }];
        window(&Job { edges, ..Job::default() }, &before, &after, Seconds(9.0))
    }

    #[test]
    fn rates_follow_the_counters_own_clock_and_a_legacy_source_borrows_it() {
        let window = between(
            vec![counters(0, None, 0.0), counters(0, Some(0.0), 0.0)],
            vec![counters(1000, None, 0.0), counters(800, Some(1600.0), 400.0)],
        );
        let [source, map] = &window.unwrap().operators[..] else { panic!("two operators") };
        assert_eq!((source.input[0], &source.busy), (RecordsPerSec(500.0), &None));
        assert_eq!((map.input[0], &map.busy), (RecordsPerSec(400.0), &Some(vec![Ratio(0.8)])));
        assert_eq!(map.queued, Some(200));
    }

    #[test]
    fn a_source_whose_metrics_come_from_a_later_refresh_keeps_its_true_rates() {
        let reading = |clock, later: f64| {
            let (read, backlog) = ((clock + later) as u64, Some(2 * (clock + later) as u64));
            let source = Some(SourceCounters { read, backlog, clock: Some(clock + later) });
            let rest = counters(0, Some(0.0), clock);
            vec![vec![Counters { source, ..rest[0].clone() }], rest]
        };
        let source =
            between(reading(1000.0, 0.0), reading(3000.0, 10_000.0)).unwrap().operators.remove(0);
        let growth = source.backlog.unwrap()[0].unwrap().growth;
        assert_eq!((source.input[0], growth), (RecordsPerSec(1000.0), RecordsPerSec(2000.0)));
    }

    #[test]
    fn busy_time_that_goes_down_corrects_the_earlier_windows() {
        let reading = |busy, idle| vec![counters(0, Some(busy), idle); 2];
        let window = between(reading(4000.0, 0.0), reading(0.0, 5000.0)).unwrap();
        assert_eq!(window.operators[1].busy, Some(vec![Ratio(-4.0)]));
    }

    #[test]
    fn an_older_copy_of_the_counters_is_stale_and_shows_its_age() {
        let reading = |records, idle| vec![counters(records, Some(0.0), idle); 2];
        assert_eq!(between(reading(50, 9000.0), reading(10, 2000.0)), Err(Gap::Stale));
        let subtask =
            |idle| Counters { running: 60_000.0, ..counters(0, Some(0.0), idle).remove(0) };
        let subtasks = vec![vec![subtask(59_000.0), subtask(20_000.0)]];
        assert_eq!(
            Reading { subtasks, ..Reading::default() }.ages(),
            (Seconds(1.0), Seconds(40.0))
        );
    }

    #[test]
    fn cached_counters_and_counters_that_began_again_give_no_rates() {
        let reading = |records, idle| vec![counters(records, Some(0.0), idle); 2];
        assert_eq!(between(reading(50, 1000.0), reading(50, 1000.0)), Err(Gap::Stale));
        assert_eq!(between(reading(50, 1000.0), reading(10, 2000.0)), Err(Gap::FirstReading));
    }
}
