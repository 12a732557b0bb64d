use std::fmt::{Display, Formatter, Result};

use crate::{Change, Declined, Effect, Event, Origin, Reason, Stage, Wait};

impl Display for Stage {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Proposed => "proposed",
            Self::Approved => "approved",
            Self::Applying => "applying",
            Self::Verifying => "verifying",
            Self::RollingBack => "rolling back",
            Self::Done => "done",
            Self::RolledBack => "rolled back",
            Self::Failed => "failed",
            Self::Rejected => "rejected",
        })
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Scaler(rationale) => rationale.motive.fmt(f),
            Self::Partitioner { purpose, .. } => purpose.fmt(f),
            Self::TierManager => write!(f, "to put replicas on their tiers"),
            Self::Placer => write!(f, "to fit the nodes to the load"),
            Self::Redeploy => write!(f, "to give a redeployed job its size back"),
            Self::Revert(id) => write!(f, "to revert {id}"),
            Self::Repair => write!(f, "to undo a superseded request that arrived late"),
        }
    }
}

impl Display for Effect {
    fn fmt(&self, f: &mut Formatter) -> Result {
        if let Some(restart) = self.restart {
            write!(f, "The restart took {restart}. ")?;
        }
        write!(f, "The job then processed {} while {} arrived", self.throughput, self.arrival)?;
        self.lag.map_or(Ok(()), |lag| write!(f, ", with a lag of {lag}"))?;
        write!(f, ".")
    }
}

impl Change {
    /// What it does to its target.
    pub fn action(&self) -> String {
        match (&self.reroute, &self.relocation, &self.rearrangement, &self.shift) {
            (Some(it), ..) => it.to_string(),
            (_, Some(it), ..) => it.to_string(),
            (.., Some(it), _) => it.to_string(),
            (.., Some(it)) => it.to_string(),
            _ => self.rescale.to_string(),
        }
    }

    /// The action in a few words, for a list.
    pub fn gist(&self) -> String {
        match (&self.reroute, &self.relocation, &self.rearrangement, &self.shift) {
            (Some(it), ..) => it.to.to_string(),
            (_, Some(it), ..) => format!("{} to move", it.moves.len()),
            (.., Some(it), _) => format!("nodes {} → {}", it.before.nodes, it.after.nodes),
            (.., Some(it)) => it.to_string(),
            _ => format!("slots {} → {}", self.rescale.slots_from, self.rescale.slots_to),
        }
    }

    /// Its stage, as someone who waits for it would put it.
    pub fn standing(&self, waiting: Option<&Wait>) -> String {
        match waiting {
            Some(
                Wait::AdviseMode
                | Wait::Obstacle { .. }
                | Wait::OtherAutoscaler { .. }
                | Wait::HarmedByRescale { .. },
            ) => "advised".into(),
            Some(Wait::Approval) => "awaits approval".into(),
            Some(_) if self.stage != Stage::Verifying => format!("{}, waiting", self.stage),
            _ => match (self.stage, &self.reason) {
                (Stage::Rejected, Some(Reason::Superseded { .. })) => "superseded".into(),
                (Stage::Rejected, Some(Reason::Withdrawn)) => "withdrawn".into(),
                (stage, _) => stage.to_string(),
            },
        }
    }
}

impl Display for Change {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{} {}: {}, {}.", self.id, self.stage, self.action(), self.origin)?;
        if let Some(moves) = self.relocation.as_ref().filter(|it| it.done > 0) {
            write!(f, " {} of {} finished.", moves.done, moves.moves.len())?;
        }
        match (&self.reason, self.effect, &self.origin) {
            (Some(reason), ..) => write!(f, " {reason}"),
            (None, Some(effect), _) if self.stage == Stage::Done => write!(f, " {effect}"),
            (None, _, Origin::Scaler(why)) if self.stage == Stage::Proposed => {
                write!(f, " {}", why.evidence.cause)?;
                why.evidence.expected.map_or(Ok(()), |expected| write!(f, " {expected}"))
            }
            (None, _, Origin::Partitioner { skew, .. }) if self.stage == Stage::Proposed => {
                write!(f, " {skew}")
            }
            _ => Ok(()),
        }?;
        let power = self.power.filter(|_| matches!(self.stage, Stage::Proposed | Stage::Done));
        power.map_or(Ok(()), |power| write!(f, " {power}"))
    }
}

impl Display for Declined {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(
            f,
            "A change was rejected, so none with its purpose is proposed until {}, or until \
             `tidegate resume`.",
            self.until
        )
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Change(change) => change.fmt(f),
            Self::Moved { id, replica, took } => write!(f, "{id} moved {replica} in {took}."),
            Self::Paused { until } => Wait::Paused { until: *until }.fmt(f),
            Self::Resumed => write!(f, "Changes are resumed."),
            Self::ChangedByHand { standing_back_until: until, .. } => {
                Wait::StandingBack { until: *until }.fmt(f)
            }
        }
    }
}

