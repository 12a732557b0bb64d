//! Which nodes of a pool to start, or to release.

use std::collections::BTreeMap;

use config::{Energy, Pool};
use proto_schemas::Action;
use proto_schemas::{
    Blocked, Change, EngineName, NoChange, NodeSnapshot, PlaceAdvice, Record, ScaleNodes, Seconds,
    Target, Time, Watts,
};
use serde::{Deserialize, Serialize};

/// For how long the nodes of a job that refused a restart are passed over.
const PASSED_OVER_FOR: Seconds = Seconds(600.0);

/// What the jobs want of the nodes now.
#[derive(Default)]
pub struct Demand {
    /// Free slots that each job needs.
    pub slots: BTreeMap<String, u32>,
    /// A job that the controller would not let restart.
    pub refused: Option<String>,
    /// A placement of executors, or its rollback, counts on the nodes as they are.
    pub rearranging: bool,
}

/// What is remembered of one pool.
#[derive(Default, Serialize, Deserialize)]
pub struct Spare {
    /// The fewest spare slots since each time, in order of time. So the counts rise.
    since: Vec<(Time, i64)>,
    seen: Time,
    /// When each job last refused a restart.
    refusals: BTreeMap<String, Time>,
    /// The base power of each node that has been seen, to predict a start by.
    base: BTreeMap<String, Watts>,
}

impl Demand {
    pub(crate) fn of(
        snapshot: &NodeSnapshot,
        records: &[&Record],
        advice: &[(Target, PlaceAdvice)],
    ) -> Self {
        let mut demand = Self::default();
        demand.slots.extend(
            snapshot.tenants.iter().filter(|it| it.slots.is_empty()).map(|it| (it.name.clone(), 1)),
        );
        for (record, name) in records.iter().filter_map(|it| Some((it, &it.target.as_ref()?.name)))
        {
            match &record.waiting {
                Some(Blocked::NoSlots { needed, .. })
                    if snapshot.tenants.iter().any(|it| it.name == *name) =>
                {
                    demand.slots.insert(name.clone(), *needed);
                }
                Some(Blocked::JobHolds { job, wait })
                    if !matches!(**wait, Blocked::Unsettled { .. } | Blocked::Approval) =>
                {
                    demand.refused = Some(job.clone());
                }
                _ => {}
            }
        }
        // Another node can help only a topology that has no empty one to go to.
        if snapshot.nodes.iter().all(|node| node.free_slots < node.slots) {
            let stuck =
                advice.iter().filter(|it| it.1 == PlaceAdvice::NoChange(NoChange::NothingFits));
            demand
                .slots
                .extend(stuck.take(1).map(|it| (it.0.name.clone(), snapshot.free_slots() + 1)));
        }
        demand.rearranging = records.iter().any(|record| {
            let under_way = |it: &Change| !it.stage.is_pending() || record.waiting.is_none();
            record
                .open
                .as_ref()
                .is_some_and(|it| matches!(it.action, Action::PlaceExecutors(_)) && under_way(it))
        });
        demand
    }
}

impl Spare {
    fn observe(&mut self, snapshot: &NodeSnapshot, spare: i64) {
        if proto_schemas::is_stale(self.seen, snapshot.period, snapshot.at) {
            self.since.clear();
        }
        self.seen = snapshot.at;
        let kept = self.since.partition_point(|it| it.1 < spare);
        let since = self.since.get(kept).map_or(snapshot.at, |it| it.0);
        self.since.truncate(kept);
        self.since.push((since, spare));
    }

    /// For how long at least this many slots have been spare.
    fn lasted(&self, slots: u32) -> Option<Seconds> {
        self.since.iter().find(|it| it.1 >= i64::from(slots)).map(|it| self.seen - it.0)
    }
}

