//! Getting the engine to a size. Each step is chosen from what the engine shows, so any replica
//! can take over at any point.

use proto_schemas::{
    Attempt, Change, Deployment, Gap, Obstacle, Origin, Reason, Seconds, Sizes, Stage, Stray, Wait,
};
use service_kit::config::Mode;

use crate::Desk;

/// How long a write that got no clear answer is expected to turn up.
const STRAYS_FOR: Seconds = Seconds(3600.0);

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Resize(Sizes),
    Checkpoint,
}

pub enum WriteError {
    Refused(String),
    /// It may or may not have taken effect.
    Failed {
        error: String,
        retry_after: Option<Seconds>,
    },
}

impl WriteError {
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self::Failed { error: format!("{error:#}"), retry_after: None }
    }
}

impl Desk {
    /// Starts the admitted change, or its undoing, if the engine is as it was planned for.
    pub(crate) fn begin(&mut self, engine: &Deployment) {
        let Some(change) = self.record.open.clone() else { return };
        let restarting = (!engine.steady && !is_undoing(&change))
            .then(|| Wait::Unsettled { gap: Gap::NotRunning { state: "restarting".into() } });
        self.record.waiting = danger(engine).or(restarting).or(self.backing_off());
        if self.record.waiting.is_some() {
            return;
        }
        let goal = if change.stage == Stage::RollingBack {
            change.rescale.before()
        } else if engine.steady && engine.running != change.rescale.before() {
            return self.close(Reason::ConfigurationChanged);
        } else {
            if let (Some(open), Some(fresh), true) =
                (&mut self.record.open, self.rationale.take(), change.rationale().is_some())
            {
                open.origin = Origin::Scaler(Box::new(fresh));
            }
            self.start_applying();
            change.rescale.after()
        };
        self.record.restarts.extend(engine.restarts.then_some(self.now));
        self.attempt(goal);
    }

    fn attempt(&mut self, goal: Sizes) {
        let (began, writer) = (self.now, self.writer.clone());
        self.record.attempt = Some(Attempt {
            goal,
            began,
            writer,
            resizes: 0,
            checkpoints: 0,
            next_checkpoint: began,
            requested: None,
        });
    }

    /// The writes that are due. They are noted in the record, which must be stored before they are sent.
    pub(crate) fn drive(&mut self, engine: &Deployment) -> Vec<Write> {
        let Some(mut attempt) = self.record.attempt.clone() else { return Vec::new() };
        if attempt.writer != self.writer {
            // The last writer may only be paused, with its request still to send.
            self.expect_stray(attempt.goal.clone());
            attempt.writer = self.writer.clone();
        }
        let requested = engine.requested == attempt.goal;
        if requested && engine.steady && engine.running == attempt.goal {
            self.arrive(engine);
            return Vec::new();
        }
        // A job that fails as soon as it starts at its new size never gets to be verified.
        if requested
            && self.stage() == Some(Stage::Applying)
            && self.undo_if_crashing(attempt.requested)
        {
            self.know(engine, true);
            return Vec::new();
        }
        if self.now > self.deadline(attempt.began) {
            let reason = match self.record.backoff.clone() {
                Some(backoff) => Reason::EngineRefused { error: backoff.error },
                None => Reason::NotDelivered { waited: self.now - attempt.began },
            };
            return self.give_up(engine, &attempt, reason);
        }
        // Flink 2 goes ahead with a request that it holds once two checkpoints have failed.
        let resizes = engine.running != attempt.goal;
        if resizes && engine.checkpoints_failing && self.stage() == Some(Stage::Applying) {
            return self.give_up(engine, &attempt, Reason::CheckpointFailed);
        }
        let in_the_way = danger(engine)
            .filter(|_| resizes)
            .or((self.policy.mode == Mode::Advise).then_some(Wait::AdviseMode))
            .or(self.backing_off());
        let mut writes = Vec::new();
        if in_the_way.is_none() {
            let checkpoint_first =
                resizes && !requested && self.awaits_checkpoint(engine, &attempt);
            if !requested && !checkpoint_first {
                writes.push(Write::Resize(attempt.goal.clone()));
                attempt.resizes += 1;
                attempt.requested.get_or_insert(self.now);
                (attempt.checkpoints, attempt.next_checkpoint) = (0, self.now);
            }
            // A checkpoint can finish before the scheduler has its slots, so the trigger is repeated.
            let wanted =
                engine.steady && (checkpoint_first || resizes && engine.rescales_on_checkpoint);
            if wanted && !engine.checkpointing && self.now >= attempt.next_checkpoint {
                writes.push(Write::Checkpoint);
                attempt.next_checkpoint =
                    self.now + Seconds(f64::from(1u32 << attempt.checkpoints.min(5)));
                attempt.checkpoints += 1;
            }
        }
        (self.record.attempt, self.record.waiting) = (Some(attempt), in_the_way);
        writes
    }

