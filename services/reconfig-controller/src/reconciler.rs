//! The one loop that serves every kind of change: pass the gates, read the engine, let the procedure
//! choose a step, store the record, and only then write.

use anyhow::Result;
use config::Policy;
use proto_schemas::{Blocked, Change, Order, PowerDraw, Record, Reply, Seconds, Time};

use crate::intake::{self, News};
use crate::procedure::{Driver, Preparation, Procedure, Step, World};
use crate::procedures::{Drivers, WithProcedure, rules, with_procedure};
use crate::{State, drift, gates, orders, stages};

/// Takes one target's changes from proposal to outcome.
pub struct Reconciler {
    pub state: State,
}

impl Reconciler {
    /// `writer` is this replica's id.
    pub fn new(record: Record, policy: Policy, writer: &str, now: Time) -> Self {
        Self { state: State::new(record, policy, writer, now) }
    }

    pub fn receive(&mut self, news: impl Into<News>) {
        intake::receive(&mut self.state, news.into());
    }

    pub fn note_power(&mut self, draw: Option<PowerDraw>) {
        stages::note_power(&mut self.state, draw);
    }

    pub fn obey(&mut self, order: Order, sent: Time) -> Reply {
        orders::obey(&mut self.state, order, sent)
    }

    /// Takes the open change as far as it can go now.
    pub async fn reconcile(&mut self, world: &mut impl Drivers) -> Result<()> {
        let state = &mut self.state;
        state.now = world.now();
        stages::pass_time(state);
        let open = state.record.open.clone();
        let mut checks_drift = open.as_ref().is_none_or(|it| rules(&it.action).run_id().is_some());
        if let Some(change) = open {
            let action = change.action.clone();
            let has_observed = with_procedure(action, Pass { state, world, change }).await?;
            checks_drift &= !has_observed;
        }
        if let Some(run_id) = drift::run_to_read(state).filter(|_| checks_drift) {
            let deployment = world.deployment(&run_id).await;
            state.now = world.now();
            drift::note_reading(state, &run_id, deployment);
        }
        world.commit(&mut state.record).await?;
        if !state.record.open.as_ref().is_some_and(|it| rules(&it.action).keeps_claim(it, state)) {
            world.release().await?;
        }
        Ok(())
    }

    /// How long to go without news before reconciling again.
    pub fn look_again_in(&self) -> Seconds {
        let state = &self.state;
        let at_work =
            state.record.open.as_ref().and_then(|it| rules(&it.action).look_again_in(it, state));
        at_work.unwrap_or(match state.record.waiting {
            Some(Blocked::WriteFailed { retry_at, .. }) => {
                (retry_at - state.now).max(Seconds(0.2)).min(Seconds(10.0))
            }
            Some(
                Blocked::Cooldown | Blocked::ClusterBusy { .. } | Blocked::TooManyChanges { .. },
            ) => Seconds(1.0),
            _ => Seconds(30.0),
        })
    }
}

/// One pass of the loop over the open change.
struct Pass<'a, W> {
    state: &'a mut State,
    world: &'a mut W,
    /// As it stood after the last step.
    change: Change,
}

impl<W: World> WithProcedure<W> for Pass<'_, W> {
    /// Whether the engine was read.
    type Output = Result<bool>;

    async fn run<P: Procedure>(mut self, mut procedure: P) -> Result<bool>
    where
        W: Driver<P>,
    {
        if !self.may_observe(&procedure).await? {
            return Ok(false);
        }
        let observed = self.world.observe(&procedure, self.change.stage).await;
        self.state.now = self.world.now();
        match observed {
            Ok(observed) => {
                let writes = self.decide(&mut procedure, observed).await?;
                self.send(&procedure, writes).await?;
            }
            Err(error) => {
                self.state.record.waiting =
                    Some(Blocked::EngineUnreachable { error: format!("{error:#}") });
                procedure.note_outage(self.state);
            }
        }
        Ok(true)
    }
}

