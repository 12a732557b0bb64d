//! A month of one job on a virtual clock. The services' own functions learn from it, and what they
//! learn goes to a real sled and a real NATS, as does its journal.

use std::time::Duration;

use anyhow::Result;
use config::Config;
use proto_schemas::*;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;
use service_kit::Store;
use service_kit::bus::{Bucket, Bus};
use service_kit::local_nats::LocalNats;
use testbed::stand_in::{self, Job as Model};
use testbed::usage;

use crate::cost::USUAL;

const PERIOD: Seconds = Seconds(10.0);
const POLLS_A_DAY: u32 = 8640;
/// As in a fleet of a thousand.
const POLLS_A_SAVE: u32 = 25;
/// The load changes once in 20 minutes.
const CHURN: f64 = 1.0 / 120.0;
const DAYS: [u32; 6] = [1, 7, 14, 21, 28, 35];
const STAGES: [Stage; 5] =
    [Stage::Proposed, Stage::Approved, Stage::Applying, Stage::Verifying, Stage::Done];

pub async fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let nats = LocalNats::start(folder.path()).await?;
    let bus = Bus::connect(&LocalNats::address(folder.path())?, Duration::from_secs(10)).await?;
    bus.provision().await?;
    let mut store = Store::open(folder.path(), "store")?;
    let (config, mut random, mut now, mut entries) =
        (Config::default(), StdRng::seed_from_u64(1), Time::now(), 0);
    let mut model = Model::new(0, USUAL.operators, USUAL.width, now.millis());
    let (mut history, mut sources) =
        (discriminator::History::default(), receiver_allocator::Sources::default());
    let (mut learned, mut track) = (scaler::Learned::default(), console::Track::default());
    let streams = folder.path().join("nats/jetstream/$G/streams");
    println!(
        "\n| Day | Learned, kB | This process, peak MB | sled, MB | Learned in NATS, MB | Entries written | Journal, MB |"
    );
    println!("|---|---|---|---|---|---|---|");
    for poll in 1..=POLLS_A_DAY * DAYS[DAYS.len() - 1] {
        now = now + PERIOD;
        if random.random_bool(CHURN) {
            stand_in::change_load(&mut model, &mut random);
        }
        let (snapshot, policy) = (snapshot(&mut model, now, &mut random), &config.defaults);
        let Some(diagnosis) = history.diagnose(policy, snapshot) else { continue };
        track.add(&config, &diagnosis);
        let forecast = sources.forecast(policy, &diagnosis);
        let verdict = scaler::answer(policy, &diagnosis, forecast.as_ref(), &mut learned);
        if let Some(Advice::Propose(proposal)) = verdict.map(|it| it.advice) {
            model.requested = proposal.rescale.operators.iter().map(|it| it.to).collect();
            model.checkpoint(now.millis(), &mut random);
            bus.append(&STAGES.map(|stage| entry(&diagnosis, &proposal, stage, &mut entries)))
                .await?;
        }
        if poll % POLLS_A_SAVE != 0 && poll % POLLS_A_DAY != 0 {
            continue;
        }
        let bytes = save(&bus, &mut store, &(&history, &sources, &learned, &track)).await?;
        if poll % POLLS_A_DAY == 0 && DAYS.contains(&(poll / POLLS_A_DAY)) {
            println!(
                "| {} | {:.0} | {:.0} | {:.1} | {:.1} | {} | {:.1} |",
                poll / POLLS_A_DAY,
                bytes as f64 / 1000.0,
                usage::peak_megabytes(std::process::id())?,
                usage::megabytes_in(&folder.path().join("store")),
                usage::megabytes_in(&streams.join("KV_tidegate-learned")),
                grouped(entries),
                usage::megabytes_in(&streams.join("TIDEGATE_JOURNAL"))
            );
        }
    }
    nats.stop(std::time::Duration::from_secs(30)).await
}

async fn save(bus: &Bus, store: &mut Store, state: &impl Serialize) -> Result<usize> {
    store.put("job", state)?;
    store.flush();
    bus.put(Bucket::Learned, "job", state).await?;
    Ok(wire::encode(state, None)?.len())
}

fn entry(
    diagnosis: &Diagnosis,
    proposal: &Proposal,
    stage: Stage,
    entries: &mut u64,
) -> JournalEntry {
    let change = Change {
        id: diagnosis.target.change_id(diagnosis.at, 0),
        origin: Origin::Scaler(Box::new(proposal.rationale.clone())),
        action: proposal.rescale.clone().into(),
        stage,
        since: diagnosis.at,
        reason: None,
        effect: None,
        power: None,
        trace: None,
    };
    *entries += 1;
    let event = Event::Change(Box::new(change));
    JournalEntry {
        target: Some(diagnosis.target.clone()),
        number: *entries,
        at: diagnosis.at,
        event,
    }
}

/// The counters of an instance of each operator, and the backlog.
type Reading = (Vec<[f64; 4]>, f64);

/// Runs the model up to `now`.
fn snapshot(model: &mut Model, now: Time, random: &mut StdRng) -> Snapshot {
    let read = |model: &Model| {
        let instances =
            (0..model.sizes.len()).map(|at| model.instance(at)).collect::<Option<Vec<_>>>();
        instances.zip(model.shown.map(|it| it.backlog))
    };
    let before = read(model);
    model.refresh(now.millis(), random);
    let window = |((old, old_backlog), (new, backlog)): (Reading, Reading)| {
        let operator = |at: usize| {
            let (count, rate) = (model.sizes[at] as usize, |field: usize| {
                (new[at][field] - old[at][field]) / PERIOD.0
            });
            let growth = RecordsPerSec((backlog - old_backlog) / PERIOD.0 / count as f64);
            Instances {
                node: vec![0; count],
                input: vec![RecordsPerSec(rate(0)); count],
                output: vec![RecordsPerSec(rate(0)); count],
                busy: Some(vec![Ratio(rate(1) / 1000.0); count]),
                backpressured: vec![Ratio(rate(3) / 1000.0); count],
                backlog: (at == 0).then(|| {
                    vec![Some(Backlog { records: backlog as u64 / count as u64, growth }); count]
                }),
                ..Instances::default()
            }
        };
        Window {
            length: PERIOD,
            nodes: vec!["node".into()],
            operators: (0..new.len()).map(operator).collect(),
        }
    };
    let metrics = before
        .zip(read(model))
        .map(window)
        .map_or(Metrics::Missing(Gap::FirstReading), Metrics::Measured);
    Snapshot {
        target: Target::new("prod", "job-0"),
        at: now,
        period: PERIOD,
        job: job(model, now),
        metrics,
    }
}

fn job(model: &Model, now: Time) -> Job {
    let operator = |(at, &parallelism): (usize, &u32)| Operator {
        id: stand_in::id(at),
        name: format!("step-{at}"),
        parallelism,
        max_parallelism: 128,
        sharing_group: 0,
        partitions: None,
        split: None,
        pin: None,
    };
    let edge = |to| Edge {
        from: to - 1,
        to,
        routing: if to % 2 == 1 { Routing::Keyed } else { Routing::Spread },
    };
    Job {
        run: Run {
            id: stand_in::id(0),
            incarnation: model.attempt,
            up_for: now - Time::from_millis(model.up_since),
            ..Run::default()
        },
        operators: model.sizes.iter().enumerate().map(operator).collect(),
        edges: (1..model.sizes.len()).map(edge).collect(),
        cluster_offers: 100,
        ..Job::default()
    }
}
