//! Retries. The `backoff` crate is used only here, and never with its default limits.

use std::time::Duration;

use backoff::backoff::Backoff;
use backoff::{ExponentialBackoff, ExponentialBackoffBuilder};

fn schedule(first: Duration, longest: Duration, limit: Option<Duration>) -> ExponentialBackoff {
    ExponentialBackoffBuilder::new()
        .with_initial_interval(first)
        .with_multiplier(2.0)
        .with_randomization_factor(0.2)
        .with_max_interval(longest)
        .with_max_elapsed_time(limit)
        .build()
}

/// Repeats `attempt` while its error is transient, for up to `limit`, and returns the last result.
pub async fn within<T, E, F: Future<Output = Result<T, E>>>(
    limit: Duration,
    is_transient: impl Fn(&E) -> bool,
    mut attempt: impl FnMut() -> F,
) -> Result<T, E> {
    let mut pauses = schedule(Duration::from_millis(25), Duration::from_secs(1), Some(limit));
    loop {
        let result = attempt().await;
        match pauses.next_backoff() {
            Some(pause) if result.as_ref().is_err_and(&is_transient) => {
                tokio::time::sleep(pause).await;
            }
            _ => return result,
        }
    }
}

/// Ever longer pauses, for a loop that never gives up.
pub struct Pauses(ExponentialBackoff);

impl Pauses {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self(schedule(first, longest, None))
    }

    pub fn after_failure(&mut self) -> Duration {
        self.0.next_backoff().unwrap_or(self.0.max_interval)
    }

    pub fn reset(&mut self) {
        self.0.reset();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn attempts(limit: Duration, transient: bool) -> Result<u32, u32> {
        let mut count = 0;
        let third_time_lucky = || {
            count += 1;
            std::future::ready(if count < 3 { Err(count) } else { Ok(count) })
        };
        within(limit, |_| transient, third_time_lucky).await
    }

    #[tokio::test]
    async fn only_transient_errors_are_retried_and_only_within_the_limit() {
        assert_eq!(attempts(Duration::from_secs(60), true).await, Ok(3));
        assert_eq!(attempts(Duration::from_secs(60), false).await, Err(1));
        assert_eq!(attempts(Duration::ZERO, true).await, Err(1));
    }
}
