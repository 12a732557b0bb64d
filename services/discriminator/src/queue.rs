//! The records in network buffers before an operator, which no instance has counted yet.

use dataflow::key_groups::busiest_share;
use dataflow::{Arrivals, Timeline};
use proto_schemas::{Seconds, Spread, Time, WatermarksInTransit};

use crate::tally::Sums;

/// A queue that moves by less than this share of a window's records is standing still.
const STILL: f64 = 0.05;
/// Beside one that is flat out, an instance that is busy for this share may have a queue too: the
/// load may have risen within the window, and busy times are rough.
const NEARLY_FLAT_OUT: f64 = 0.75;
/// So much is on its way to any instance, or is the error of counters that are read apart.
const IN_FLIGHT: Seconds = Seconds(0.3);

#[derive(Default)]
pub struct Queue {
    /// At the end of the latest window.
    length: Option<u64>,
    /// In that window, in records.
    pub growth: f64,
    /// What has been sent to it, over the time in which those records came to the job.
    arrivals: Arrivals,
    lag_before: Option<Seconds>,
    /// When the records that were sent with each watermark came to the job.
    watermarks: Timeline,
}

impl Queue {
    /// An instance that works flat out counts what it can do, not what it is sent, which would hide
    /// a hot key until the buffers are full. So the queue's growth is booked to such instances. If
    /// most are such, the window tells nothing of how the records divide. Once it `is_full`, what
    /// each instance reads is its share, and the queue's swings are noise.
    pub fn book(&mut self, queued: Option<u64>, is_full: bool, sums: &mut Sums) {
        let before = std::mem::replace(&mut self.length, queued);
        let growth = before.zip(queued).map(|(before, now)| now as f64 - before as f64);
        self.growth = growth.unwrap_or(0.0);
        let Some(now) = queued else { return };
        let is_holder = |it: &usize| sums.useful[*it] >= NEARLY_FLAT_OUT * sums.span;
        let candidates = sums.flat_out().next().map_or(0, |_| sums.useful.len());
        let holders = Vec::from_iter((0..candidates).filter(is_holder));
        if holders.len() * 2 <= sums.useful.len() {
            let each = if is_full { 0.0 } else { self.growth / holders.len().max(1) as f64 };
            holders.iter().for_each(|it| sums.offered[*it] = (sums.offered[*it] + each).max(0.0));
        } else if growth.unwrap_or(now as f64).abs() > STILL * sums.records.iter().sum::<f64>() {
            sums.offered.fill(0.0);
        }
    }

    /// After a window in which the operator read `taken` records, and at whose end the lag upstream
    /// of it is `lag_before`. While that lag grows, a window's records span less than its length.
    pub fn note_arrivals(&mut self, taken: f64, window: Seconds, lag_before: Seconds) {
        let fell_behind = lag_before - self.lag_before.replace(lag_before).unwrap_or(lag_before);
        let span = (window - fell_behind).max(Seconds::ZERO);
        self.arrivals.add_records((taken + self.growth).max(0.0), span);
    }

    /// When the oldest queued record came to the job, if those that are being sent `came` then.
    /// Unlike a count, this holds when one input or one instance has more than its share.
    pub fn oldest(&mut self, watermarks: WatermarksInTransit, came: Time) -> Option<Time> {
        self.watermarks.mark(watermarks.sent as f64, came);
        self.watermarks.time_of(watermarks.received as f64)
    }

    /// How much older the oldest of `records` is than the oldest upstream. Behind a hot key, the
    /// queue is that of one instance.
    pub fn wait(&self, records: u64, spread: &Spread, parallelism: u32) -> Seconds {
        let if_even = self.arrivals.lag(records);
        let share = spread.hot_share.map_or(1.0, |_| busiest_share(spread, parallelism));
        if_even.max((if_even - IN_FLIGHT) / share)
    }
}

#[cfg(test)]
mod tests {
    use proto_schemas::Ratio;

    use super::*;

    /// In one second, for instances that can do 100 records, after a queue of 1,000.
    fn offered(records: [f64; 4], queued: u64) -> Vec<f64> {
        booked(records, queued, false)
    }

    fn booked(records: [f64; 4], queued: u64, is_full: bool) -> Vec<f64> {
        let useful = records.map(|it| it / 100.0).into();
        let (records, offered) = (records.into(), records.into());
        let mut sums = Sums { span: 1.0, records, offered, useful, ..Sums::default() };
        Queue { length: Some(1000), ..Queue::default() }.book(Some(queued), is_full, &mut sums);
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
    fn the_swings_of_a_full_queue_are_booked_to_no_one() {
        assert_eq!(booked([100.0, 50.0, 50.0, 50.0], 1200, true), [100.0, 50.0, 50.0, 50.0]);
    }

    #[test]
    fn a_load_that_rises_on_all_alike_is_not_booked_to_the_one_that_looks_busiest() {
        assert_eq!(offered([92.0, 85.0, 87.0, 80.0], 1200), [0.0; 4]);
    }

    #[test]
    fn a_watermark_dates_the_queue_whatever_the_pace_of_event_time() {
        for pace in [1, 3600] {
            let mut queue = Queue::default();
            let mut oldest = |second: i64, received: i64| {
                let [sent, received] = [second, received].map(|it| 1000 * pace * it);
                let came = Time::from_millis(1000 * second);
                queue.oldest(WatermarksInTransit { sent, received }, came).unwrap().millis() / 1000
            };
            assert_eq!([oldest(100, 90), oldest(110, 104), oldest(120, 106)], [100, 104, 106]);
        }
    }

    #[test]
    fn a_watermark_that_has_stalled_makes_no_lag() {
        let mut queue = Queue::default();
        for came in [0, 60_000].map(Time::from_millis) {
            assert_eq!(
                queue.oldest(WatermarksInTransit { sent: 5, received: 5 }, came),
                Some(came)
            );
        }
    }

    #[test]
    fn a_queue_behind_a_hot_key_is_older_than_its_length_suggests() {
        let hot = Spread { hot_share: Some(Ratio(0.2)), ..Spread::default() };
        let mut queue = Queue::default();
        queue.note_arrivals(100.0, Seconds(1.0), Seconds::ZERO);
        let waits = [(230, Spread::default()), (230, hot), (20, hot)]
            .map(|(records, spread)| queue.wait(records, &spread, 4).to_string());
        assert_eq!(waits, ["2.3 s", "5 s", "0.2 s"]);
    }

    #[test]
    fn a_full_queue_holds_less_time_when_records_arrive_faster_than_they_are_read() {
        let mut queue = Queue::default();
        // 200 arrive each second and 100 are read, so the source falls behind by half of the time.
        for window in 0..10 {
            queue.note_arrivals(1000.0, Seconds(10.0), Seconds(5.0) * window.into());
        }
        assert_eq!(queue.wait(4000, &Spread::default(), 1), Seconds(20.0));
    }
}
