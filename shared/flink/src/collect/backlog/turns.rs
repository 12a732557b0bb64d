//! A Kafka reader that is behind does not read its partitions side by side. It works through a
//! whole fetch of one, and then turns to the next, so a round of all can take minutes.

use std::collections::{BTreeMap, VecDeque};

use crate::SourcePartition;
use proto_schemas::Seconds;

use super::positions::Place;

/// The windows from which the length of a round is judged.
const WINDOWS: usize = 3;
/// What is kept from window to window of a partition's rate while the reader keeps up.
const KEEP: f64 = 0.8;
/// A partition with less than this share of an even load says too little of the reader's progress.
const SLIGHT: f64 = 0.1;

#[derive(Clone, Default)]
pub struct Turns {
    partitions: BTreeMap<SourcePartition, Partition>,
    /// The one that the reader is in the middle of.
    current: Option<SourcePartition>,
    recent: VecDeque<Movement>,
}

#[derive(Clone, Default)]
struct Partition {
    /// Its offsets in a window while the reader keeps up.
    weight: f64,
    /// Offsets read since the reader last kept up.
    read: f64,
    is_placed: bool,
}

#[derive(Clone, Copy)]
struct Movement {
    window: Seconds,
    moved: f64,
    offsets: f64,
    /// Between the partition that advanced most, and least.
    widest_gap: f64,
}

impl Turns {
    pub fn keep_up(&mut self, places: &[(&SourcePartition, &Place)]) {
        let earlier = std::mem::take(self).partitions;
        for (name, place) in places {
            let weight = earlier.get(*name).map_or(0.0, |it| it.weight) * KEEP;
            let weight = weight + place.advanced.unwrap_or(0) as f64;
            self.partitions
                .insert((*name).clone(), Partition { weight, read: 0.0, is_placed: true });
        }
    }

    /// After a window in which the reader was behind, and read `records`.
    pub fn follow(&mut self, places: &[(&SourcePartition, &Place)], records: f64, window: Seconds) {
        // What the others do not explain was read from those that show a position for the first time.
        let is_new = |place: &Place| place.advanced.is_none() && place.next.is_some();
        let explained: i64 = places.iter().filter_map(|(_, place)| place.advanced).sum();
        let new = places.iter().filter(|(_, place)| is_new(place)).count();
        let advance = |place: &Place| match place.advanced {
            _ if is_new(place) => (records - explained as f64).max(0.0) / new as f64,
            advanced => advanced.unwrap_or(0) as f64,
        };
        self.partitions.retain(|name, _| places.iter().any(|(it, _)| *it == name));
        for (name, place) in places {
            let partition = self.partitions.entry((*name).clone()).or_default();
            partition.read += advance(place);
            partition.is_placed |= advance(place) > 0.0;
        }
        // Of those that moved, the last window's has had its turn, as have those that are further on.
        let moved =
            Vec::from_iter(places.iter().filter(|(_, it)| advance(it) > 0.0).map(|it| it.0));
        let begun =
            moved.iter().filter(|it| Some(**it) != self.current.as_ref() || moved.len() == 1);
        let progress =
            |name: &SourcePartition| self.progress(&self.partitions[name]).unwrap_or(f64::MAX);
        let current = begun.min_by(|a, b| progress(a).total_cmp(&progress(b)));
        self.current = current.map(|it| (*it).clone()).or(self.current.take());

        let advances = || places.iter().map(|(_, place)| advance(place));
        let widest_gap = advances().fold(0.0, f64::max) - advances().fold(f64::MAX, f64::min);
        let (moved, offsets) = (moved.len() as f64, advances().sum());
        self.recent.push_front(Movement { window, moved, offsets, widest_gap });
        self.recent.truncate(WINDOWS);
    }

    /// How many records the reader would have read if every partition were as far on as this one.
    fn progress(&self, partition: &Partition) -> Option<f64> {
        let count = self.partitions.len() as f64;
        let total: f64 = self.partitions.values().map(|it| it.weight).sum();
        let share = if total >= 10.0 * count { partition.weight / total } else { 1.0 / count };
        (share * count >= SLIGHT).then(|| partition.read / share)
    }

    pub fn current_progress(&self) -> Option<f64> {
        self.progress(self.partitions.get(self.current.as_ref()?)?)
    }

    pub fn least_progress(&self) -> Option<f64> {
        self.partitions.values().filter_map(|it| self.progress(it)).reduce(f64::min)
    }

    /// The share of its partitions that the reader has come round to since it started.
    pub fn placed(&self) -> f64 {
        let placed = self.partitions.values().filter(|it| it.is_placed).count();
        placed.max(1) as f64 / self.partitions.len().max(1) as f64
    }

    pub fn round(&self) -> Seconds {
        let mean = |part: fn(&Movement) -> f64| {
            self.recent.iter().map(part).sum::<f64>() / self.recent.len().max(1) as f64
        };
        let (count, window) = (self.partitions.len() as f64, Seconds(mean(|it| it.window.0)));
        // One of those that move in a window had begun its turn before.
        let by_turns = window * count / (mean(|it| it.moved) - 1.0).max(0.5);
        if mean(|it| it.moved) < count - 0.5 {
            return by_turns;
        }
        // All move in every window. They then differ by a fetch, at most.
        let fetch = self.recent.iter().map(|it| it.widest_gap).fold(0.0, f64::max);
        by_turns.min(window * count * fetch / mean(|it| it.offsets).max(1.0))
    }
}
