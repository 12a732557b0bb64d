//! The records in network buffers before an operator, which no instance has counted yet.

use dataflow::key_groups::busiest_share;
use proto_schemas::{RecordsPerSec, Seconds, Spread};

use crate::tally::Sums;

/// A queue that moves by less than this share of a window's records is standing still.
const STILL: f64 = 0.05;
/// So much is on its way to any instance, or is the error of counters that are read apart.
const IN_FLIGHT: Seconds = Seconds(0.3);

/// Its length at the end of the previous window.
#[derive(Default)]
pub struct Queue(Option<u64>);

impl Queue {
    /// An instance that works flat out counts what it can do, not what it is sent, which would hide
    /// a hot key until the buffers are full. So the queue's growth is booked to such instances. If
    /// most are such, the window tells nothing of how the records divide.
    pub fn book(&mut self, queued: Option<u64>, sums: &mut Sums) {
        let before = std::mem::replace(&mut self.0, queued);
        let Some(now) = queued else { return };
        let growth = before.map(|before| now as f64 - before as f64);
        let holders = Vec::from_iter(sums.flat_out());
        if holders.len() * 2 <= sums.useful.len() {
            let each = growth.unwrap_or(0.0) / holders.len().max(1) as f64;
            holders.iter().for_each(|it| sums.offered[*it] = (sums.offered[*it] + each).max(0.0));
        } else if growth.unwrap_or(now as f64).abs() > STILL * sums.records.iter().sum::<f64>() {
            sums.offered.fill(0.0);
        }
    }
}

/// The age of the oldest record. Behind a hot key, the queue is that of one instance.
pub fn wait(records: u64, filled_at: RecordsPerSec, spread: &Spread, parallelism: u32) -> Seconds {
    let if_even = filled_at.time_for(records as f64).unwrap_or_default();
    let share = spread.hot_share.map_or(1.0, |_| busiest_share(spread, parallelism));
    if_even.max((if_even - IN_FLIGHT) / share)
}

#[cfg(test)]
mod tests {
    use proto_schemas::Ratio;

    use super::*;

    /// In one second, for instances that can do 100 records, after a queue of 1,000.
    fn offered(records: [f64; 4], queued: u64) -> Vec<f64> {
        let useful = records.map(|it| it / 100.0).into();
        let (records, offered) = (records.into(), records.into());
        let mut sums = Sums { span: 1.0, records, offered, useful, ..Sums::default() };
        Queue(Some(1000)).book(Some(queued), &mut sums);
        sums.offered
    }

    #[test]
    fn a_growing_queue_is_booked_to_the_instance_that_cannot_keep_up() {
        assert_eq!(offered([100.0, 50.0, 50.0, 50.0], 1030), [130.0, 50.0, 50.0, 50.0]);
        assert_eq!(offered([80.0, 50.0, 50.0, 50.0], 1030), [80.0, 50.0, 50.0, 50.0]);
    }

    #[test]
    fn instances_that_are_all_flat_out_show_their_shares_only_once_the_queue_stands_still() {
        assert_eq!(offered([100.0; 4], 1200), [0.0; 4]);
        assert_eq!(offered([100.0; 4], 1005), [100.0; 4]);
    }

    #[test]
    fn a_queue_behind_a_hot_key_is_older_than_its_length_suggests() {
        let hot = Spread { hot_share: Some(Ratio(0.2)), ..Spread::default() };
        let waits = [(230, Spread::default()), (230, hot), (20, hot)]
            .map(|(records, spread)| wait(records, RecordsPerSec(100.0), &spread, 4).to_string());
        assert_eq!(waits, ["2.3 s", "5 s", "0.2 s"]);
    }
}
