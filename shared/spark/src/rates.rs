//! Rates from the difference between two reports.

use proto_schemas::{
    AppReport, Backlog, Gap, Instances, Metrics, Ratio, RecordsPerSec, Seconds, Window,
};

use crate::app::is_steady;

pub fn metrics(before: Option<&AppReport>, after: &AppReport) -> Metrics {
    if !is_steady(after) {
        let state =
            if after.running { "its receivers are changing" } else { "starting or stopping" };
        return Metrics::Missing(Gap::NotRunning { state: state.into() });
    }
    let ids = |app: &AppReport| app.receivers.iter().map(|it| it.id).collect::<Vec<_>>();
    let Some(before) = before.filter(|before| ids(before) == ids(after)) else {
        return Metrics::Missing(Gap::FirstReading);
    };
    window(before, after).map_or(Metrics::Missing(Gap::Stale), Metrics::Measured)
}

/// `None` if a clock has stood still, as that of a receiver whose executor has died does.
fn window(before: &AppReport, after: &AppReport) -> Option<Window> {
    let span =
        |from: u64, to: u64| Some(to.checked_sub(from)? as f64 / 1000.0).filter(|it| *it >= 0.05);
    let (length, count) = (span(before.up_ms, after.up_ms)?, after.receivers.len());
    let mut read = 0.0;
    for (old, new) in before.receivers.iter().zip(&after.receivers) {
        read += new.stored.checked_sub(old.stored)? as f64 / span(old.up_ms, new.up_ms)?;
    }
    // Readers share one source, so which of them gets a record is chance, and says nothing of load.
    let each = vec![RecordsPerSec(read / count as f64); count];
    let backlog = before.backlog.zip(after.backlog).map(|(old, new)| Backlog {
        records: new / count as u64,
        growth: RecordsPerSec((new as f64 - old as f64) / length / count as f64),
    });
    let fill =
        after.receivers.iter().map(|it| f64::from(it.buffered) / f64::from(it.buffer_size.max(1)));
    let receivers = Instances {
        cpu: None,
        node: vec![0; count],
        input: each.clone(),
        output: each,
        busy: Some(fill.map(|fill| Ratio(fill.min(1.0))).collect()),
        backpressured: vec![Ratio::ZERO; count],
        backlog: backlog.map(|backlog| vec![Some(backlog); count]),
        queued: None,
        lag: None,
        watermarks: None,
    };
    let (old, new) = (&before.batches, &after.batches);
    let batches = Instances {
        cpu: None,
        node: vec![0],
        input: vec![RecordsPerSec(new.processed.checked_sub(old.processed)? as f64 / length)],
        output: vec![RecordsPerSec::ZERO],
        busy: Some(vec![Ratio((new.busy_ms as f64 - old.busy_ms as f64) / 1000.0 / length)]),
        backpressured: vec![Ratio::ZERO],
        backlog: None,
        queued: Some(new.waiting),
        lag: None,
        watermarks: None,
    };
    Some(Window { length: Seconds(length), nodes: Vec::new(), operators: vec![receivers, batches] })
}

#[cfg(test)]
mod tests {
    use proto_schemas::ReceiverReport;

    use super::*;

    fn app(up_ms: u64, backlog: u64, receivers: &[(u64, u64, u64)]) -> AppReport {
        let receiver =
            |&(id, up_ms, stored)| ReceiverReport { id, up_ms, stored, ..Default::default() };
        let receivers = receivers.iter().map(receiver).collect();
        AppReport {
            up_ms,
            running: true,
            most: 4,
            backlog: Some(backlog),
            receivers,
            ..Default::default()
        }
    }

    #[test]
    fn each_receiver_is_timed_by_its_own_clock_and_the_backlog_is_shared_out() {
        let after = app(2000, 400, &[(1, 2000, 1000), (2, 1000, 100)]);
        let Metrics::Measured(window) = metrics(Some(&app(0, 0, &[(1, 0, 0), (2, 0, 0)])), &after)
        else {
            panic!("no rates")
        };
        let backlog = Some(Backlog { records: 200, growth: RecordsPerSec(100.0) });
        assert_eq!(window.operators[0].input, [RecordsPerSec(300.0); 2]);
        assert_eq!(window.operators[0].backlog, Some(vec![backlog; 2]));
        assert!(window.describes(&crate::app::job(&after)));
    }

    #[test]
    fn a_dead_or_relaunched_receiver_gives_no_rates() {
        let before = app(0, 0, &[(1, 500, 50)]);
        let gaps =
            [(1, 500, 50), (2, 900, 70)].map(|it| metrics(Some(&before), &app(2000, 0, &[it])));
        assert_eq!(gaps, [Gap::Stale, Gap::FirstReading].map(Metrics::Missing));
    }
}
