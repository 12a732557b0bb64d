//! One Kafka partition from sample to sample: what has arrived in it, and what of that is unread.
//! Everything here is in offsets.

use dataflow::Arrivals;
use kafka::{Extent, RecordTime};
use proto_schemas::{Seconds, Time};

use super::positions::Place;
use super::sample::Reader;

/// So many offsets at the end of a log may all be transaction markers.
const MARKERS: f64 = 16.0;
/// Even a reader that is far behind comes round to each of its partitions within this.
const LONGEST_ROUND: Seconds = Seconds(600.0);

pub struct Log {
    /// The brokers' latest answer, and when it came.
    extent: (Time, Extent),
    /// The time of the latest sample, and where the log ended then.
    sampled: (Time, f64),
    arrivals: Arrivals,
    /// In the latest window.
    pub arrived: f64,
    pub window: Seconds,
    /// Up to here there was nothing that the job could read.
    unreadable_to: f64,
    reads_uncommitted: bool,
    pub reader_is_spare: bool,
    /// The first offset that waits, and how many do. The first is `None` if the job has shown no position.
    pub position: Option<f64>,
    pub unread: f64,
    pub is_assumed: bool,
    /// For how long it has been passed over by a reader that had time for it.
    pub neglected_for: Seconds,
    pub still_for: Seconds,
    /// For a position from before Tidegate watched.
    pub record_time: Option<RecordTime>,
}

impl Log {
    pub fn new(sampled: Time, answered: Time, extent: Extent) -> Self {
        Self {
            extent: (answered, extent),
            sampled: (sampled, extent.end as f64),
            arrivals: Arrivals::default(),
            arrived: 0.0,
            window: Seconds::ZERO,
            unreadable_to: 0.0,
            reads_uncommitted: false,
            reader_is_spare: false,
            position: None,
            unread: 0.0,
            is_assumed: false,
            neglected_for: Seconds::ZERO,
            still_for: Seconds::ZERO,
            record_time: None,
        }
    }

    /// An end that has gone back belongs to a new topic of the same name.
    pub fn continues_in(&self, extent: Extent) -> bool {
        extent.end >= self.extent.1.end
    }

    /// The brokers answer later than Flink took its sample, so the end is worked back to that moment.
    pub fn grow(&mut self, sampled: Time, answered: Time, extent: Extent) {
        let (then, earlier) = std::mem::replace(&mut self.extent, (answered, extent));
        let share = (sampled - then).over(answered - then).unwrap_or(1.0).clamp(0.0, 1.0);
        let end = earlier.end as f64 + (extent.end - earlier.end) as f64 * share;
        let (previous, previous_end) = std::mem::replace(&mut self.sampled, (sampled, end));
        // The first end that was known is from when the brokers answered, not from its sample.
        let began = if self.window == Seconds::ZERO { then } else { previous };
        (self.arrived, self.window) =
            ((end - previous_end).max(0.0), (sampled - began).max(Seconds::ZERO));
        self.arrivals.add_records(self.arrived, self.window);
    }

    /// `others_moved` is about the other partitions of its topic.
    pub fn place(&mut self, place: &Place, reader: &Reader, others_moved: bool) {
        let ((_, extent), (_, end)) = (self.extent, self.sampled);
        self.reads_uncommitted |= place.next > Some(extent.stable);
        let readable = if self.reads_uncommitted { end } else { end.min(extent.stable as f64) };
        let is_waiting = reader.now.waiting.is_some();
        let shown = place.next.map(|next| next.max(extent.start) as f64);
        let (is_still, is_quiet) = (!place.has_moved(), self.arrived == 0.0 && self.window.0 > 0.0);
        let few = shown.is_some_and(|shown| readable - shown <= MARKERS);
        if !is_still {
            self.unreadable_to = 0.0;
        }
        // One that has only just started is waiting for its first fetch.
        let was_spare = std::mem::replace(&mut self.reader_is_spare, reader.has_spare_time);
        let is_free = was_spare && reader.has_spare_time;
        // A free reader has read whatever it could of a log that is not growing, as has any by now.
        let had_its_turn = shown.is_none() && self.arrivals.total().0 > LONGEST_ROUND;
        let is_drained =
            is_still && is_quiet && (few || is_free || had_its_turn) && self.neglected_for.0 == 0.0;
        // If it has shown no position either, it began at the end.
        let began_at_end = shown.is_none() && self.unreadable_to == 0.0 && is_free;
        if is_drained || began_at_end || few && is_waiting {
            self.unreadable_to = readable;
        }
        let skipped = (self.unreadable_to > 0.0).then_some(self.unreadable_to);
        self.position = shown.into_iter().chain(skipped).reduce(f64::max);
        self.unread = self.position.map_or(0.0, |position| (readable - position).max(0.0));
        (self.record_time, self.is_assumed) = (None, false);

        let is_overdue =
            is_still && self.position.is_some_and(|it| end - it > self.arrived + MARKERS);
        // Every partition waits for a producer that commits now and then. That is no fault.
        let is_neglected = if self.is_behind_transaction() { others_moved } else { is_free };
        self.still_for = if is_overdue { self.still_for + self.window } else { Seconds::ZERO };
        self.neglected_for = match (is_overdue, is_neglected) {
            (false, _) => Seconds::ZERO,
            (true, true) => self.neglected_for + self.window,
            (true, false) => self.neglected_for,
        };
    }

    /// For a partition in which the job has shown no position.
    pub fn assume_unread(&mut self, offsets: f64) {
        self.unread = offsets.min(self.sampled.1 - self.extent.1.start as f64).max(0.0);
        (self.position, self.is_assumed) = (Some(self.sampled.1 - self.unread), true);
    }

    /// For each second of the latest window. `None` until the log has been seen twice.
    pub fn arrival(&self) -> Option<f64> {
        Seconds(self.arrived).over(self.window)
    }

    pub fn is_behind_transaction(&self) -> bool {
        let Extent { stable, end, .. } = self.extent.1;
        !self.reads_uncommitted && stable < end && self.unread <= MARKERS
    }

    /// From the position to the end, whether or not the job may read it yet.
    pub fn waiting(&self) -> f64 {
        self.position.map_or(self.unread, |position| (self.sampled.1 - position).max(0.0))
    }

    /// How much of that was there before Tidegate watched.
    pub fn predating(&self) -> f64 {
        (self.waiting() - self.arrivals.total().1).max(0.0)
    }

    /// Of the oldest record that waits. When the log grew is better evidence than a record's own
    /// time, which is the producer's. Where only that is known, it is set against the time of the
    /// newest record if that has just come, so that a delay upstream of Kafka does not count.
    pub fn age(&self) -> Seconds {
        let by_record = |record: RecordTime| {
            if self.arrived > 0.0 { record.before_newest } else { self.sampled.0 - record.at }
        };
        match self.record_time {
            Some(record) => by_record(record).max(self.arrivals.total().0),
            None => self.arrivals.lag(self.waiting().round() as u64),
        }
    }
}
