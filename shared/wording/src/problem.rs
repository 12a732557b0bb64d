use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::Problem;

impl Wording for Problem {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::DiskFull { folder } => write!(
                f,
                "The disk under {folder} is full, so Tidegate cannot save there. Free some space."
            ),
            Self::BusNotStoring => write!(
                f,
                "NATS does not confirm writes, most likely because its disk is full. Nothing is \
                 changed until it can be journalled. Free some space, and if the server is your \
                 own, restart it."
            ),
            Self::SettingsRejected { error } => {
                write!(f, "The new settings are not in use, and the old ones stay: {error}")
            }
        }
    }
}
