use std::fmt::{Formatter, Result};

use proto_schemas::StateKept;

/// Ends a sentence about tuples that a drain cannot account for.
pub const UNDRAINABLE: &str = "which a drain cannot wait for, so a move could change the \
    results. Submit the topology with `tidegate.idempotent: true` if a restart does no harm.";

pub fn state_at_risk(f: &mut Formatter, bolt: &str, kept: StateKept) -> Result {
    let cause = match kept {
        StateKept::InMemory => "it is in memory. Give it a persistent `topology.state.provider`",
        StateKept::UnknownProvider => {
            "its provider is not known to be persistent. Set `tidegate.persistent: true` beside \
             the provider if every node can read what it stores"
        }
        _ => {
            "Tidegate cannot see what the bolt keeps. Set `tidegate.stateless: true` in the bolt's \
             configuration if it keeps nothing, or else use Storm's state"
        }
    };
    write!(
        f,
        "A restart could lose the state of \"{bolt}\": {cause}. Until then Tidegate restarts none \
         of its workers, and only advises on the topology's size."
    )
}
