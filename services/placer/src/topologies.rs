//! Whether to propose a new placement for each topology of a Storm cluster.

use config::{Config, Mode, PlacerKind};
use proto_schemas::Action;
use proto_schemas::{
    Gap, NoChange, NodeSnapshot, PlaceAdvice, PlaceExecutors, Record, Target, Watts, Worker,
};
use serde::{Deserialize, Serialize};

use crate::board::Board;
use crate::problem::CPU;
use crate::search::pays;
use crate::{Problem, Site, erdm, place};

/// A saving waits until the workers have run for this many windows, since a new JVM uses more CPU.
const SETTLE_WINDOWS: f64 = 3.0;

/// The plans last proposed, by run id. They are repeated while they hold, so that they keep their ids.
#[derive(Default, Serialize, Deserialize)]
pub struct Standing(std::collections::BTreeMap<String, Vec<Worker>>);

impl Standing {
    pub fn review(
        &mut self,
        config: &Config,
        snapshot: &NodeSnapshot,
        records: &[&Record],
    ) -> Vec<(Target, PlaceAdvice)> {
        let Some(storm) = config.storm.get(&snapshot.cluster) else { return Vec::new() };
        let earlier = std::mem::take(&mut self.0);
        let rearranging = |record: &&&Record| {
            record.open.as_ref().is_some_and(|it| {
                matches!(it.action, Action::PlaceExecutors(_)) && !it.stage.is_pending()
            })
        };
        // One topology moves at a time, since each plan takes the others to stay where they are.
        let mut ahead = records.iter().find(rearranging).and_then(|it| it.target.clone());
        let mut advice = Vec::new();
        for (at, tenant) in snapshot.tenants.iter().enumerate() {
            let target = Target::new(&snapshot.cluster, &tenant.name);
            let policy = config.policy(&target);
            let site = Site { storm, energy: &config.energy, spread: policy.spread };
            let planned = match (Problem::new(site, snapshot, at), &ahead) {
                _ if policy.placer == PlacerKind::Off => Err(NoChange::Off),
                (_, Some(other)) if *other != target => {
                    Err(NoChange::Queued { behind: other.name.clone() })
                }
                (None, _) => Err(NoChange::NoMetrics { gap: Gap::FirstReading }),
                (Some(problem), _) => {
                    plan(&problem, site, policy.placer, &tenant.run_id, earlier.get(&tenant.run_id))
                }
            };
            if let Ok(it) = &planned {
                self.0.insert(tenant.run_id.clone(), it.to.clone());
                // Advice, or a change that waits for something, takes no room yet.
                let waits = records
                    .iter()
                    .any(|it| it.target.as_ref() == Some(&target) && it.waiting.is_some());
                ahead = ahead.or((policy.mode == Mode::Auto && !waits).then(|| target.clone()));
            }
            advice.push((
                target,
                planned.map_or_else(PlaceAdvice::NoChange, PlaceAdvice::PlaceExecutors),
            ));
        }
        advice
    }
}

fn plan(
    problem: &Problem,
    site: Site,
    kind: PlacerKind,
    run_id: &str,
    standing: Option<&Vec<Worker>>,
) -> Result<PlaceExecutors, NoChange> {
    let (now, layout) = (Board::of(problem, &problem.current), problem.layout);
    let stay = NoChange::NotWorthTheRestart { now: now.footprint() };
    let (overloaded, left) =
        (now.is_overloaded(), site.storm.window * SETTLE_WINDOWS - layout.up_for);
    if left.0 > 0.0 && (!overloaded || layout.up_for < site.storm.window * 2.0) {
        return Err(NoChange::Settling { left: Some(left) });
    }
    let is_wanted = |plan: &Vec<usize>| {
        problem.moves(plan) > 0 && (kind == PlacerKind::Erdm || overloaded || pays(problem, plan))
    };
    let kept = standing
        .and_then(|it| problem.plan_of(it))
        .filter(|plan| problem.allows(plan) && is_wanted(plan));
    let plan = match (kept, kind) {
        (Some(plan), _) => plan,
        (None, PlacerKind::Erdm) => erdm::place(problem),
        (None, _) => {
            place(problem).ok_or(if overloaded { NoChange::NothingFits } else { stay.clone() })?
        }
    };
    if !is_wanted(&plan) {
        return Err(stay);
    }
    let then = Board::of(problem, &plan);
    let all_on = |board: &Board| -> Watts {
        problem.bins.iter().zip(&board.loads).map(|(bin, load)| bin.watts(Some(load[CPU]))).sum()
    };
    Ok(PlaceExecutors {
        run_id: run_id.into(),
        from: layout.workers.clone(),
        to: problem.workers(&plan),
        before: now.footprint(),
        after: then.footprint(),
        moves: problem.moves(&plan),
        overloaded,
        watts: all_on(&then) - all_on(&now),
    })
}
