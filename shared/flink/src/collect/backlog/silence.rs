//! Kafka partitions that have stopped moving. Without the brokers, nothing tells one that is stuck
//! from one that is no longer written to, so it is named and is no fault.

use std::collections::BTreeMap;

use crate::SourcePartition;
use dataflow::pressure::STUCK_AFTER;
use proto_schemas::{Seconds, SilentPartition, Time};

use super::positions::Positions;
use super::sample::Sample;

/// A partition's records come with pauses. One is remarkable at this many times the longest before.
const TIMES_THE_USUAL: f64 = 4.0;

#[derive(Default)]
pub struct Silence {
    sampled: Option<Time>,
    /// Those that have been seen to move.
    pauses: BTreeMap<SourcePartition, Pause>,
}

#[derive(Default)]
struct Pause {
    /// Only time in which its reader was free, and others of its topic moved, counts.
    present: Seconds,
    longest_before: Seconds,
}

impl Silence {
    /// The partition that has been silent for longest.
    pub fn follow(&mut self, sample: &Sample, positions: &Positions) -> Option<SilentPartition> {
        let window = self.sampled.replace(sample.at).map(|it| sample.at - it).unwrap_or_default();
        let (mut earlier, moving) = (std::mem::take(&mut self.pauses), positions.moving_topics());
        for (partition, place) in positions.iter() {
            let has_read = place.advanced > Some(0);
            let Some(mut pause) = earlier.remove(partition).or(has_read.then(Pause::default))
            else {
                continue;
            };
            let is_free = sample.readers.get(place.subtask).is_some_and(|it| it.has_spare_time);
            if has_read {
                pause.longest_before = pause.longest_before.max(std::mem::take(&mut pause.present));
            } else if is_free && moving.contains(&*partition.topic) {
                pause.present += window;
            }
            self.pauses.insert(partition.clone(), pause);
        }
        let silent = self.pauses.iter().filter(|(_, pause)| {
            pause.present >= STUCK_AFTER.max(pause.longest_before * TIMES_THE_USUAL)
        });
        let (partition, pause) = silent.max_by(|a, b| a.1.present.0.total_cmp(&b.1.present.0))?;
        Some(SilentPartition { partition: partition.to_string(), silent_for: pause.present })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Position, ReaderReading};

    use super::super::Reader;
    use super::*;

    /// After samples 10 s apart, in which partition 0 moves all along and 1 has these offsets.
    fn silent(offsets: &[i64], has_spare_time: bool) -> Option<String> {
        let (mut silence, mut positions) = (Silence::default(), Positions::default());
        let now = ReaderReading::default();
        let found = (0..).zip(offsets).map(|(step, offset)| {
            positions.follow(&[(0, step), (1, *offset)].map(|(number, next)| Position {
                partition: SourcePartition { topic: "t".into(), number, ..Default::default() },
                next: Some(next),
                ..Position::default()
            }));
            let readers = vec![Reader { now: &now, read: Some(1.0), has_spare_time }];
            silence.follow(&Sample { at: Time::from_millis(10_000 * step), readers }, &positions)
        });
        Vec::from_iter(found).pop()?.map(|it| it.partition)
    }

    #[test]
    fn a_partition_that_stops_is_named_unless_it_is_empty_often_pauses_or_waits_its_turn() {
        assert_eq!(silent(&[1, 2, 3, 3, 3], true).as_deref(), Some("t-1"));
        assert_eq!(silent(&[3, 3, 3, 3, 3], true), None);
        assert_eq!(silent(&[1, 2, 2, 3, 3, 3], true), None);
        assert_eq!(silent(&[1, 2, 3, 3, 3], false), None);
    }
}