/// Starts what the demand lacks, or else releases what has been spare for long enough.
pub fn plan_nodes(
    pool: &Pool,
    energy: &Energy,
    snapshot: &NodeSnapshot,
    demand: &Demand,
    spare: &mut Spare,
) -> PlaceAdvice {
    let (running, stopped): (Vec<_>, Vec<_>) =
        pool.nodes.iter().cloned().partition(|name| snapshot.nodes.iter().any(|it| it.is(name)));
    let wanted = demand.slots.values().map(|slots| i64::from(*slots)).sum::<i64>()
        + i64::from(pool.spare_slots);
    let over = i64::from(snapshot.free_slots()) - wanted;
    spare.observe(snapshot, over);
    spare.refusals.extend(demand.refused.clone().map(|job| (job, snapshot.at)));
    spare.refusals.retain(|_, at| snapshot.at - *at < PASSED_OVER_FOR);
    spare.base.retain(|name, _| pool.nodes.contains(name));
    spare.base.extend(
        running
            .iter()
            .map(|name| (name.clone(), base_power(energy, snapshot, std::slice::from_ref(name)))),
    );

    let short_by = u32::try_from(-over).unwrap_or(0);
    let count =
        (short_by.div_ceil(pool.slots) as usize).max(pool.min_nodes.saturating_sub(running.len()));
    let nodes: Vec<_> = stopped.into_iter().take(count).collect();
    if !nodes.is_empty() {
        let like_any = |name: &String| spare.base.get(name).or(spare.base.values().next()).copied();
        let (slots, jobs) =
            (pool.slots * nodes.len() as u32, demand.slots.keys().cloned().collect());
        return PlaceAdvice::ScaleNodes(ScaleNodes {
            release: false,
            slots,
            jobs,
            watts: nodes.iter().map(like_any).sum(),
            nodes,
        });
    }
    if short_by > 0 {
        return PlaceAdvice::NoChange(NoChange::PoolExhausted { short_by });
    }
    release(pool, energy, snapshot, running, spare)
        .filter(|_| !demand.rearranging)
        .unwrap_or(PlaceAdvice::NoChange(NoChange::AllNeeded))
}

fn release(
    pool: &Pool,
    energy: &Energy,
    snapshot: &NodeSnapshot,
    mut running: Vec<String>,
    spare: &Spare,
) -> Option<PlaceAdvice> {
    let most = running.len().saturating_sub(pool.min_nodes);
    let slots_of = |names: &[String]| snapshot.named(names).map(|node| node.slots).sum::<u32>();
    // Only Flink moves a job off a node by itself. On Storm a node goes once the placer has emptied it.
    running.retain(|name| {
        let mut tenants = snapshot.tenants_of(std::slice::from_ref(name));
        tenants.all(|it| {
            snapshot.engine == EngineName::FLINK && !spare.refusals.contains_key(&it.name)
        })
    });
    running.sort_by_cached_key(|name| {
        let names = std::slice::from_ref(name);
        let used: u32 =
            snapshot.named(names).map(|it| it.slots.saturating_sub(it.free_slots)).sum();
        (snapshot.tenants_of(names).count(), used, std::cmp::Reverse(name.clone()))
    });
    let lasted = |count: usize| spare.lasted(slots_of(&running[..count]));
    let counts = || 1..=most.min(running.len());
    let Some(count) =
        counts().rfind(|count| lasted(*count).is_some_and(|span| span >= pool.release_after))
    else {
        let left = pool.release_after - lasted(counts().next()?)?;
        return Some(PlaceAdvice::NoChange(NoChange::SpareTooBriefly { left }));
    };
    let mut nodes = running[..count].to_vec();
    nodes.sort();
    Some(PlaceAdvice::ScaleNodes(ScaleNodes {
        release: true,
        slots: slots_of(&nodes),
        jobs: snapshot.tenants_of(&nodes).map(|it| it.name.clone()).collect(),
        watts: Some(base_power(energy, snapshot, &nodes) * -1.0),
        nodes,
    }))
}

/// Of the hosts on which nothing else would be left.
fn base_power(energy: &Energy, snapshot: &NodeSnapshot, names: &[String]) -> Watts {
    let is_named = |node: &proto_schemas::Node| names.iter().any(|name| node.is(name));
    let emptied = snapshot
        .named(names)
        .filter(|node| snapshot.nodes.iter().all(|it| it.host != node.host || is_named(it)));
    let hosts: BTreeMap<_, _> =
        emptied.map(|it| (&it.host, energy.curve(&it.host, it.cores, it.memory).base())).collect();
    hosts.into_values().sum()
}
