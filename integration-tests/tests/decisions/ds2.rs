//! The `ds2` policy against the answers of DS2's own program, on its real Flink logs.

use std::path::Path;

use proto_schemas::*;
use wording::Wording;

use crate::rig::policy;

const OPERATORS: [&str; 3] = ["Source: Custom Source", "Splitter FlatMap", "Count -> Latency Sink"];
const INSTANCES_IN_AN_EPOCH: usize = 4;

/// Operator, instance, instances, timestamp, true processing and output rates, then observed ones.
type LogLine = (String, u32, u32, u64, f64, f64, f64, f64);

fn snapshot(log: &Path, epoch: usize, source_rate: Option<f64>) -> Snapshot {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).comment(Some(b'#')).from_path(log).unwrap();
    let lines: Vec<LogLine> = reader
        .deserialize()
        .map(Result::unwrap)
        .skip(epoch * INSTANCES_IN_AN_EPOCH)
        .take(INSTANCES_IN_AN_EPOCH)
        .collect();
    let columns = OPERATORS.map(|operator| {
        let mut instances = Instances::default();
        for &(_, _, _, _, true_in, true_out, seen_in, seen_out) in
            lines.iter().filter(|line| line.0 == operator)
        {
            let is_source = operator == OPERATORS[0];
            let (read, true_rate) =
                if is_source { (seen_out, true_out) } else { (seen_in, true_in) };
            instances.node.push(0);
            instances.input.push(RecordsPerSec(read));
            instances.output.push(RecordsPerSec(seen_out));
            instances.busy.get_or_insert_default().push(Ratio(read / true_rate));
            instances.backpressured.push(Ratio::ZERO);
            // DS2 is told the source's rate. Tidegate sees it as reads plus the growth of the backlog.
            let growth = RecordsPerSec(source_rate.unwrap_or(true_rate) - read);
            instances.backlog = is_source.then(|| vec![Some(Backlog { records: 0, growth })]);
        }
        instances
    });
    let operator = |(name, instances): (&&str, &Instances)| Operator {
        id: name.to_string(),
        name: name.to_string(),
        parallelism: instances.input.len() as u32,
        max_parallelism: 128,
        sharing_group: 0,
        partitions: None,
        split: None,
        pin: None,
    };
    let edges = vec![
        Edge { from: 0, to: 1, routing: Routing::Spread },
        Edge { from: 1, to: 2, routing: Routing::Keyed },
    ];
    Snapshot {
        target: Target::new("log", "word count"),
        at: Time::from_millis(10_000),
        period: Seconds(10.0),
        job: Job {
            operators: OPERATORS.iter().zip(&columns).map(operator).collect(),
            edges,
            ..Job::default()
        },
        metrics: Metrics::Measured(Window {
            length: Seconds(10.0),
            nodes: vec!["node".into()],
            operators: columns.into(),
        }),
    }
}

#[test]
fn the_ds2_policy_gives_all_52_published_answers() {
    let Some(folder) = integration_tests::test_data("ds2") else { return };
    let policy = policy("scaler = 'ds2'");
    let mut answers = 0;
    for row in
        csv::Reader::from_path(folder.join("expected_parallelism.csv")).unwrap().deserialize()
    {
        let (log, source_rate, epoch, splitter, count): (String, Option<f64>, usize, u32, u32) =
            row.unwrap();
        let snapshot = snapshot(&folder.join(&log), epoch, source_rate);
        let diagnosis = discriminator::History::default().diagnose(&policy, snapshot).unwrap();
        let chosen =
            match scaler::answer(&policy, &diagnosis, None, &mut scaler::Learned::default())
                .unwrap()
                .advice
            {
                Advice::Propose(proposal) => {
                    proposal.rescale.operators.iter().map(|resize| resize.to).collect()
                }
                Advice::NoChange(NoChange::RightSize) => diagnosis.job.parallelism(),
                Advice::NoChange(hold) => panic!("{}", hold.text()),
            };
        assert_eq!(
            chosen[1..],
            [splitter, count],
            "{log}, epoch {epoch}, source rate {source_rate:?}"
        );
        answers += 1;
    }
    assert_eq!(answers, 52);
}
