//! Moving a broker's replicas between its directories: the throttle first, then one copy at a time,
//! and last the throttle back. Each step is chosen from what the broker shows.

use kafka::{Write, WriteError, safety};
use proto_schemas::{
    Broker, Bytes, BytesPerSec, Event, Hazard, Move, Progress, Reason, Relocation, Seconds, Stage,
    Throttled, Transfer, Wait,
};
use service_kit::config::{Kafka, Mode};

use crate::Desk;

/// How long a broker may take to show a throttle or a copy that it was asked for.
const SHOWS_WITHIN: Seconds = Seconds(30.0);
/// A burst of writes early in a copy is not taken for its rate.
const SHORTEST_AVERAGE: Seconds = Seconds(60.0);

impl Desk {
    pub(crate) fn relocation(&self) -> Option<&Relocation> {
        self.record.open.as_ref()?.relocation.as_ref()
    }

    /// The topic to read the broker for, if the open change can go on. Otherwise notes its wait.
    pub fn topic_to_read(&mut self) -> Option<String> {
        self.pass_time();
        let change = self.record.open.clone()?;
        let relocation = change.relocation.as_ref()?;
        let hindrance = change.stage.is_pending().then(|| self.hindrance_to_moves(&change));
        let wait = hindrance.flatten().or(self.backing_off());
        if wait.is_some() {
            self.record.waiting = wait;
            return None;
        }
        relocation.next().or(relocation.moves.last()).map(|it| it.partition.topic.to_string())
    }

    /// A broker that is down copies nothing, which is no stall.
    pub fn broker_unreadable(&mut self, error: String) {
        self.record.waiting = Some(Wait::EngineUnreachable { error });
        if let Some(copy) = self.record.transfer.as_mut().and_then(|it| it.copy.as_mut()) {
            copy.advanced = self.now;
        }
    }

    /// The write to send once the record is stored.
    pub fn drive_broker(&mut self, settings: &Kafka, broker: &Broker) -> Option<Write> {
        self.record.waiting = None;
        if self.stage()?.is_pending() {
            self.begin_moves(settings, broker)?;
        }
        let mut transfer = self.record.transfer.take().unwrap_or_default();
        if let Some(throttled) = &mut transfer.throttled {
            throttled.seen |= broker.throttle.own == Some(throttled.ours);
        }
        let mut write = None;
        if self.stage() == Some(Stage::Applying) {
            write = match transfer.copy {
                Some(_) => self.follow_copy(settings, broker, &mut transfer),
                None => self.begin_copy(settings, broker, &mut transfer),
            };
        }
        if self.stage() != Some(Stage::Applying) {
            write = self.clean_up(broker, &mut transfer);
        }
        self.record.transfer = self.record.open.is_some().then_some(transfer);
        write
    }

    pub fn broker_write_failed(&mut self, error: WriteError) {
        match error {
            WriteError::Refused(error) if self.stage() == Some(Stage::Applying) => {
                self.enter(Stage::RollingBack, Some(Reason::EngineRefused { error }));
            }
            WriteError::Refused(error) | WriteError::Unanswered(error) => {
                self.back_off(error, None)
            }
        }
    }

    /// `None` if the change stays pending.
    fn begin_moves(&mut self, settings: &Kafka, broker: &Broker) -> Option<()> {
        let freshest = self.wanted_moves();
        let relocation = self.record.open.as_mut()?.relocation.as_mut()?;
        let first = freshest.as_ref().unwrap_or(relocation).next()?;
        if let Err(hazard) = safety::before_copying(settings, broker, first) {
            self.record.waiting = Some(Wait::Unsafe { partition: first.partition.clone(), hazard });
            return None;
        }
        if let Some(freshest) = freshest {
            *relocation = freshest;
        }
        self.start_applying();
        Some(())
    }

    /// Asks for the next copy once it is safe and the broker shows the throttle.
    fn begin_copy(
        &mut self,
        settings: &Kafka,
        broker: &Broker,
        transfer: &mut Transfer,
    ) -> Option<Write> {
        let Some(next) = self.relocation()?.next().cloned() else {
            self.enter(Stage::Verifying, None);
            return None;
        };
        let unsafe_for = |hazard| Wait::Unsafe { partition: next.partition.clone(), hazard };
        let limit = settings.throttle.0 as u64;
        let throttled = broker.throttle.in_force().is_some_and(|it| it <= limit);
        let overridden =
            !throttled && transfer.throttled.is_some_and(|it| it.seen && it.ours <= limit);
        if overridden {
            self.record.standing_back_until = Some(self.now + self.policy.stand_back);
        }
        let advised = (self.policy.mode == Mode::Advise).then_some(Wait::AdviseMode);
        let overridden = overridden.then(|| unsafe_for(Hazard::ThrottleChanged));
        if let Some(by) = advised.or(self.pause_or_freeze()).or(overridden) {
            self.enter(Stage::Verifying, Some(Reason::CutShort { by }));
            return None;
        }
        let hazard = safety::before_copying(settings, broker, &next).err();
        if hazard.is_none() && throttled {
            let size = broker.replica(&next.partition)?.size;
            let (began, copied) = (self.now, Bytes(0));
            transfer.copy = Some(Progress {
                began,
                initial: size,
                copied,
                of: size,
                closest: size,
                advanced: began,
                seen: false,
            });
            transfer.held_since = None;
            return Some(Write::Move { partition: next.partition, to: next.to });
        }
        // The room that the last move freed comes a minute later, and a follower may soon catch up.
        let held_for = self.now - *transfer.held_since.get_or_insert(self.now);
        match hazard {
            Some(hazard) if hazard == Hazard::Gone || held_for > settings.stall_timeout => {
                self.enter(Stage::Verifying, Some(Reason::CutShort { by: unsafe_for(hazard) }));
            }
            Some(hazard) => self.record.waiting = Some(unsafe_for(hazard)),
            None if held_for > settings.stall_timeout + SHOWS_WITHIN => {
                let error = "it did not take the throttle".into();
                self.enter(Stage::RollingBack, Some(Reason::EngineRefused { error }));
            }
            None => {
                let before = transfer.throttled.map_or(broker.throttle.own, |it| it.before);
                transfer.throttled = Some(Throttled { before, ours: limit, seen: false });
                return Some(Write::Throttle(Some(limit)));
            }
        }
        None
    }

