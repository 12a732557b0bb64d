//! The ledger is kept three times: the coarser, the longer.

use std::ops::Range;

use proto_schemas::{Seconds, Time};
use service_kit::bus::Bucket;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resolution {
    Minute,
    Hour,
    Day,
}

impl Resolution {
    pub const ALL: [Self; 3] = [Self::Minute, Self::Hour, Self::Day];

    pub fn length(self) -> Seconds {
        Seconds([60.0, 3600.0, 86_400.0][self as usize])
    }

    pub(crate) fn bucket(self) -> Bucket {
        [Bucket::EnergyMinutes, Bucket::EnergyHours, Bucket::EnergyDays][self as usize]
    }

    pub fn start_of(self, time: Time) -> Time {
        Time::from_millis(time.millis() - time.millis() % (self.length().0 as i64 * 1000))
    }

    pub(crate) fn kept_from(self, now: Time) -> Time {
        now + Seconds(-self.bucket().kept().as_secs_f64())
    }

    /// The fewest pages that cover a period exactly, as ranges of their starts. Pages longer than
    /// `detail`, or that the period cuts through, are taken only where no finer ones are kept.
    pub(crate) fn cover(
        period: Range<Time>,
        detail: Seconds,
        now: Time,
    ) -> Vec<(Self, Range<Time>)> {
        let mut ranges: Vec<(Self, Range<Time>)> = Vec::new();
        let (mut at, end) = (period.start.max(Self::Day.kept_from(now)), period.end.min(now));
        while at < end {
            let is_kept = |it: &Self| it.start_of(at) > it.kept_from(now);
            let fits = |it: &Self| {
                it.start_of(at) == at && at + it.length() <= end && it.length() <= detail
            };
            let kept = || Self::ALL.into_iter().filter(is_kept);
            let chosen = kept().rfind(fits).or(kept().next()).unwrap_or(Self::Day);
            let page = chosen.start_of(at)..chosen.start_of(at) + chosen.length();
            at = page.end;
            match ranges.last_mut().filter(|(last, _)| *last == chosen) {
                Some((_, range)) => range.end = page.end,
                None => ranges.push((chosen, page)),
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::Resolution::*;
    use super::*;

    /// How many pages of each kind, in order, for the `hours` up to 10:30:20 on some day.
    fn pages(hours: f64, detail: f64) -> Vec<(Resolution, f64)> {
        let now = Time("2027-03-20T10:30:20Z".parse().unwrap());
        let ranges = Resolution::cover(now + Seconds(-3600.0 * hours)..now, Seconds(detail), now);
        assert!(ranges.windows(2).all(|it| it[0].1.end == it[1].1.start), "{ranges:?}");
        ranges
            .into_iter()
            .map(|(it, range)| (it, (range.end - range.start).0 / it.length().0))
            .collect()
    }

    #[test]
    fn a_period_is_read_coarsely_inside_and_as_finely_as_is_kept_at_its_ends() {
        assert_eq!(pages(3.0, 1e9), [(Minute, 30.0), (Hour, 2.0), (Minute, 31.0)]);
        assert_eq!(pages(3.0, 60.0), [(Minute, 181.0)]);
        assert_eq!(pages(72.0, 1e9), [(Hour, 14.0), (Day, 2.0), (Hour, 10.0), (Minute, 31.0)]);
        assert_eq!(pages(720.0, 1e9), [(Day, 30.0), (Hour, 10.0), (Minute, 31.0)]);
    }
}
