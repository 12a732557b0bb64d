use std::fmt::{Formatter, Result};

use crate::Wording;

use proto_schemas::{LagEvidence, SilentPartition};

/// It follows a source's name.
impl Wording for LagEvidence {
    fn write(&self, f: &mut Formatter) -> Result {
        match self {
            Self::Broker { partitions, estimated: 0 } => write!(
                f,
                "is measured: its position in {partitions} partitions, against the brokers' end \
                 offsets and record times."
            ),
            Self::Broker { partitions, estimated } => write!(
                f,
                "is measured against the brokers, but in {estimated} of its {partitions} partitions \
                 it has shown no position yet. Those are taken to be as far behind as the others."
            ),
            Self::PendingRecords => {
                write!(f, "is worked out from its `pendingRecords`, and is as good as that count.")
            }
            Self::MillisBehindLatest => write!(
                f,
                "is what Kinesis reports as `millisBehindLatest`. Its backlog and arrival rate are \
                 estimated from that."
            ),
            Self::KafkaMetrics { broker_error, silent } => {
                write!(
                    f,
                    "is estimated from the age of the records that it emits and its \
                     `pendingRecords`. While it is behind, a change of load shows late. "
                )?;
                if let Some(SilentPartition { partition, silent_for }) = silent {
                    write!(
                        f,
                        "It has read nothing of {partition} for {silent_for}, while others moved. \
                         That partition is stuck or is no longer written to, and is not counted. "
                    )?;
                }
                match broker_error {
                    Some(error) => write!(f, "The brokers could not be used: {error}."),
                    None => write!(f, "With `--kafka` it would be measured."),
                }
            }
            Self::RecordAge => write!(
                f,
                "is a rough estimate from the age of the records that it emits, less the age that \
                 they had when it last kept up."
            ),
            Self::None => write!(
                f,
                "cannot be seen: it reports no backlog, and its records have no times. No subtask \
                 of it is given more than one has been seen to read."
            ),
        }
    }
}
