use std::fmt::{Formatter, Result};

use proto_schemas::Action;

use crate::Wording;

impl Wording for Action {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Rescale(it) => it.write(f),
            Self::Reroute(it) => it.reroute.write(f),
            Self::MoveReplicas(it) => it.write(f),
            Self::PlaceExecutors(it) => it.write(f),
            Self::ScaleNodes(it) => it.write(f),
        }
    }
}

/// The action in a few words, for a list.
pub fn gist(action: &Action) -> String {
    match action {
        Action::Rescale(it) => format!("slots {} → {}", it.slots_from, it.slots_to),
        Action::Reroute(it) => it.reroute.to.text(),
        Action::MoveReplicas(it) => format!("{} to move", it.moves.len()),
        Action::PlaceExecutors(it) => format!("nodes {} → {}", it.before.nodes, it.after.nodes),
        other => other.text(),
    }
}

/// How far an action of several steps has got.
pub fn progress(action: &Action) -> Option<String> {
    let Action::MoveReplicas(it) = action else { return None };
    (it.done > 0).then(|| format!("{} of {} finished.", it.done, it.moves.len()))
}
