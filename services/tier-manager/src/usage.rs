//! What a ranking is told of each replica's traffic.

use proto_schemas::{Bytes, Seconds, Time};
use std::collections::HashMap;

pub struct Window {
    pub end: Time,
    pub length: Seconds,
    /// What the SSDs can hold.
    pub ssd: Bytes,
}

/// One replica over one window.
#[derive(Clone, Copy)]
pub struct Usage {
    /// The same in every window.
    pub id: u64,
    pub size: Bytes,
    /// In bytes.
    pub traffic: Option<f64>,
    pub accesses: f64,
    pub last_access: Time,
}

/// Puts what is known of each replica in the order of `ids`, and forgets those that have gone.
pub(crate) fn realign<T: Default>(
    known: &mut Vec<(u64, T)>,
    ids: impl Iterator<Item = u64> + Clone,
) {
    if !known.iter().map(|entry| entry.0).eq(ids.clone()) {
        let mut by_id: HashMap<_, _> = known.drain(..).collect();
        known.extend(ids.map(|id| (id, by_id.remove(&id).unwrap_or_default())));
    }
}
