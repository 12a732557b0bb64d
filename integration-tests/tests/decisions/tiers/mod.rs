//! The tier-manager and the controller around a model of a broker, for sizes and faults that a real
//! one cannot show here.

mod moves;
mod policies;
mod traces;

use crate::scripted::Scripted;
use config::{Kafka, Mode, Policy};
use kafka::Write;
use proto_schemas::*;
use reconfig_controller::{ObservedBroker, Reconciler};
use tier_manager::{Learned, Review, review};

use crate::rig::over_the_bus;

const GB: f64 = 1e9;
const MB: f64 = 1e6;
const SSD: usize = 0;
const HDD: usize = 1;
const TICK: Seconds = Seconds(5.0);

struct Bench {
    settings: Kafka,
    policy: Policy,
    broker: Broker,
    /// The copy makes no progress.
    stuck: bool,
    /// The controller is restarted after each step, and every other write is lost with it.
    crashing: bool,
    now: Time,
    learned: Learned,
    review: Option<Review>,
    reconciler: Reconciler,
    writes: Vec<Write>,
    journal: Vec<Event>,
    lose_write: bool,
}

fn partition(number: usize) -> Partition {
    Partition { topic: "orders".into(), number: number as i32 }
}

/// Each replica is a leader, given by its directory and gigabytes.
fn broker(ssd: f64, replicas: &[(usize, f64)]) -> Broker {
    let dir = |path: &str, tier, size| LogDir {
        path: path.into(),
        tier: Some(tier),
        capacity: Bytes::of(size),
        stored: Bytes(0),
        usable: Bytes(0),
        closed: false,
    };
    let replica = |(number, &(dir, size)): (usize, &(usize, f64))| LogReplica {
        partition: partition(number),
        dir,
        size: Bytes::of(size * GB),
        leader: true,
        preferred: true,
        replicated: true,
        traffic: Some(Traffic::default()),
    };
    let mut broker = Broker {
        dirs: vec![dir("/ssd", Tier::Ssd, ssd * GB), dir("/hdd", Tier::Hdd, 1e4 * GB)],
        replicas: replicas.iter().enumerate().map(replica).collect(),
        ..Broker::default()
    };
    tally(&mut broker);
    broker
}

fn tally(broker: &mut Broker) {
    for (at, dir) in broker.dirs.iter_mut().enumerate() {
        let logs = broker.replicas.iter().map(|it| (it.dir, it.size));
        let logs = logs.chain(broker.copies.iter().map(|it| (it.dir, it.size)));
        dir.stored = Bytes(logs.filter(|log| log.0 == at).map(|log| log.1.0).sum());
        dir.usable = Bytes(dir.capacity.0.saturating_sub(dir.stored.0));
    }
}

impl Bench {
    fn new(settings: &str, broker: Broker) -> Self {
        let (policy, now) =
            (Policy { mode: Mode::Auto, ..Policy::default() }, Time::from_millis(1 << 40));
        let record = Record { target: Some(Target::broker("prod", 1)), ..Record::default() };
        Self {
            settings: toml::from_str(settings).unwrap(),
            reconciler: Reconciler::new(record, policy.clone(), "controller", now),
            policy,
            broker,
            stuck: false,
            crashing: false,
            now,
            learned: Learned::default(),
            review: None,
            writes: Vec::new(),
            journal: Vec::new(),
            lose_write: false,
        }
    }

    fn in_mode(mut self, mode: Mode) -> Self {
        self.policy.mode = mode;
        self.restart_controller();
        self
    }

    fn restart_controller(&mut self) {
        self.reconciler = Reconciler::new(
            over_the_bus(&self.reconciler.state.record),
            self.policy.clone(),
            "controller",
            self.now,
        );
    }

    fn traffic(&mut self, number: usize) -> &mut Traffic {
        self.broker.replicas[number].traffic.as_mut().unwrap()
    }

    fn run(&mut self, seconds: f64) {
        (0..(seconds / TICK.0) as usize).for_each(|_| self.tick());
    }

    fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        for _ in 0..10_000 {
            self.tick();
            if holds(self) {
                return;
            }
        }
        panic!(
            "it never came to that: {:?}\n{:#?}",
            self.reconciler.state.record.waiting, self.journal
        );
    }

    fn tick(&mut self) {
        self.now = self.now + TICK;
        self.copy();
        self.plan();
        self.reconciler.state.now = self.now;
        self.reconciler.receive(over_the_bus(&self.review.as_ref().unwrap().verdict));
        self.control();
    }

    fn plan(&mut self) {
        let (target, at, broker) = (Target::broker("prod", 1), self.now, self.broker.clone());
        let snapshot = BrokerSnapshot { target, at, period: TICK, window: Some(TICK), broker };
        self.review = review(&self.settings, &over_the_bus(&snapshot), &mut self.learned);
    }

    fn control(&mut self) {
        let broker = Some(ObservedBroker {
            settings: self.settings.clone().into(),
            broker: self.broker.clone(),
        });
        let world = Scripted { broker, ..Scripted::default() }.after(&mut self.reconciler);
        self.journal.extend(world.journal);
        if let Some(write) = world.to_broker {
            self.lose_write = self.crashing && !self.lose_write;
            if !self.lose_write {
                self.obey(write);
            }
        }
        if self.crashing {
            self.restart_controller();
        }
    }

    fn obey(&mut self, write: Write) {
        let broker = &mut self.broker;
        match &write {
            Write::Throttle(limit) => broker.throttle.own = *limit,
            Write::Move { partition, to } => {
                let dir = broker.dirs.iter().position(|dir| dir.path == *to).unwrap();
                broker.copies.retain(|copy| copy.partition != *partition);
                if broker.replica(partition).unwrap().dir != dir {
                    assert!(broker.copies.is_empty(), "one at a time");
                    assert!(
                        broker
                            .throttle
                            .in_force()
                            .is_some_and(|it| it as f64 <= self.settings.throttle.0)
                    );
                    broker.copies.push(FutureReplica {
                        partition: partition.clone(),
                        dir,
                        size: Bytes(0),
                    });
                }
            }
        }
        self.writes.push(write);
    }

    /// Retention holds a replica's size steady, except while it is copied.
    fn copy(&mut self) {
        let (broker, stuck) = (&mut self.broker, self.stuck);
        let speed = broker.throttle.in_force().unwrap_or(1 << 40) as f64;
        broker.copies.retain_mut(|copy| {
            let replica =
                broker.replicas.iter_mut().find(|it| it.partition == copy.partition).unwrap();
            replica.size.0 += (replica.traffic.unwrap().written.0 * TICK.0) as u64;
            copy.size.0 += if stuck { 0 } else { (speed * TICK.0) as u64 };
            if copy.size >= replica.size {
                replica.dir = copy.dir;
            }
            replica.dir != copy.dir
        });
        tally(broker);
    }

    fn order(&mut self, order: Order) -> Reply {
        self.now = self.now + Seconds(0.001);
        self.reconciler.state.now = self.now;
        self.reconciler.obey(order, self.now)
    }

    fn open_id(&self) -> String {
        self.reconciler.state.record.open.as_ref().unwrap().id.clone()
    }

    fn on_ssd(&self) -> Vec<i32> {
        let tier = |replica: &LogReplica| self.broker.dirs[replica.dir].tier;
        self.broker
            .replicas
            .iter()
            .filter(|it| tier(it) == Some(Tier::Ssd))
            .map(|it| it.partition.number)
            .collect()
    }

    /// The partitions of the finished moves, in order.
    fn moved(&self) -> Vec<i32> {
        let number = |event: &Event| match event {
            Event::Moved { replica, .. } => Some(replica.partition.number),
            _ => None,
        };
        self.journal.iter().filter_map(number).collect()
    }

    fn reason(&self, number: usize) -> Grounds {
        let mut replicas = self.review.as_ref().unwrap().replicas.iter();
        replicas.find(|it| it.partition == partition(number)).unwrap().reason
    }

    fn last_is(&self, stage: Stage) -> bool {
        self.reconciler.state.record.last.as_ref().is_some_and(|it| it.stage == stage)
    }
}
