//! Which subtask reads each Kafka partition, and how far it has got. Flink goes on showing a
//! partition under the subtasks that had it in earlier attempts, at the offset where they stopped.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Position, SourcePartition};

#[derive(Default)]
pub struct Positions(BTreeMap<SourcePartition, Place>);

#[derive(Clone, Default)]
pub struct Place {
    pub subtask: usize,
    /// The next offset to read, if the job has ever shown it.
    pub next: Option<i64>,
    /// By how many offsets it moved in the latest window. `None` if it has just been placed.
    pub advanced: Option<i64>,
    /// What each subtask showed at the previous reading of this attempt.
    shown: Vec<(usize, Option<i64>)>,
    /// `subtask` has been seen to read it in this attempt.
    is_confirmed: bool,
}

impl Place {
    pub fn has_moved(&self) -> bool {
        self.advanced != Some(0)
    }

    fn follow(&mut self, claims: &[&Position]) {
        let has_changed = |it: &&&Position| {
            self.shown.iter().any(|(subtask, next)| *subtask == it.subtask && *next != it.next)
        };
        let changed = claims.iter().find(has_changed);
        let confirmed = claims.iter().find(|it| self.is_confirmed && it.subtask == self.subtask);
        // One that has not read yet is this attempt's. Otherwise this attempt is the furthest on.
        let likeliest = claims.iter().max_by_key(|it| it.next.unwrap_or(i64::MAX));
        let Some(claim) = changed.or(confirmed).or(likeliest) else { return };
        self.is_confirmed |= changed.is_some();
        let next = claim.next.or(claim.committed.max(self.next));
        self.advanced = match (self.next, next) {
            _ if self.shown.is_empty() => None,
            (before, now) if before == now || claim.next.is_none() => Some(0),
            (before, now) => now.zip(before).map(|(now, before)| now - before).filter(|it| *it > 0),
        };
        (self.subtask, self.next) = (claim.subtask, next);
        self.shown = claims.iter().map(|it| (it.subtask, it.next)).collect();
    }
}

impl Positions {
    pub fn follow(&mut self, positions: &[Position]) {
        let mut claims = BTreeMap::<_, Vec<_>>::new();
        positions.iter().for_each(|it| claims.entry(&it.partition).or_default().push(it));
        self.0.retain(|partition, _| claims.contains_key(partition));
        for (partition, claims) in claims {
            self.0.entry(partition.clone()).or_default().follow(&claims);
        }
    }

    /// The offsets are kept: a job restarts from near where it was, and shows none until it reads.
    pub fn restart(&mut self) {
        self.0
            .values_mut()
            .for_each(|place| *place = Place { next: place.next, ..Place::default() });
    }

    pub fn moving_topics(&self) -> BTreeSet<&str> {
        self.iter().filter(|(_, place)| place.has_moved()).map(|(it, _)| &*it.topic).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&SourcePartition, &Place)> + Clone {
        self.0.iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(positions: &mut Positions, claims: &[(usize, Option<i64>)]) -> (usize, Option<i64>) {
        let claim = |&(subtask, next)| Position { subtask, next, ..Position::default() };
        positions.follow(&Vec::from_iter(claims.iter().map(claim)));
        let (_, place) = positions.iter().next().unwrap();
        (place.subtask, place.next)
    }

    #[test]
    fn after_a_rescale_a_partition_is_where_its_new_subtask_has_it() {
        let mut positions = Positions::default();
        follow(&mut positions, &[(0, Some(7)), (3, Some(900))]);
        positions.restart();
        assert_eq!(
            follow(&mut positions, &[(0, Some(7)), (1, None), (3, Some(950))]),
            (1, Some(900))
        );
        assert_eq!(
            follow(&mut positions, &[(0, Some(7)), (1, Some(940)), (3, Some(950))]),
            (1, Some(940))
        );
        assert_eq!(
            follow(&mut positions, &[(0, Some(7)), (1, Some(940)), (3, Some(950))]),
            (1, Some(940))
        );
    }
}
