//! From a broker's snapshot to a proposal, with a reason for every replica.

use config::Kafka;
use proto_schemas::growth_during_copy;
use proto_schemas::{
    Broker, BrokerBlocker, BrokerSnapshot, Bytes, BytesPerSec, Grounds, LogReplica, Move,
    MoveReplicas, Placed, Ratio, Tier, TierVerdict, Time,
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::batch::batch;
use crate::pins_that_do_not_fit;
use crate::place::{Claim, Item, Placement, Pricing, place};
use crate::ranking::{Ranking, Ranks};
use crate::roles::Role;
use crate::rooms::{Recent, capacity};
use crate::usage::{Usage, Window, realign};

/// What is remembered of one broker.
#[derive(Default, Serialize, Deserialize)]
pub struct Learned {
    at: Time,
    ranking: Ranking,
    roles: Vec<(u64, Role)>,
    recent: Recent,
    /// The moves that were last proposed.
    standing: Vec<Move>,
}

pub struct Review {
    pub verdict: TierVerdict,
    /// Hottest first.
    pub replicas: Vec<Placed>,
}

/// `None` for a snapshot that is malformed, or not newer than the last.
pub fn review(
    settings: &Kafka,
    snapshot: &BrokerSnapshot,
    learned: &mut Learned,
) -> Option<Review> {
    let broker = &snapshot.broker;
    if snapshot.at <= learned.at || !broker.is_sound() {
        return None;
    }
    learned.at = snapshot.at;
    let blockers = [broker.blockers.clone(), pins_that_do_not_fit(settings, broker)].concat();
    let mut replicas: Vec<_> = broker.replicas.iter().map(|it| unplanned(broker, it)).collect();
    let mut plan = Vec::new();
    // What is known of replicas that are out of sight is kept for their return.
    let in_part = |it: &BrokerBlocker| matches!(it, BrokerBlocker::Offline { .. });
    if !broker.dirs.is_empty() && !blockers.iter().any(in_part) {
        let ranks = learned.observe(settings, snapshot);
        for (placed, heat) in replicas.iter_mut().zip(ranks.heat.iter().flatten()) {
            placed.heat = Some(*heat);
        }
        if blockers.iter().all(BrokerBlocker::allows_advice) {
            plan = learned.plan(settings, snapshot, &ranks, &mut replicas);
        }
    }
    let traffic = replicas.iter().filter_map(|it| it.heat).reduce(|a, b| a + b);
    let served =
        replicas.iter().filter(|it| it.tier == Some(Tier::Ssd)).filter_map(|it| it.heat).sum();
    let share = |part: BytesPerSec| Some(Ratio(part.over(traffic?)?));
    let throttle = settings.copy_speed(broker);
    let plan = if broker.copies.is_empty() { &plan[..] } else { &[] };
    learned.standing = batch(plan, &learned.standing, throttle);
    let gain =
        learned.standing.iter().map(|it| it.heat * if it.tier == Tier::Ssd { 1.0 } else { -1.0 });
    let proposal = MoveReplicas {
        moves: learned.standing.clone(),
        done: 0,
        throttle,
        on_ssd: share(served).zip(share(served + gain.sum())),
    };
    replicas.sort_by_cached_key(|it| std::cmp::Reverse(it.heat.unwrap_or_default().0.to_bits()));
    let verdict = TierVerdict {
        target: snapshot.target.clone(),
        at: snapshot.at,
        period: snapshot.period,
        release: broker.release.clone(),
        blockers,
        dirs: broker.dirs.clone(),
        replicas: replicas.len(),
        traffic,
        on_ssd: share(served),
        copying: broker.copies.iter().take(100).map(|copy| copy.partition.clone()).collect(),
        proposal: (!proposal.moves.is_empty()).then_some(proposal),
        throttle: broker.throttle.own,
    };
    Some(Review { verdict, replicas })
}

fn unplanned(broker: &Broker, replica: &LogReplica) -> Placed {
    Placed {
        partition: replica.partition.clone(),
        size: replica.size,
        leader: replica.leader,
        heat: None,
        tier: broker.dirs[replica.dir].tier,
        moves_to: None,
        reason: Grounds::Impeded,
    }
}

impl Learned {
    fn observe(&mut self, settings: &Kafka, snapshot: &BrokerSnapshot) -> Ranks {
        let replicas = &snapshot.broker.replicas;
        let id = |it: &LogReplica| {
            xxh3_64_with_seed(it.partition.topic.as_bytes(), it.partition.number as u64)
        };
        realign(&mut self.roles, replicas.iter().map(id));
        let length = snapshot.window.unwrap_or_default();
        let usage = |(replica, (id, role)): (&LogReplica, &mut (u64, Role))| {
            role.observe(replica, snapshot.at, settings.leader_settle);
            // Reads are booked to the settled leader, so that a brief change shifts no heat.
            let serves = if role.leads() { 1.0 } else { 0.0 };
            let traffic = replica.traffic;
            Usage {
                id: *id,
                size: replica.size,
                traffic: traffic.map(|it| (it.written + it.read * serves).0 * length.0),
                accesses: traffic
                    .map_or(0.0, |it| (it.records_written + it.records_read * serves) * length),
                last_access: snapshot.at,
            }
        };
        let usages: Vec<_> = replicas.iter().zip(&mut self.roles).map(usage).collect();
        let ssd = capacity(&snapshot.broker.dirs, Tier::Ssd, settings.headroom);
        self.ranking.rank(settings.ranking, &Window { end: snapshot.at, length, ssd }, &usages)
    }

    /// Every move that is wanted. Fills in each replica's reason.
    fn plan(
        &mut self,
        settings: &Kafka,
        snapshot: &BrokerSnapshot,
        ranks: &Ranks,
        placed: &mut [Placed],
    ) -> Vec<Move> {
        let broker = &snapshot.broker;
        let mut items = Vec::with_capacity(placed.len());
        for (at, replica) in broker.replicas.iter().enumerate() {
            let (claim, grounds) = claim(settings, replica, self.roles[at].1);
            let arrives = size_on_arrival(broker, replica, settings.copy_speed(broker));
            items.push(Item {
                dir: replica.dir,
                size: replica.size,
                arrives,
                claim,
                merit: ranks.merits[at],
            });
            placed[at].reason = reason_to_stay(&items[at], &placed[at], grounds, settings.heat);
        }
        let rooms = self.recent.rooms(&broker.dirs, settings.headroom, snapshot.at);
        let pricing = if settings.heat { ranks.pricing } else { Pricing::ClaimsOnly };
        let Placement { steps, unplaced } = place(&items, &rooms, pricing);
        unplaced.into_iter().for_each(|at| placed[at].reason = Grounds::NoRoom);
        let mut moves = Vec::with_capacity(steps.len());
        for step in steps {
            let (replica, placed) = (&broker.replicas[step.item], &mut placed[step.item]);
            if matches!(step.reason, Grounds::Displaced | Grounds::SsdFull)
                || items[step.item].claim == Claim::None
            {
                placed.reason = step.reason;
            }
            placed.moves_to = Some(rooms[step.to].tier);
            moves.push(Move {
                partition: replica.partition.clone(),
                from: broker.dirs[replica.dir].path.clone(),
                to: broker.dirs[step.to].path.clone(),
                tier: rooms[step.to].tier,
                size: replica.size,
                written: replica.traffic.unwrap_or_default().written,
                heat: placed.heat.unwrap_or_default(),
                reason: Some(placed.reason),
            });
        }
        moves
    }
}

/// The policies, in their order of precedence.
fn claim(settings: &Kafka, replica: &LogReplica, role: Role) -> (Claim, Option<Grounds>) {
    match settings.pin(&replica.partition) {
        Some(Tier::Ssd) => (Claim::Pinned, Some(Grounds::Pinned)),
        Some(Tier::Hdd) => (Claim::Banned, Some(Grounds::Pinned)),
        None if !settings.leader_follower => (Claim::None, None),
        None if !role.is_settled() => (Claim::Undecided, Some(Grounds::RoleUnsettled)),
        None if role.leads() => (Claim::Leader, Some(Grounds::Leader)),
        None => (Claim::Banned, Some(Grounds::Follower)),
    }
}

/// The replica's size at the end of a copy, or why it cannot be copied.
fn size_on_arrival(
    broker: &Broker,
    replica: &LogReplica,
    speed: BytesPerSec,
) -> Result<Bytes, Grounds> {
    if broker.copy(&replica.partition).is_some() {
        return Err(Grounds::Copying);
    }
    if !replica.replicated {
        return Err(Grounds::UnderReplicated);
    }
    let written = replica.traffic.ok_or(Grounds::Unmeasured)?.written;
    let growth = growth_during_copy(replica.size, written, speed).ok_or(Grounds::OutrunsTheCopy)?;
    if growth > broker.dirs[replica.dir].usable.float() {
        return Err(Grounds::NoRoom);
    }
    Ok(Bytes::of(replica.size.float() + growth))
}

fn reason_to_stay(
    item: &Item,
    placed: &Placed,
    claimed: Option<Grounds>,
    by_heat: bool,
) -> Grounds {
    let on_ssd = placed.tier == Some(Tier::Ssd);
    let is_home = item.claim == Claim::Undecided || on_ssd == (item.claim > Claim::None);
    let is_warm = placed.heat.is_some_and(|heat| heat.0 >= 0.5);
    match (item.arrives, claimed) {
        (Err(Grounds::Copying), _) => Grounds::Copying,
        (Ok(_), Some(claimed)) => claimed,
        (Err(_), Some(claimed)) if is_home => claimed,
        (_, None) if !by_heat => Grounds::NoPolicy,
        (Err(stuck), _) => stuck,
        _ if on_ssd && item.merit > item.size.float() => Grounds::Hot,
        _ if on_ssd => Grounds::Unchallenged,
        _ if is_warm => Grounds::NotWorthTheCopy,
        _ => Grounds::Cold,
    }
}
