//! The jobs in advise mode, ranked by what following the advice would have gained.

use std::collections::HashMap;

use config::{Config, Mode};
use fleet::{Fleet, JobView};
use proto_schemas::{Joules, Saving, Target, Watts};
use schemars::JsonSchema;
use serde::Serialize;
use wording::Wording;

#[derive(Serialize, JsonSchema)]
pub struct Savings {
    /// Every console replica has answered.
    complete: bool,
    /// By lateness avoided, and then by slots freed.
    jobs: Vec<Gain>,
}

#[derive(Serialize, JsonSchema)]
struct Gain {
    key: String,
    target: Target,
    saving: Saving,
    /// Modelled: the idle power of the freed slots, were their machines released.
    kwh: Option<f64>,
    cost: Option<f64>,
    /// What stands between the job and auto mode, apart from the mode itself.
    lacks: Vec<String>,
}

pub fn of(
    config: &Config,
    fleet: &Fleet,
    savings: &HashMap<String, Saving>,
    complete: bool,
) -> Savings {
    let per_slot: HashMap<_, _> = fleet
        .clusters
        .iter()
        .filter_map(|it| {
            let (draw, slots) = (fleet.draw_of_cluster(&it.cluster)?, it.slots?.total);
            let base = draw.watts - draw.jobs.values().copied().sum::<Watts>();
            (slots > 0).then(|| (&it.cluster, base.max(Watts::ZERO) / f64::from(slots)))
        })
        .collect();
    let gain = |job: &JobView| {
        let (key, target) = (job.target.key(), job.target.clone());
        let saving = *savings.get(&key).filter(|_| config.mode(&target) == Mode::Advise)?;
        let kwh = per_slot.get(&target.cluster).map(|watts| Joules(watts.0 * saving.freed).kwh());
        let blockers = &job.diagnosis.as_ref()?.job.blockers;
        let mut lacks = Vec::from_iter(blockers.iter().map(Wording::text));
        if job.load().is_some_and(|load| load.lag.is_none()) {
            lacks.push(
                "No source reports a backlog, so it would be scaled on utilisation alone.".into(),
            );
        }
        Some(Gain {
            key,
            target,
            saving,
            kwh,
            cost: kwh.and_then(|it| config.energy.cost(it)),
            lacks,
        })
    };
    let mut jobs = Vec::from_iter(fleet.jobs.iter().filter_map(gain));
    jobs.sort_by(|Gain { saving: a, .. }, Gain { saving: b, .. }| {
        b.late_avoided.0.total_cmp(&a.late_avoided.0).then(b.freed.total_cmp(&a.freed))
    });
    Savings { complete, jobs }
}
