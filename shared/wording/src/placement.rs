use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::{Footprint, PlaceExecutors, PowerEffect, ScaleNodes};

impl Wording for PowerEffect {
    fn write(&self, f: &mut Formatter) -> Result {
        match self.predicted {
            Some(predicted) => write!(f, "Power: {predicted:+} predicted (modelled)")?,
            None => write!(f, "Power: not predicted")?,
        }
        self.observed.map_or(Ok(()), |it| write!(f, ", {it:+} observed ({})", self.basis))?;
        write!(f, ".")
    }
}

impl Wording for Footprint {
    fn write(&self, f: &mut Formatter) -> Result {
        write!(f, "{} nodes, with {} between them", self.nodes, self.cross_node_bytes_per_sec)
    }
}

impl Wording for PlaceExecutors {
    fn write(&self, f: &mut Formatter) -> Result {
        let (before, after) = (self.before, self.after);
        write!(
            f,
            "move {} executors (nodes {} → {}, traffic between them {} → {})",
            self.moves,
            before.nodes,
            after.nodes,
            before.cross_node_bytes_per_sec,
            after.cross_node_bytes_per_sec
        )
    }
}

impl Wording for ScaleNodes {
    fn write(&self, f: &mut Formatter) -> Result {
        let (verb, link) =
            if self.release { ("release", ", restarting") } else { ("start", " for") };
        write!(f, "{verb} {} ({} slots)", self.nodes.join(", "), self.slots)?;
        match &self.jobs[..] {
            [] => Ok(()),
            [one] => write!(f, "{link} \"{one}\""),
            [one, more @ ..] => write!(f, "{link} \"{one}\" and {} more", more.len()),
        }
    }
}
