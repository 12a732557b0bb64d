//! Leaving an engine alone after a write has failed, for longer each time.

use proto_schemas::{Backoff, Seconds, Wait};

use crate::Desk;

const FIRST_PAUSE: Seconds = Seconds(1.0);
const LONGEST_PAUSE: Seconds = Seconds(60.0);

impl Desk {
    pub(crate) fn back_off(&mut self, error: String, retry_after: Option<Seconds>) {
        let failures = self.record.backoff.as_ref().map_or(0, |it| it.failures);
        let pause = (FIRST_PAUSE * f64::from(1u32 << failures.min(16))).min(LONGEST_PAUSE);
        let retry_at = self.now + pause.max(retry_after.unwrap_or_default());
        self.record.backoff = Some(Backoff { error, failures: failures + 1, retry_at });
        self.record.waiting = self.backing_off();
    }

    pub(crate) fn backing_off(&self) -> Option<Wait> {
        let backoff = self.record.backoff.clone().filter(|it| self.now < it.retry_at)?;
        Some(Wait::WriteFailed { error: backoff.error, retry_at: backoff.retry_at })
    }

    pub(crate) fn write_succeeded(&mut self) {
        self.record.backoff = None;
    }

    /// Failures with no write after them for this long belong to an outage that has passed.
    pub(crate) fn forget_old_failures(&mut self) {
        let now = self.now;
        self.record.backoff.take_if(|it| now - it.retry_at > LONGEST_PAUSE);
    }
}
