//! Choosing the moves: who leaves the SSDs, who takes their place, and whether that pays.

use proto_schemas::{Bytes, Grounds, Tier};

/// A newcomer must be this much hotter than the replica that it displaces, so that noise swaps none.
const INCUMBENCY: f64 = 1.25;
/// A move has a price even when there is little to copy.
const SMALLEST_COPY: f64 = 65_536.0;

pub type Merit = f64;

#[derive(Clone, Copy, PartialEq)]
pub enum Pricing {
    /// A merit is the bytes of traffic to expect, and a move must gain more than it copies.
    Traffic,
    /// A merit is only an order, and moves are free.
    Rank,
    /// Only claims move a replica. Merits say which goes first.
    ClaimsOnly,
}

/// What the user's policies say. A stronger claim displaces a weaker at any price.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    Banned,
    None,
    Leader,
    /// It stays where it is, unless a pin or a full SSD needs its room.
    Undecided,
    Pinned,
}

/// A replica.
#[derive(Clone, Copy)]
pub struct Item {
    /// A position in the rooms.
    pub dir: usize,
    pub size: Bytes,
    /// Its size at the end of a copy, or why it cannot move.
    pub arrives: Result<Bytes, Grounds>,
    pub claim: Claim,
    pub merit: Merit,
}

/// A log directory.
#[derive(Clone, Copy)]
pub struct Room {
    pub tier: Tier,
    /// The bytes that may be moved in.
    pub free: f64,
    /// The bytes that must be moved out.
    pub excess: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    pub item: usize,
    pub to: usize,
    pub reason: Grounds,
}

pub struct Placement {
    /// Each fits once those before it are made.
    pub steps: Vec<Step>,
    /// The items that have the claim or the merit to move, and no room.
    pub unplaced: Vec<usize>,
}

/// A claim, then what a byte of SSD is worth in these hands.
type Bid = (Claim, f64);

/// One SSD's replicas that could leave, cheapest first.
#[derive(Default)]
struct Tenants {
    bids: Vec<(Bid, usize)>,
    /// For each position and the end: the sizes of those before it, now and after a copy.
    before: Vec<(f64, f64)>,
    /// How many, from the cheapest, have been evicted or spared.
    gone: usize,
}

struct Planner<'a> {
    items: &'a [Item],
    rooms: Vec<Room>,
    pricing: Pricing,
    tenants: Vec<Tenants>,
    placement: Placement,
}

pub fn place(items: &[Item], rooms: &[Room], pricing: Pricing) -> Placement {
    let placement = Placement { steps: Vec::new(), unplaced: Vec::new() };
    let mut planner =
        Planner { items, rooms: rooms.to_vec(), pricing, tenants: Vec::new(), placement };
    planner.clear_out();
    planner.promote();
    planner.placement
}

fn by_bid(a: &(Bid, usize), b: &(Bid, usize)) -> std::cmp::Ordering {
    a.0.0.cmp(&b.0.0).then(a.0.1.total_cmp(&b.0.1))
}

impl Item {
    fn bytes_on_arrival(&self) -> f64 {
        self.arrives.unwrap_or(self.size).float()
    }

    fn copy(&self) -> f64 {
        self.bytes_on_arrival().max(SMALLEST_COPY)
    }

    fn gain(&self) -> f64 {
        self.merit - self.copy()
    }

    fn loss(&self) -> f64 {
        self.merit * INCUMBENCY + self.copy()
    }
}