    /// Flink 1.20 restarts as soon as it is asked to, and Flink 2 after three checkpoint intervals
    /// at the latest. So neither is asked before a checkpoint has completed for this change. Only
    /// an undoing does without, for a job that is failing and restarts anyway.
    fn awaits_checkpoint(&self, engine: &Deployment, attempt: &Attempt) -> bool {
        let has_one =
            engine.checkpoint.is_some_and(|it| it.age - it.took <= self.now - attempt.began);
        let is_rescue = !engine.steady && self.record.open.as_ref().is_some_and(is_undoing);
        engine.restarts && !engine.replays && !has_one && !is_rescue
    }

    fn arrive(&mut self, engine: &Deployment) {
        let Some(change) = &self.record.open else { return };
        let next = match change.stage {
            Stage::Applying => Stage::Verifying,
            _ if engine.running == change.rescale.before() => Stage::RolledBack,
            _ => Stage::Failed,
        };
        self.enter(next, None);
        self.know(engine, true);
    }

    /// A request that is left standing would restart the job at some later, unwatched moment. The
    /// job keeps whatever part of it was delivered.
    fn give_up(&mut self, engine: &Deployment, attempt: &Attempt, reason: Reason) -> Vec<Write> {
        let can_take_back =
            self.stage() == Some(Stage::Applying) && self.policy.mode != Mode::Advise;
        match self
            .record
            .open
            .as_ref()
            .filter(|_| can_take_back && engine.requested == attempt.goal)
        {
            Some(change) => {
                let goal =
                    if engine.steady { engine.running.clone() } else { change.rescale.before() };
                self.enter(Stage::RollingBack, Some(reason));
                self.attempt(goal);
                self.drive(engine)
            }
            None => {
                // If nothing was sent, the size is as much someone else's as it was before.
                let ours =
                    attempt.resizes > 0 || self.record.known.as_ref().is_some_and(|it| it.ours);
                self.close(reason);
                self.know(engine, ours);
                Vec::new()
            }
        }
    }

    pub(crate) fn write_failed(&mut self, write: Write, error: WriteError) {
        match (write, error) {
            (Write::Resize(_), WriteError::Refused(error)) => {
                self.close(Reason::EngineRefused { error })
            }
            (write, WriteError::Failed { error, retry_after }) => {
                if let Write::Resize(sizes) = write {
                    self.expect_stray(sizes);
                }
                self.back_off(error, retry_after);
            }
            // The job's own next checkpoint does the same, later.
            (Write::Checkpoint, WriteError::Refused(_)) => {}
        }
    }

    fn expect_stray(&mut self, sizes: Sizes) {
        self.record.strays.retain(|stray| stray.sizes != sizes);
        self.record.strays.push(Stray { sizes, until: self.now + STRAYS_FOR });
    }
}

fn is_undoing(change: &Change) -> bool {
    change.stage == Stage::RollingBack || matches!(change.origin, Origin::Revert(_))
}

/// Checked against the engine itself before every write, whatever the snapshot said.
fn danger(engine: &Deployment) -> Option<Wait> {
    if engine.checkpoints_failing {
        return Some(Wait::Obstacle { obstacle: Obstacle::CheckpointsFailing });
    }
    if engine.restarts && !engine.replays && engine.checkpoint.is_none() {
        return Some(Wait::Obstacle { obstacle: Obstacle::NoCheckpointYet });
    }
    engine.savepointing.then_some(Wait::Unsettled { gap: Gap::Savepoint })
}
