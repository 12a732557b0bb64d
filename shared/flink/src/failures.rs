//! A job's latest failures, and whether they make a crash loop.

use proto_schemas::{Gap, Run, Seconds, printable};

use crate::replies::{Exceptions, between};
use crate::{Client, Error};

const CRASH_LOOP_FAILURES: usize = 3;
const CRASH_LOOP_SPAN: Seconds = Seconds(300.0);

#[derive(Default)]
pub struct Failures {
    /// By Flink's clock, newest first.
    times: Vec<i64>,
    root_exception: Option<String>,
}

impl Failures {
    pub async fn read(client: &Client, job_path: &str) -> Result<Self, Error> {
        let exceptions: Exceptions =
            client.get(&format!("{job_path}/exceptions?maxExceptions=5")).await?;
        let entries = exceptions.exception_history.entries;
        Ok(Self {
            times: entries.iter().map(|it| it.timestamp).collect(),
            root_exception: entries.first().and_then(|it| root_exception(&it.stacktrace)),
        })
    }

    /// Notes them in `run`, and returns the gap if they make a crash loop.
    pub fn describe(&self, run: &mut Run, now: i64) -> Option<Gap> {
        run.failures_ago = self.times.iter().map(|at| between(*at, now)).collect();
        run.misplaced_keys =
            self.root_exception.as_ref().is_some_and(|it| it.contains("KeyGroupRange"));
        let recent = run.failures_ago.iter().filter(|ago| **ago < CRASH_LOOP_SPAN).count();
        (recent >= CRASH_LOOP_FAILURES).then(|| Gap::CrashLoop {
            failures: recent as u32,
            exception: self.root_exception.clone(),
        })
    }
}

/// The causes of a suppressed exception are indented, and so are passed over.
fn root_exception(trace: &str) -> Option<String> {
    let cause = trace.lines().rev().find_map(|line| line.strip_prefix("Caused by: "));
    cause.or(trace.lines().next()).map(|line| printable(line, 300))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_root_exception_is_the_last_cause_or_else_the_exception_itself() {
        let trace = "a.Outer: x\n\tat b\nCaused by: a.Root: no disk\n\tSuppressed: a.Other\n\tCaused by: a.Noise";
        assert_eq!(root_exception(trace).unwrap(), "a.Root: no disk");
        assert_eq!(root_exception("a.Alone: y\n\tat b").unwrap(), "a.Alone: y");
    }
}
