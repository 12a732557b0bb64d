use std::fmt::{Formatter, Result};

use crate::Wording;
use crate::action;

use proto_schemas::{Blocked, Change, Declined, Effect, Event, Origin, Reason, Stage};

impl Wording for Origin {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Scaler(rationale) => rationale.motive.write(f),
            Self::Partitioner { purpose, .. } => purpose.write(f),
            Self::TierManager => write!(f, "to put replicas on their tiers"),
            Self::Placer => write!(f, "to fit the nodes to the load"),
            Self::Redeploy => write!(f, "to give a redeployed job its size back"),
            Self::Revert(id) => write!(f, "to revert {id}"),
            Self::Repair => write!(f, "to undo a superseded request that arrived late"),
        }
    }
}

impl Wording for Effect {
    fn write(&self, f: &mut Formatter) -> Result {
        if let Some(restart) = self.restart {
            write!(f, "The restart took {restart}. ")?;
        }
        write!(f, "The job then processed {} while {} arrived", self.throughput, self.arrival)?;
        self.lag.map_or(Ok(()), |lag| write!(f, ", with a lag of {lag}"))?;
        write!(f, ".")
    }
}

impl Wording for Change {
    fn write(&self, f: &mut Formatter) -> Result {
        write!(f, "{} {}: {}, {}.", self.id, self.stage, self.action.text(), self.origin.text())?;
        action::progress(&self.action).map_or(Ok(()), |it| write!(f, " {it}"))?;
        match (&self.reason, self.effect, &self.origin) {
            (Some(reason), ..) => write!(f, " {}", reason.text()),
            (None, Some(effect), _) if self.stage == Stage::Done => write!(f, " {}", effect.text()),
            (None, _, Origin::Scaler(why)) if self.stage == Stage::Proposed => {
                write!(f, " {}", why.evidence.cause.text())?;
                why.evidence.expected.map_or(Ok(()), |expected| write!(f, " {}", expected.text()))
            }
            (None, _, Origin::Partitioner { skew, .. }) if self.stage == Stage::Proposed => {
                write!(f, " {}", skew.text())
            }
            _ => Ok(()),
        }?;
        let power = self.power.filter(|_| matches!(self.stage, Stage::Proposed | Stage::Done));
        power.map_or(Ok(()), |power| write!(f, " {}", power.text()))
    }
}

impl Wording for Declined {
    fn write(&self, f: &mut Formatter) -> Result {
        write!(
            f,
            "A change was rejected, so none with its purpose is proposed until {}, or until \
             `tidegate resume`.",
            self.until
        )
    }
}

impl Wording for Event {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Change(change) => change.write(f),
            Self::Moved { id, replica, took } => {
                write!(f, "{id} moved {} in {took}.", replica.text())
            }
            Self::Paused { until } => Blocked::Paused { until: *until }.write(f),
            Self::Resumed => write!(f, "Changes are resumed."),
            Self::ChangedByHand { standing_back_until: until, .. } => {
                Blocked::StandingBack { until: *until }.write(f)
            }
        }
    }
}

impl Wording for Reason {
    fn write(&self, f: &mut Formatter) -> Result {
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
                write!(
                    f,
                    "{} It is still in effect, and could not be undone. {}",
                    harm.text(),
                    blocked.text()
                )
            }
            Self::CutShort { by } => write!(f, "The other moves were left out. {}", by.text()),
            Self::Stalled { partition, waited } => write!(
                f,
                "The copy of {partition} came no closer for {waited}, and was cancelled. See the \
                 broker's log; pinning the partition where it is lets the others move."
            ),
            Self::Endangered { partition, blocker } => {
                write!(f, "The copy of {partition} was cancelled. {}", blocker.text())
            }
            Self::CalledOff { by } => {
                write!(f, "It was called off. {}", by.text())
            }
            Self::Cancelled => write!(f, "It was cancelled."),
        }
    }
}

/// A change's stage, as someone who waits for it would put it.
pub fn standing(change: &Change, waiting: Option<&Blocked>) -> String {
    match waiting {
        Some(
            Blocked::AdviseMode
            | Blocked::Job { .. }
            | Blocked::OtherAutoscaler { .. }
            | Blocked::HarmedByRescale { .. },
        ) => "advised".into(),
        Some(Blocked::Approval) => "awaits approval".into(),
        Some(_) if change.stage != Stage::Verifying => format!("{}, waiting", change.stage),
        _ => match (change.stage, &change.reason) {
            (Stage::Rejected, Some(Reason::Superseded { .. })) => "superseded".into(),
            (Stage::Rejected, Some(Reason::Withdrawn)) => "withdrawn".into(),
            (stage, _) => stage.to_string(),
        },
    }
}
