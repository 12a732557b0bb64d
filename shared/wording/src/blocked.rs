use std::fmt::{Formatter, Result};

use proto_schemas::Blocked;

use crate::Wording;

impl Wording for Blocked {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::AdviseMode => write!(
                f,
                "Tidegate is in advise mode, and changes nothing. `--mode approve` or \
                 `--mode auto` lets it act."
            ),
            Self::Approval => write!(f, "It waits for `tidegate approve`."),
            Self::Job { blocker } => blocker.write(f),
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
            Self::Backoff { until } => {
                write!(f, "A similar change went wrong, so this one waits until {until}.")
            }
            Self::Cooldown => write!(f, "Flink's cooldown after the last restart has not ended."),
            Self::Unsettled { gap } => gap.write(f),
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
            Self::TooManyChanges { in_flight } => {
                write!(f, "All clusters together are at `max_changes_in_flight`: {in_flight}.")
            }

            Self::WriteFailed { error, retry_at } => {
                write!(f, "A request to the engine failed: {error}. It is repeated at {retry_at}.")
            }
            Self::RoutersSilent => write!(f, "Not all of the job's routers answer on the bus."),
            Self::JobHolds { job, wait } => {
                write!(f, "\"{job}\" runs there, and cannot be restarted now. {}", wait.text())
            }
            Self::Move { partition, blocker } => {
                write!(f, "{partition} cannot move now. {}", blocker.text())
            }
            Self::EngineUnreachable { error } => write!(f, "The engine cannot be read: {error}."),
        }
    }
}
