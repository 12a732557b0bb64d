//! The steps of moves that have begun, each chosen from what the broker shows.

use std::sync::Arc;

use config::Kafka;
use kafka::Write;
use proto_schemas::{
    Blocked, Broker, Bytes, BytesPerSec, Change, Event, Move, MoveBlocker, MoveReplicas, Progress,
    Reason, Seconds, Stage, Throttled, Transfer,
};

use super::safety;
use crate::procedure::Step;
use crate::{State, gates};

/// How long a broker may take to show a throttle or a copy that it was asked for.
const SHOWS_WITHIN: Seconds = Seconds(30.0);
/// A burst of writes early in a copy is not taken for its rate.
const SHORTEST_AVERAGE: Seconds = Seconds(60.0);

pub struct ObservedBroker {
    pub settings: Arc<Kafka>,
    pub broker: Broker,
}

pub struct Mover<'a> {
    pub moves: &'a mut MoveReplicas,
    pub change: &'a Change,
    pub observed: &'a ObservedBroker,
    pub transfer: &'a mut Transfer,
    pub state: &'a mut State,
}

fn cut_short(by: Blocked) -> Step<Write> {
    Step::EnterAndContinue(Stage::Verifying, Some(Reason::CutShort { by }))
}

impl Mover<'_> {
    pub fn next(&mut self) -> Step<Write> {
        if let Some(throttled) = &mut self.transfer.throttled {
            throttled.seen |= self.observed.broker.throttle.own == Some(throttled.ours);
        }
        match (self.change.stage, self.moves.upcoming().cloned()) {
            (Stage::Applying, None) => Step::EnterAndContinue(Stage::Verifying, None),
            (Stage::Applying, Some(current)) if self.transfer.copy.is_some() => {
                self.follow_copy(current)
            }
            (Stage::Applying, Some(next)) => self.begin_copy(next),
            (_, unfinished) => self.clean_up(unfinished),
        }
    }

    /// Asks for the next copy once it is safe and the broker shows the throttle.
    fn begin_copy(&mut self, next: Move) -> Step<Write> {
        let (ObservedBroker { settings, broker }, now) = (self.observed, self.state.now);
        let blocked_by = |blocker| Blocked::Move { partition: next.partition.clone(), blocker };
        let limit = settings.throttle.0 as u64;
        let is_throttled = broker.throttle.in_force().is_some_and(|it| it <= limit);
        let is_overridden =
            !is_throttled && self.transfer.throttled.is_some_and(|it| it.seen && it.ours <= limit);
        if is_overridden {
            self.state.stand_back();
        }
        // Each of these lets the copy in flight finish, and no other begin.
        let stopped = gates::advise_mode(self.state)
            .or(gates::pause(self.state.record.pause.or(self.state.pause_of_all), self.change))
            .or(gates::freeze(self.state))
            .or(is_overridden.then(|| blocked_by(MoveBlocker::ThrottleChanged)));
        if let Some(by) = stopped {
            return cut_short(by);
        }
        let blocker = safety::before_copying(settings, broker, &next).err();
        if let (None, true, Some(replica)) =
            (&blocker, is_throttled, broker.replica(&next.partition))
        {
            let size = replica.size;
            self.transfer.copy = Some(Progress {
                began: now,
                initial: size,
                copied: Bytes(0),
                of: size,
                closest: size,
                advanced: now,
                seen: false,
            });
            self.transfer.held_since = None;
            return Step::write(Write::Move { partition: next.partition, to: next.to });
        }
        // The room that the last move freed comes a minute later, and a follower may soon catch up.
        let held_for = now - *self.transfer.held_since.get_or_insert(now);
        match blocker {
            Some(blocker) if blocker == MoveBlocker::Gone || held_for > settings.stall_timeout => {
                cut_short(blocked_by(blocker))
            }
            Some(blocker) => Step::Blocked(blocked_by(blocker)),
            None if held_for > settings.stall_timeout + SHOWS_WITHIN => {
                let error = "it did not take the throttle".into();
                Step::EnterAndContinue(Stage::RollingBack, Some(Reason::EngineRefused { error }))
            }
            None => {
                let before = self.transfer.throttled.map_or(broker.throttle.own, |it| it.before);
                self.transfer.throttled = Some(Throttled { before, ours: limit, seen: false });
                Step::write(Write::Throttle(Some(limit)))
            }
        }
    }

    fn follow_copy(&mut self, current: Move) -> Step<Write> {
        let (ObservedBroker { settings, broker }, now) = (self.observed, self.state.now);
        self.note_arrival(&current);
        let Some(progress) = &mut self.transfer.copy else { return Step::Wait };
        let partition = current.partition.clone();
        let copy = broker.copy(&partition);
        if let Some((copy, replica)) = copy.zip(broker.replica(&partition)) {
            (progress.copied, progress.of, progress.seen) = (copy.size, replica.size, true);
            let behind = Bytes(replica.size.0.saturating_sub(copy.size.0));
            if behind < progress.closest {
                (progress.closest, progress.advanced) = (behind, now);
            }
        }
        let (waited, grown) =
            (now - progress.advanced, progress.of.float() - progress.initial.float());
        let written = BytesPerSec(grown.max(0.0) / (now - progress.began).max(SHORTEST_AVERAGE).0);
        let reason =
            match safety::while_copying(settings, broker, &Move { written, ..current.clone() }) {
                Err(blocker) => Reason::Endangered { partition, blocker },
                _ if waited > settings.stall_timeout => Reason::Stalled { partition, waited },
                _ if copy.is_some() => return Step::Wait,
                // The request was lost, or this replica died before it could send it.
                _ if !progress.seen => {
                    return Step::write(Write::Move { partition, to: current.to });
                }
                // For a moment at the end of a copy, the broker may list neither it nor its result.
                _ if waited < SHOWS_WITHIN => return Step::Wait,
                _ => {
                    // Someone else has cancelled it.
                    self.state.stand_back();
                    Reason::Cancelled
                }
            };
        Step::EnterAndContinue(Stage::RollingBack, Some(reason))
    }

    /// If the replica has arrived, its move is journalled and its copy is over.
    fn note_arrival(&mut self, current: &Move) {
        let broker = &self.observed.broker;
        let has_arrived = broker
            .replica(&current.partition)
            .is_some_and(|it| broker.dirs[it.dir].path == current.to)
            && broker.copy(&current.partition).is_none();
        let Some(progress) = self.transfer.copy.take_if(|_| has_arrived) else { return };
        self.moves.done += 1;
        let (id, replica) = (self.change.id.clone(), Box::new(current.clone()));
        self.state.log(Event::Moved { id, replica, took: self.state.now - progress.began });
    }

    /// Cancels an unfinished copy, then puts the throttle back, then ends the change.
    fn clean_up(&mut self, unfinished: Option<Move>) -> Step<Write> {
        let broker = &self.observed.broker;
        if let Some(current) = unfinished.filter(|_| self.transfer.copy.is_some()) {
            self.note_arrival(&current);
            if let Some(replica) =
                broker.copy(&current.partition).and(broker.replica(&current.partition))
            {
                let to = broker.dirs[replica.dir].path.clone();
                return Step::write(Write::Move { partition: current.partition, to });
            }
        }
        // A broker whose settings cannot be read shows no throttle, whatever it has.
        let unreadable = broker.blockers.first().filter(|_| broker.dirs.is_empty()).cloned();
        if let (Some(blocker), Some(last)) = (unreadable, self.moves.moves.last()) {
            let (partition, blocker) = (last.partition.clone(), MoveBlocker::Broker { blocker });
            return Step::Blocked(Blocked::Move { partition, blocker });
        }
        self.transfer.copy = None;
        match self.transfer.throttled {
            // Any other value is someone else's, and stays.
            Some(it) if broker.throttle.own == Some(it.ours) => {
                Step::write(Write::Throttle(it.before))
            }
            Some(it) if !it.seen && self.state.now - self.change.since < SHOWS_WITHIN => Step::Wait,
            _ if self.state.awaits_power(self.change) => Step::Wait,
            _ if self.change.stage == Stage::Verifying => Step::Enter(Stage::Done, None),
            _ => Step::Enter(Stage::RolledBack, None),
        }
    }
}