impl Display for Reason {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Superseded { by } => write!(f, "It was superseded by {by}."),
            Self::Withdrawn => write!(f, "It is no longer wanted."),
            Self::Declined => write!(f, "Someone on call rejected it."),
            Self::Reverted => write!(f, "It was reverted before it had been verified."),
            Self::ConfigurationChanged => write!(f, "The job has changed since it was proposed."),
            Self::ChangedByHand => write!(f, "Someone else resized the job."),
            Self::JobEnded => write!(f, "The job ended."),
            Self::EngineRefused { error } => write!(f, "The engine refused it: {error}."),
            Self::NotDelivered { waited } => write!(
                f,
                "The job did not reach that size within {waited}. Check the cluster's slots and \
                 the job's checkpoints."
            ),
            Self::RoutersSilent => write!(f, "Not all of the job's routers confirmed it."),
            Self::BoughtNothing { before, after } => {
                write!(f, "It bought nothing: throughput went from {before} to {after}.")
            }
            Self::FellBehind { predicted, observed } => {
                write!(
                    f,
                    "The job fell behind: it managed {observed}, not the predicted {predicted}."
                )
            }
            Self::Crashing { failures } => write!(f, "The job failed {failures} times after it."),
            Self::CheckpointFailed => {
                write!(f, "A checkpoint failed, so the job was not restarted.")
            }
            Self::OutputChanged { operator, before, after } => write!(
                f,
                "\"{operator}\" then sent {:.2} records for each that it read, and before {:.2}. Its \
                 results may depend on its parallelism, so check those since this change.",
                after.0, before.0
            ),
            Self::SourceCloned { operator, before, after } => write!(
                f,
                "What arrives at \"{operator}\" went from {before} to {after}, in step with its \
                 parallelism. Each subtask may read every record, so check the results for \
                 duplicates."
            ),
            Self::Unverified => write!(f, "It is in effect, but no steady metrics confirmed it."),
            Self::CannotUndo { harm, blocked } => {
                write!(f, "{harm} It is still in effect, and could not be undone. {blocked}")
            }
            Self::CutShort { by } => write!(f, "The other moves were left out. {by}"),
            Self::Stalled { partition, waited } => write!(
                f,
                "The copy of {partition} came no closer for {waited}, and was cancelled. See the \
                 broker's log; pinning the partition where it is lets the others move."
            ),
            Self::Endangered { partition, hazard } => {
                write!(f, "The copy of {partition} was cancelled. {hazard}")
            }
            Self::CalledOff { by } => {
                write!(f, "It was called off. {by}")
            }
            Self::Cancelled => write!(f, "It was cancelled."),
        }
    }
}

impl Display for Wait {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self {
            Self::AdviseMode => write!(
                f,
                "Tidegate is in advise mode, and changes nothing. `--mode approve` or \
                 `--mode auto` lets it act."
            ),
            Self::Approval => write!(f, "It waits for `tidegate approve`."),
            Self::Obstacle { obstacle } => obstacle.fmt(f),
            Self::OutOfBounds { operator } => {
                write!(f, "It would take \"{operator}\" outside its configured bounds.")
            }
            Self::Paused { until: Some(until) } => write!(f, "Changes are paused until {until}."),
            Self::Paused { until: None } => {
                write!(f, "Changes are paused until `tidegate resume`.")
            }
            Self::StandingBack { until } => write!(
                f,
                "Someone else made a change, so Tidegate stands back until {until}, or until \
                 `tidegate resume`."
            ),
            Self::OtherAutoscaler { since } => write!(
                f,
                "Something else resizes the job, most likely another autoscaler (seen at {since}), \
                 so Tidegate only advises. Set `job.autoscaler.enabled: false`, or stop whatever it \
                 is, and run `tidegate resume`."
            ),
            Self::HarmedByRescale { operator } => write!(
                f,
                "A rescale of \"{operator}\" changed the job's output or parted records from \
                 their state, so that vertex is not \
                 rescaled again until `tidegate resume`."
            ),
            Self::Frozen => write!(f, "A freeze window is in force."),
            Self::RestartBudget { until } => {
                write!(f, "The `restarts_per_hour` budget has no room for it until {until}.")
            }
            Self::Setback { until } => {
                write!(f, "A similar change went wrong, so this one waits until {until}.")
            }
            Self::Cooldown => write!(f, "Flink's cooldown after the last restart has not ended."),
            Self::Unsettled { gap } => gap.fmt(f),
            Self::NoSlots { needed, offered, reserved_by } => {
                write!(f, "It needs {needed} more slots, and the cluster offers {offered}")?;
                if !reserved_by.is_empty() {
                    write!(f, " after reserving others for \"{}\"", reserved_by.join("\", \""))?;
                }
                write!(
                    f,
                    ". Add TaskManagers, or a pool of them, or set `max_slots` if the cluster adds its own."
                )
            }
            Self::ClusterBusy { in_flight } => {
                write!(f, "The cluster is at its limit of changes in flight: {in_flight}.")
            }
            Self::WriteFailed { error, retry_at } => {
                write!(f, "A request to the engine failed: {error}. It is repeated at {retry_at}.")
            }
            Self::RoutersSilent => write!(f, "Not all of the job's routers answer on the bus."),
            Self::JobHolds { job, wait } => {
                write!(f, "\"{job}\" runs there, and cannot be restarted now. {wait}")
            }
            Self::Unsafe { partition, hazard } => {
                write!(f, "{partition} cannot move now. {hazard}")
            }
            Self::EngineUnreachable { error } => write!(f, "The engine cannot be read: {error}."),
        }
    }
}
