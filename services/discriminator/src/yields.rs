//! An operator's records out for each record in, which a rescale must leave as it is.

use std::collections::VecDeque;

use proto_schemas::Ratio;

const WINDOWS: usize = 3;
/// With fewer records in a window, chance moves the ratio too much.
const ENOUGH_RECORDS: f64 = 50.0;
/// How far the windows may differ and still be called steady.
const STEADY: f64 = 1.1;

#[derive(Default)]
pub struct Yields(VecDeque<f64>);

impl Yields {
    pub fn add(&mut self, taken: f64, sent: f64) {
        if taken < ENOUGH_RECORDS {
            return self.0.clear();
        }
        self.0.push_front(sent / taken);
        self.0.truncate(WINDOWS);
    }

    pub fn steady(&self) -> Option<Ratio> {
        let (least, most) =
            self.0.iter().fold((f64::MAX, 0.0), |(a, b), it| (it.min(a), it.max(b)));
        let is_steady = self.0.len() == WINDOWS && most <= least * STEADY;
        is_steady.then_some(Ratio((least + most) / 2.0))
    }
}
