//! How quantities and names are written. Sentences are in the `wording` crate.

use std::fmt::{Display, Formatter, Result};

use bytesize::ByteSize;

use crate::{
    Basis, Bytes, BytesPerSec, Partition, Ratio, RecordsPerSec, Seconds, Stage, Target, Tier, Time,
    Watts,
};

/// A count with its thousands set apart.
pub fn grouped(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Text from an engine, cut short and with its control characters spelled out, so that it stays
/// text in a terminal or a log.
pub fn printable(text: &str, most: usize) -> String {
    let mut spelled = String::with_capacity(text.len().min(most));
    for c in text.chars().take(most) {
        if c.is_control() { spelled.extend(c.escape_default()) } else { spelled.push(c) }
    }
    spelled
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}/{}", self.cluster, self.name)
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut Formatter) -> Result {
        self.0.strftime("%Y-%m-%d %H:%M:%SZ").fmt(f)
    }
}

impl Display for Seconds {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.0.max(0.0) {
            seconds if seconds < 10.0 => write!(f, "{} s", (seconds * 10.0).round() / 10.0),
            seconds if seconds < 120.0 => write!(f, "{seconds:.0} s"),
            seconds if seconds < 7200.0 => write!(f, "{:.0} min", seconds / 60.0),
            seconds => write!(f, "{:.1} h", seconds / 3600.0),
        }
    }
}

impl Display for RecordsPerSec {
    fn fmt(&self, f: &mut Formatter) -> Result {
        match self.0 {
            rate if rate > 0.0 && rate < 10.0 => write!(f, "{rate:.2}/s"),
            rate => write!(f, "{}/s", grouped(rate.round() as u64)),
        }
    }
}

impl Display for Ratio {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{:.0}%", self.0 * 100.0)
    }
}

impl Display for Bytes {
    fn fmt(&self, f: &mut Formatter) -> Result {
        ByteSize(self.0).display().si().fmt(f)
    }
}

impl Display for BytesPerSec {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}/s", Bytes::of(self.0))
    }
}

impl Display for Tier {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(if *self == Self::Ssd { "SSD" } else { "HDD" })
    }
}

impl Display for Partition {
    fn fmt(&self, f: &mut Formatter) -> Result {
        write!(f, "{}-{}", printable(&self.topic, 249), self.number)
    }
}

impl Display for Watts {
    fn fmt(&self, f: &mut Formatter) -> Result {
        let (rounded, sign) = ((self.0 * 10.0).round() / 10.0 + 0.0, f.sign_plus());
        if sign { write!(f, "{rounded:+.1} W") } else { write!(f, "{rounded:.1} W") }
    }
}

impl Display for Basis {
    fn fmt(&self, f: &mut Formatter) -> Result {
        f.write_str(if *self == Self::Measured { "measured" } else { "modelled" })
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_rounded_for_reading() {
        assert_eq!(RecordsPerSec(1_002_000.4).to_string(), "1,002,000/s");
        assert_eq!(RecordsPerSec(1.0 / 60.0).to_string(), "0.02/s");
        let spans = [0.449, 3.0, 61.2, 1200.0, 9000.0].map(|span| Seconds(span).to_string());
        assert_eq!(spans, ["0.4 s", "3 s", "61 s", "20 min", "2.5 h"]);
    }
}
