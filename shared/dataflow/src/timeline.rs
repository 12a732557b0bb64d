//! When records came, from the few whose age has been seen.

use proto_schemas::{RecordsPerSec, Seconds, Time};

const MOST_MARKS: usize = 64;

/// Places in a stream, as counts of records or as watermarks, and when the records there came.
/// Both rise.
#[derive(Clone, Default)]
pub struct Timeline(Vec<(f64, Time)>);

impl Timeline {
    /// Drops the marks that contradict the new one.
    pub fn mark(&mut self, count: f64, at: Time) {
        self.0.retain(|it| it.0 < count && it.1 <= at || it.0 > count && it.1 >= at);
        self.0.insert(self.0.partition_point(|it| it.0 < count), (count, at));
        if self.0.len() > MOST_MARKS {
            self.0.remove(0);
        }
    }

    pub fn newest(&self) -> Option<(f64, Time)> {
        self.0.last().copied()
    }

    pub fn time_of(&self, count: f64) -> Option<Time> {
        Some(match self.0.split_at(self.0.partition_point(|it| it.0 < count)) {
            ([.., before], [after, ..]) => {
                before.1 + (after.1 - before.1) * ((count - before.0) / (after.0 - before.0))
            }
            ([.., only], []) | ([], [only, ..]) => only.1,
            ([], []) => return None,
        })
    }

    /// Up to the newest mark, over at least `span`.
    pub fn rate(&self, span: Seconds) -> Option<RecordsPerSec> {
        let (count, at) = self.newest()?;
        let (earlier_count, then) =
            self.0.iter().rfind(|it| at - it.1 >= span.max(Seconds(0.5)))?;
        Some(RecordsPerSec((count - earlier_count) / (at - *then).0))
    }
}