    fn follow_copy(
        &mut self,
        settings: &Kafka,
        broker: &Broker,
        transfer: &mut Transfer,
    ) -> Option<Write> {
        let current = self.relocation()?.next()?.clone();
        if self.note_arrival(broker, &current, transfer) {
            return None;
        }
        let (partition, progress) = (current.partition.clone(), transfer.copy.as_mut()?);
        let copy = broker.copy(&partition);
        if let Some((copy, replica)) = copy.zip(broker.replica(&partition)) {
            (progress.copied, progress.of, progress.seen) = (copy.size, replica.size, true);
            let behind = Bytes(replica.size.0.saturating_sub(copy.size.0));
            if behind < progress.closest {
                (progress.closest, progress.advanced) = (behind, self.now);
            }
        }
        let waited = self.now - progress.advanced;
        let grown = progress.of.float() - progress.initial.float();
        let written =
            BytesPerSec(grown.max(0.0) / (self.now - progress.began).max(SHORTEST_AVERAGE).0);
        let reason =
            match safety::while_copying(settings, broker, &Move { written, ..current.clone() }) {
                Err(hazard) => Reason::Endangered { partition, hazard },
                _ if waited > settings.stall_timeout => Reason::Stalled { partition, waited },
                _ if copy.is_some() => return None,
                // The request was lost, or this replica died before it could send it.
                _ if !progress.seen => return Some(Write::Move { partition, to: current.to }),
                // For a moment at the end of a copy, the broker may list neither it nor its result.
                _ if waited < SHOWS_WITHIN => return None,
                _ => {
                    // Someone else has cancelled it.
                    self.record.standing_back_until = Some(self.now + self.policy.stand_back);
                    Reason::Cancelled
                }
            };
        self.enter(Stage::RollingBack, Some(reason));
        None
    }

    /// Journals the move if its replica has arrived, and says whether it has.
    fn note_arrival(&mut self, broker: &Broker, current: &Move, transfer: &mut Transfer) -> bool {
        let replica = broker.replica(&current.partition);
        let arrived = replica.is_some_and(|it| broker.dirs[it.dir].path == current.to)
            && broker.copy(&current.partition).is_none();
        let (true, Some(change), Some(progress)) = (arrived, &mut self.record.open, transfer.copy)
        else {
            return false;
        };
        change.relocation.iter_mut().for_each(|relocation| relocation.done += 1);
        let (id, replica, took) =
            (change.id.clone(), Box::new(current.clone()), self.now - progress.began);
        self.log(Event::Moved { id, replica, took });
        transfer.copy = None;
        true
    }

    /// Cancels an unfinished copy, then puts the throttle back, then ends the change.
    fn clean_up(&mut self, broker: &Broker, transfer: &mut Transfer) -> Option<Write> {
        let unfinished = self.relocation()?.next().cloned().filter(|_| transfer.copy.is_some());
        if let Some(current) = unfinished.filter(|it| !self.note_arrival(broker, it, transfer)) {
            let replica = broker.replica(&current.partition);
            if let Some(replica) = replica.filter(|_| broker.copy(&current.partition).is_some()) {
                return Some(Write::Move {
                    partition: current.partition,
                    to: broker.dirs[replica.dir].path.clone(),
                });
            }
        }
        // A broker whose settings cannot be read shows no throttle, whatever it has.
        let blind = broker.impediments.first().filter(|_| broker.dirs.is_empty()).cloned();
        if let (Some(impediment), Some(last)) = (blind, self.relocation()?.moves.last()) {
            let (partition, hazard) = (last.partition.clone(), Hazard::Impeded { impediment });
            self.record.waiting = Some(Wait::Unsafe { partition, hazard });
            return None;
        }
        transfer.copy = None;
        if let Some(throttled) = transfer.throttled {
            // Any other value is someone else's, and stays.
            if broker.throttle.own == Some(throttled.ours) {
                return Some(Write::Throttle(throttled.before));
            }
            if !throttled.seen && self.now - self.record.open.as_ref()?.since < SHOWS_WITHIN {
                return None;
            }
        }
        if self.awaits_power() {
            return None;
        }
        let verified = self.stage() == Some(Stage::Verifying);
        self.enter(if verified { Stage::Done } else { Stage::RolledBack }, None);
        None
    }
}
