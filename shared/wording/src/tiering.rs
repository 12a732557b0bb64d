use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::{BrokerBlocker, Grounds, Move, MoveBlocker, MoveReplicas};

impl Wording for Move {
    fn write(&self, f: &mut Formatter) -> Result {
        write!(f, "{} ({}) to {}", self.partition, self.size, self.tier)
    }
}

impl Wording for MoveReplicas {
    fn write(&self, f: &mut Formatter) -> Result {
        const NAMED: usize = 3;
        let named: Vec<_> = self.moves.iter().take(NAMED).map(Wording::text).collect();
        write!(f, "move {}", named.join(", "))?;
        match self.moves.len().saturating_sub(NAMED) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

impl Wording for Grounds {
    fn write(&self, f: &mut Formatter) -> Result {
        f.write_str(match self {
            Self::Pinned => "it is pinned",
            Self::Leader => "it is the leader",
            Self::Follower => "it is a follower",
            Self::RoleUnsettled => "its role has not lasted for `leader_settle` yet",
            Self::Hot => "it is hot for its size",
            Self::Unchallenged => "it is cold, but nothing hotter is worth the swap",
            Self::Cold => "it has no traffic",
            Self::NotWorthTheCopy => "the traffic gained would not outweigh the copy",
            Self::Displaced => "another replica has a better claim to the SSD",
            Self::SsdFull => "the SSD is short of headroom, and this is its coldest",
            Self::NoRoom => "the other tier has no room for it",
            Self::UnderReplicated => "it is under-replicated, so it cannot move",
            Self::OutrunsTheCopy => "it is written faster than the throttle lets it be copied",
            Self::Copying => "it is being copied",
            Self::Unmeasured => "its traffic is not known yet",
            Self::NoPolicy => "no policy applies to it",
            Self::Impeded => "nothing on this broker can be planned",
        })
    }
}

impl Wording for BrokerBlocker {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Unreadable { error } => write!(f, "The broker cannot be read: {error}."),
            Self::CannotRead { permission } => {
                write!(f, "Tidegate's user lacks the permission {permission}. Grant it an ACL.")
            }
            Self::CannotWrite { permission } => write!(
                f,
                "Tidegate's user lacks the permission {permission}. Until an ACL grants it, \
                 Tidegate only advises."
            ),
            Self::OldRelease => write!(
                f,
                "Before Kafka 4.2, cancelling a move leaves retention paused (KAFKA-19458), and a \
                 move can take a directory offline (KAFKA-19571). Until the broker is upgraded, \
                 Tidegate only advises."
            ),
            Self::Offline { path } => {
                write!(f, "The directory {path:?} is offline. Mend it, and restart the broker.")
            }
            Self::Unlabelled { path } => write!(
                f,
                "The directory {path:?} has no label. Add `{path:?} = \"ssd\"` or `\"hdd\"` to \
                 the cluster's `dirs`."
            ),
            Self::UnknownDirectory { label, known } => write!(
                f,
                "`dirs` labels {label:?}, and no broker has that directory. This one has {known:?}."
            ),
            Self::PinsDoNotFit { tier, pinned, room } => write!(
                f,
                "The replicas pinned to {tier} hold {pinned}, and that tier has room for {room} \
                 below its headroom. Pin less, or give it more room."
            ),
        }
    }
}

impl Wording for MoveBlocker {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Broker { blocker } => blocker.write(f),
            Self::UnderReplicated => write!(f, "The partition is under-replicated."),
            Self::OtherCopy { partition } => {
                write!(f, "The broker is already copying {partition}.")
            }
            Self::Gone => write!(f, "It is no longer as it was when the move was planned."),
            Self::OutrunsTheCopy { written, throttle } => write!(
                f,
                "It is written at {written}, so a copy at {throttle} would never catch up. Raise \
                 `throttle`."
            ),
            Self::NoRoom { path, needed, room } => write!(
                f,
                "With what is written during the copy it needs {needed} in {path:?}, which has \
                 room for {room}."
            ),
            Self::SourceWouldFill { path, growth, usable } => write!(
                f,
                "Retention pauses during the copy, so it would grow by {growth} in {path:?}, \
                 which has {usable} free."
            ),
            Self::ThrottleChanged => write!(f, "Someone else has raised the broker's throttle."),
        }
    }
}
