//! The sizes that are worth comparing: for each of a rising series of rates, the least that carries it.

use dataflow::pressure::fewest_readers;
use proto_schemas::{Job, RecordsPerSec, Seconds, ServiceTime};

use crate::later::Size;
use crate::model::{Group, Model};

/// Each size carries at least this multiple of the one before. Capacity is not known more finely.
const APART: f64 = 1.04;
/// No vertex is sized for more than this multiple of what the most limited one can pass on.
const PAST_A_LIMIT: f64 = 1.15;
/// Stands for the capacity of a job in which nothing is known to take any time.
const UNLIMITED: f64 = 1e15;
/// Vertices whose busy time fills whole subtasks to within this are not given another.
const BUSY_ERROR: f64 = 0.05;
/// A vertex that has had records within this time, and has none now, is taken to wait for a window to fire.
const LONGEST_WINDOW: Seconds = Seconds(600.0);

#[derive(Clone)]
pub struct Candidate {
    pub parallelism: Vec<u32>,
    pub size: Size,
    /// The rate that it was sized for.
    rate: f64,
}

pub struct Candidates<'a> {
    model: &'a Model<'a>,
    /// Each vertex's demand for one source record a second.
    pub unit: Vec<RecordsPerSec>,
    /// The fewest subtasks that each vertex may be shrunk to.
    floors: Vec<u32>,
}

pub fn affordable(job: &Job) -> u32 {
    job.slots().saturating_add(job.idle_slots).saturating_add(job.cluster_offers)
}

impl<'a> Candidates<'a> {
    /// No vertex is shrunk below what it has done in the last `lookback`. Without one, none is shrunk.
    pub fn new(model: &'a Model<'a>, lookback: Option<Seconds>) -> Self {
        let even = 1.0 / model.sources.len() as f64;
        let share =
            |rate: &RecordsPerSec| RecordsPerSec(rate.over(model.arrival()).unwrap_or(even));
        let unit = model.demand_at(&Vec::from_iter(model.level.rates.iter().map(share)));
        let floors =
            lookback.map_or_else(|| model.sizes(|group| group.base), |it| floors(model, it));
        Self { model, unit, floors }
    }

    pub fn demand(&self, rate: f64) -> Vec<RecordsPerSec> {
        self.unit.iter().map(|it| *it * rate).collect()
    }

    pub fn size_of(&self, parallelism: &[u32]) -> Size {
        let capacity = (1.0 / self.model.utilisation(parallelism, &self.unit)).min(UNLIMITED);
        Size { slots: self.model.job.slots_for(parallelism).into(), capacity }
    }

    /// A vertex grows only for what is certain in its service time, and shrinks only as far as the
    /// doubt in it allows. `least` has a parallelism that is known not to be too high.
    fn carrying(&self, rate: f64, least: &[u32]) -> Candidate {
        let (model, demand) = (self.model, self.demand(rate));
        let parallelism = model.sizes(|group| {
            let group = Group { least: least[group.members[0]].max(group.least), ..group.clone() };
            match model.fit(&group, &demand, 1.0, ServiceTime::proven).0 {
                grown if grown >= group.base => grown,
                _ => model.fit(&group, &demand, 1.0, ServiceTime::cautious).0.min(group.base),
            }
        });
        Candidate { size: self.size_of(&parallelism), parallelism, rate }
    }

    /// From the least that carries `from`, to the least that carries `to`, or as near as is `attainable`.
    pub fn between(&self, from: f64, to: f64, attainable: f64) -> Vec<Candidate> {
        let most = attainable * PAST_A_LIMIT;
        let mut all = vec![self.carrying(from.min(most), &self.floors)];
        while let Some(last) = all.last().filter(|it| it.size.capacity < to && it.rate < most) {
            let rate = (last.size.capacity.max(last.rate) * APART).min(most);
            let next = self.carrying(rate, &last.parallelism);
            if next.size.capacity <= last.size.capacity {
                break;
            }
            all.push(next);
        }
        all
    }

    /// The largest size between the present one and `wanted` that the cluster has slots for.
    pub fn affordable_part(&self, wanted: &Candidate) -> Candidate {
        let (present, offered) = (self.model.job.parallelism(), affordable(self.model.job));
        let (mut fits, mut too_much) = (0.0, wanted.rate);
        for _ in 0..16 {
            let middle = (fits + too_much) / 2.0;
            let is_affordable = self.carrying(middle, &present).size.slots <= offered.into();
            *(if is_affordable { &mut fits } else { &mut too_much }) = middle;
        }
        self.carrying(fits, &present)
    }

    /// Gives the narrower vertices room to spare, where that takes no more slots.
    pub fn widened(&self, candidate: &Candidate, grows: bool) -> Vec<u32> {
        let model = self.model;
        let demand = self.demand(candidate.rate * model.policy.target_utilisation);
        model.widen_for_free(&candidate.parallelism, |group| match model.roomy(group, &demand) {
            roomy if grows => roomy.max(group.base),
            _ if group.members.iter().any(|it| is_silent(model, *it)) => group.base,
            roomy => roomy.min(group.base),
        })
    }
}

/// The fewest subtasks that carry what each vertex has done in the last `lookback`.
pub fn floors(model: &Model, lookback: Seconds) -> Vec<u32> {
    let (known, loads) = (&model.learned.operators, &model.load.operators);
    let since = model.now() - lookback;
    let peaks = Vec::from_iter(known.iter().map(|it| RecordsPerSec(it.demand.since(since))));
    // A hot key is taken as spread only once it is.
    let measured = Model { expects_spreading: false, ..model.clone() };
    model.sizes(|group| {
        let members = || group.members.iter().copied();
        if members().any(|it| tells_nothing(model, it)) {
            return group.base;
        }
        // Time spent on timers or on a burst counts, whatever the rate of records says. Subtasks
        // that wait for an outside bottleneck only look busy.
        let working = members().filter(|it| model.ceiling(*it).is_none());
        let busy = working.map(|it| (known[it].busy.since(since) - BUSY_ERROR).ceil() as u32);
        let readers = members().map(|it| fewest_readers(&loads[it], peaks[it]));
        let for_peak =
            measured.fit(group, &peaks, model.policy.target_utilisation, ServiceTime::cautious).0;
        busy.chain(readers).fold(for_peak, u32::max).min(group.base)
    })
}

/// A vertex that gets nothing while records arrive may sit behind a window that has yet to fire.
fn is_silent(model: &Model, vertex: usize) -> bool {
    model.load.operators[vertex].input.0 == 0.0 && model.arrival().0 > 0.0
}

fn tells_nothing(model: &Model, vertex: usize) -> bool {
    let sharing_group = |at: usize| model.job.operators[at].sharing_group;
    let mut sharers =
        (0..model.job.operators.len()).filter(|it| sharing_group(*it) == sharing_group(vertex));
    let was_heard =
        model.learned.operators[vertex].demand.since(model.now() - LONGEST_WINDOW) > 0.0;
    model.load.operators[vertex].busy.is_none()
        || is_silent(model, vertex) && was_heard
        || sharers.all(|it| is_silent(model, it))
}