impl Planner<'_> {
    fn bid(&self, at: usize, value: fn(&Item) -> f64) -> (Bid, usize) {
        let item = &self.items[at];
        let per_byte = value(item) / item.size.float().max(1.0);
        ((item.claim, if self.pricing == Pricing::Rank { item.merit } else { per_byte }), at)
    }

    fn movable_on(&self, tier: Tier) -> impl Iterator<Item = usize> {
        (0..self.items.len()).filter(move |at| {
            self.items[*at].arrives.is_ok() && self.rooms[self.items[*at].dir].tier == tier
        })
    }

    fn roomiest_hdd(&self) -> Option<(usize, f64)> {
        let hdds = self.rooms.iter().enumerate().filter(|(_, room)| room.tier == Tier::Hdd);
        hdds.map(|(dir, room)| (dir, room.free)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn step(&mut self, at: usize, to: usize, reason: Grounds) {
        let item = &self.items[at];
        self.rooms[item.dir].free += item.size.float();
        self.rooms[item.dir].excess -= item.size.float();
        self.rooms[to].free -= item.bytes_on_arrival();
        self.placement.steps.push(Step { item: at, to, reason });
    }

    /// Demotes what is banned from the SSDs or crowds their headroom, and lists who is left.
    fn clear_out(&mut self) {
        let mut bids: Vec<_> =
            self.movable_on(Tier::Ssd).map(|at| self.bid(at, Item::loss)).collect();
        bids.sort_unstable_by(|a, b| {
            by_bid(a, b).then(self.items[a.1].size.cmp(&self.items[b.1].size))
        });
        self.tenants.resize_with(self.rooms.len(), || Tenants {
            before: vec![(0.0, 0.0)],
            ..Tenants::default()
        });
        for (bid, at) in bids.into_iter().filter(|(bid, _)| bid.0 != Claim::Pinned) {
            let item = &self.items[at];
            let crowds = self.rooms[item.dir].excess > 0.0 && item.size.0 > 0;
            let hdd = self.roomiest_hdd().filter(|(_, free)| *free >= item.bytes_on_arrival());
            match (hdd, bid.0 == Claim::Banned) {
                (Some((hdd, _)), true) => self.step(at, hdd, Grounds::Follower),
                (Some((hdd, _)), false) if crowds => self.step(at, hdd, Grounds::SsdFull),
                (Some(_), false) => {
                    let tenants = &mut self.tenants[item.dir];
                    let (now, after) = tenants.before[tenants.bids.len()];
                    tenants.before.push((now + item.size.float(), after + item.bytes_on_arrival()));
                    tenants.bids.push((bid, at));
                }
                (None, banned) => self.placement.unplaced.extend((banned || crowds).then_some(at)),
            }
        }
    }

    /// Several small newcomers may together pay for one large eviction. So swaps are made on credit,
    /// and those after the last point at which they had paid are taken back.
    fn promote(&mut self) {
        let wants = |item: &Item| match (item.claim, self.pricing) {
            (Claim::Pinned | Claim::Leader, _) => true,
            (Claim::None, Pricing::Traffic) => item.gain() > 0.0,
            (Claim::None, Pricing::Rank) => item.merit > 0.0,
            _ => false,
        };
        let wanting = self.movable_on(Tier::Hdd).filter(|at| wants(&self.items[*at]));
        let mut bids: Vec<_> = wanting.map(|at| self.bid(at, Item::gain)).collect();
        bids.sort_unstable_by(|a, b| by_bid(b, a).then(a.1.cmp(&b.1)));
        let (mut paid, mut balance) = (self.placement.steps.len(), 0.0);
        for (bid, at) in bids {
            let Some((ssd, evictions)) = self.cheapest_ssd(bid, self.items[at].bytes_on_arrival())
            else {
                self.placement.unplaced.push(at);
                continue;
            };
            let evicted = self.evict(ssd, evictions, self.items[at].bytes_on_arrival());
            let by_claim =
                bid.0 > Claim::None && evicted.iter().all(|it| self.items[*it].claim < bid.0);
            balance += self.items[at].gain()
                - evicted.iter().map(|it| self.items[*it].loss()).sum::<f64>();
            self.step(at, ssd, Grounds::Hot);
            if by_claim || self.pricing == Pricing::Rank || balance > 0.0 {
                (paid, balance) = (self.placement.steps.len(), 0.0);
            }
        }
        self.placement.steps.truncate(paid);
    }

    /// The SSD on which room costs least, and how many of its tenants must go for it.
    fn cheapest_ssd(&self, bid: Bid, size: f64) -> Option<(usize, usize)> {
        let offer = |(dir, room): (usize, &Room)| {
            let Tenants { bids, before, gone } = &self.tenants[dir];
            let left = &before[*gone..];
            let evictions = left.partition_point(|sum| room.free + sum.0 - left[0].0 < size);
            if evictions == 0 {
                // Free room is cheaper than any tenant, and the emptiest SSD is cheapest.
                return Some(((Claim::Banned, -room.free), dir, 0));
            }
            let (dearest, _) = *bids.get(gone + evictions - 1)?;
            let outbid = dearest.0 < bid.0 || self.pricing != Pricing::ClaimsOnly && dearest < bid;
            let absorbed = self.roomiest_hdd()?.1 >= left[evictions].1 - left[0].1;
            (outbid && absorbed).then_some((dearest, dir, evictions))
        };
        let ssds = self.rooms.iter().enumerate().filter(|(_, room)| room.tier == Tier::Ssd);
        let cheapest = ssds.filter_map(offer).min_by(|a, b| by_bid(&(a.0, 0), &(b.0, 0)));
        cheapest.map(|(_, dir, evictions)| (dir, evictions))
    }

    /// A small tenant is spared if the larger ones after it leave enough room.
    fn evict(&mut self, ssd: usize, count: usize, size: f64) -> Vec<usize> {
        let Tenants { bids, before, gone } = &mut self.tenants[ssd];
        let mut spare = self.rooms[ssd].free + before[*gone + count].0 - before[*gone].0 - size;
        let mut evicted: Vec<_> = bids[*gone..*gone + count].iter().rev().map(|it| it.1).collect();
        *gone += count;
        evicted.retain(|at| {
            let size = self.items[*at].size.float();
            let needed = size > spare;
            spare -= if needed { 0.0 } else { size };
            needed
        });
        for at in evicted.iter().rev() {
            if let Some((hdd, _)) = self.roomiest_hdd() {
                self.step(*at, hdd, Grounds::Displaced);
            }
        }
        evicted
    }
}
