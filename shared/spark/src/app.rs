//! A Spark Streaming application as a job of two operators: its receivers, and its batches.

use proto_schemas::{
    AppReport, Deployment, Edge, EngineName, Job, Operator, ReceiverReport, Routing, Run, Seconds,
    Time,
};

/// The id of the one operator that can be resized.
pub const RECEIVERS: &str = "receivers";
const BATCHES: &str = "batches";

pub fn reading(app: &AppReport) -> impl Iterator<Item = &ReceiverReport> {
    app.receivers.iter().filter(|receiver| !receiver.draining)
}

pub fn is_steady(app: &AppReport) -> bool {
    app.running && !app.receivers.is_empty() && reading(app).count() == app.receivers.len()
}

/// Its slots are cores: one for each receiver, and one that is always left to the batches.
pub fn job(app: &AppReport) -> Job {
    let count = reading(app).count() as u32;
    let operator = |name: &str, parallelism, max_parallelism, sharing_group| Operator {
        id: name.into(),
        name: name.into(),
        parallelism,
        max_parallelism,
        sharing_group,
        partitions: None,
        split: None,
        pin: None,
    };
    let youngest = reading(app).map(|receiver| receiver.up_ms).min().unwrap_or(0);
    Job {
        engine: EngineName::SPARK,
        run: Run {
            id: app.id.clone(),
            submitted: Time::from_millis(app.started_ms),
            incarnation: reading(app).fold(0, |hash, it| hash.wrapping_mul(31) ^ it.id as u32),
            up_for: Seconds(youngest as f64 / 1000.0),
            ..Run::default()
        },
        operators: vec![
            operator(RECEIVERS, count, app.most.max(count), 0),
            operator(BATCHES, 1, 1, 1),
        ],
        edges: vec![Edge { from: 0, to: 1, routing: Routing::Spread }],
        cluster_offers: app.cores.saturating_sub(count + 1),
        ..Job::default()
    }
}

pub fn deployment(app: &AppReport) -> Deployment {
    let sizes = |receivers| [(RECEIVERS.into(), receivers), (BATCHES.into(), 1)].into();
    Deployment {
        run_id: app.id.clone(),
        submitted: Time::from_millis(app.started_ms),
        steady: is_steady(app),
        running: sizes(reading(app).count() as u32),
        requested: sizes(app.wanted),
        restarts: false,
        replays: false,
        checkpoint: None,
        checkpointing: false,
        checkpoints_failing: false,
        savepointing: false,
        rescales_on_checkpoint: false,
    }
}
