//! A job and a rescale of it, for unit tests to vary.

use config::{Mode, Policy};
use proto_schemas::*;

use crate::State;

/// Seconds from now.
pub fn at(seconds: f64) -> Time {
    Time::from_millis(1_800_000_000_000) + Seconds(seconds)
}

pub fn job(parallelism: u32) -> Job {
    let operator = |name: &str, parallelism| Operator {
        id: name.into(),
        name: name.into(),
        parallelism,
        max_parallelism: 128,
        sharing_group: 0,
        partitions: None,
        split: None,
        pin: None,
    };
    Job { operators: vec![operator("source", 1), operator("work", parallelism)], ..Job::default() }
}

/// In auto mode, with a fresh diagnosis of the job at this parallelism.
pub fn state(parallelism: u32) -> State {
    let policy = Policy { mode: Mode::Auto, ..Policy::default() };
    let mut state = State::new(Record::default(), policy, "", at(0.0));
    let operators = vec![OperatorLoad::default(); 2];
    state.diagnosis = Some(Diagnosis {
        target: Target::new("prod", "orders"),
        at: at(0.0),
        period: Seconds(10.0),
        objective: Seconds(60.0),
        job: job(parallelism),
        cause: Cause::Healthy,
        other_causes: Vec::new(),
        triggers: Vec::new(),
        load: Some(Load { window: Seconds(10.0), operators, ..Load::default() }),
    });
    state
}

pub fn diagnosis(state: &mut State) -> &mut Diagnosis {
    state.diagnosis.as_mut().unwrap()
}

pub fn load(state: &mut State) -> &mut Load {
    diagnosis(state).load.as_mut().unwrap()
}

/// The rates are the arrivals and the capacity before, and the predicted capacity.
pub fn rationale(motive: Motive, rates: [f64; 3]) -> Rationale {
    let [arrival, before, predicted] = rates.map(RecordsPerSec);
    Rationale {
        motive,
        evidence: Evidence {
            cause: Cause::Healthy,
            arrival,
            capacity: Some(before),
            backlog: None,
            lag: None,
            expected: None,
            yields: Default::default(),
            undivided_arrivals: Default::default(),
        },
        prediction: Prediction {
            capacity: Some(predicted),
            utilisation: Ratio(0.8),
            restart: Seconds(5.0),
            peak_lag: Seconds(5.0),
            drains_in: None,
        },
        limit: None,
    }
}

pub fn by_scaler() -> Origin {
    Origin::Scaler(Box::new(rationale(Motive::Objective, [1.0; 3])))
}

pub fn rescale(from: u32, to: u32) -> Rescale {
    Rescale::new(&job(from), &[1, to])
}

/// It was proposed a minute ago.
pub fn change(origin: Origin) -> Change {
    Change {
        id: "id".into(),
        origin,
        action: Action::Rescale(rescale(2, 4)),
        stage: Stage::Proposed,
        since: at(-60.0),
        reason: None,
        effect: None,
        power: None,
        trace: None,
    }
}