impl<W: World> Pass<'_, W> {
    async fn may_observe(&mut self, procedure: &impl Procedure) -> Result<bool> {
        let is_pending = self.change.stage.is_pending();
        if is_pending && let Some(blocked) = blocked(self.state, &self.change) {
            self.state.record.waiting = Some(blocked);
            return Ok(false);
        }
        let preparation = procedure.prepare(&self.change, self.state);
        if matches!(preparation, Preparation::Skip) {
            return Ok(false);
        }
        self.state.pause_of_all = self.world.pause_of_all().await?;
        let paused = gates::pause(self.state.pause_of_all, &self.change).filter(|_| is_pending);
        let blocked = match preparation {
            _ if paused.is_some() => paused,
            Preparation::Claim(claim) => self.world.claim(claim).await?,
            Preparation::Blocked(blocked) => Some(blocked),
            Preparation::Close(reason) => {
                stages::close(self.state, reason);
                return Ok(false);
            }
            Preparation::Observe | Preparation::Skip => None,
        };
        self.state.record.waiting = blocked;
        Ok(self.state.record.waiting.is_none())
    }

    /// Takes steps until one needs the engine, and returns its writes.
    async fn decide<P: Procedure>(
        &mut self,
        procedure: &mut P,
        observed: P::Observed,
    ) -> Result<Vec<P::Write>> {
        if let Some(deployment) = P::deployment(&observed) {
            drift::note_deployment(self.state, deployment);
        }
        while let Some(open) = self.state.record.open.clone().filter(|it| it.id == self.change.id) {
            self.change = open;
            let step = procedure.next(&self.change, &observed, self.state);
            self.state.record.open.iter_mut().for_each(|it| it.action = procedure.clone().into());
            if let Some(writes) = self.take(step).await? {
                return Ok(writes);
            }
        }
        Ok(Vec::new())
    }

    /// The step's writes, or `None` if the procedure is to be asked again.
    async fn take<T>(&mut self, step: Step<T>) -> Result<Option<Vec<T>>> {
        match step {
            Step::Wait => {}
            Step::Blocked(blocked) => self.state.record.waiting = Some(blocked),
            Step::Write(writes) => return Ok(Some(writes)),
            Step::Begin(claim) => {
                if let Some(claim) = claim {
                    self.state.record.waiting = self.world.claim(claim).await?;
                }
                if self.state.record.waiting.is_none() {
                    stages::start_applying(self.state);
                    return Ok(None);
                }
            }
            Step::Enter(stage, reason) => stages::enter(self.state, stage, reason),
            Step::EnterAndContinue(stage, reason) => {
                stages::enter(self.state, stage, reason);
                return Ok(None);
            }
            Step::Close(reason) => stages::close(self.state, reason),
        }
        Ok(Some(Vec::new()))
    }

    async fn send<P: Procedure>(&mut self, procedure: &P, writes: Vec<P::Write>) -> Result<()>
    where
        W: Driver<P>,
    {
        self.world.commit(&mut self.state.record).await?;
        for write in writes {
            self.world.ensure_owner()?;
            let written = self.world.write(procedure, &write).await;
            self.state.now = self.world.now();
            if let Err(error) = written {
                tracing::warn!("a write to the engine failed: {}", error.message());
                let step = procedure.write_failed(&self.change, write, error, self.state);
                return self.take(step).await.map(drop);
            }
            self.state.record.write_failures = None;
        }
        Ok(())
    }
}

/// The first gate that a pending change does not pass.
fn blocked(state: &mut State, change: &Change) -> Option<Blocked> {
    let (rules, saving) = (rules(&change.action), change.is_saving());
    let backoff = rules.backoff(&mut state.record).filter(|it| it.saving == saving);
    let other_autoscaler =
        state.record.other_autoscaler.map(|since| Blocked::OtherAutoscaler { since });
    let learned = other_autoscaler.or(rules.known_harm(state));
    rules
        .forbidden(state, saving)
        .or(learned.filter(|_| !change.origin.undoes_a_change()))
        .or_else(|| gates::pause(state.record.pause, change))
        .or_else(|| gates::approval(state, change, backoff.map(|it| it.until)))
        .or_else(|| rules.unready(change, state))
}
