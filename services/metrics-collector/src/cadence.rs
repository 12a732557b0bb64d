//! How often to poll.

use proto_schemas::Seconds;

/// Two windows to see a step, a restart and its backlog must all fit in the objective.
const POLLS_PER_OBJECTIVE: f64 = 6.0;
/// Keeps the first advice within a minute.
const SLOWEST: Seconds = Seconds(20.0);
const FASTEST: Seconds = Seconds(0.5);

/// The period that an objective needs, on a cluster that refreshes at once.
pub fn needed_period(objective: Seconds) -> Seconds {
    (objective / POLLS_PER_OBJECTIVE).min(SLOWEST).max(FASTEST)
}

/// Polling faster than the cluster refreshes would only read the same counters again.
pub fn period(objective: Seconds, refresh: Seconds) -> Seconds {
    needed_period(objective).max(refresh)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slower_of_the_objective_and_the_cluster_sets_the_pace() {
        let cases = [(3.0, 1.0), (60.0, 1.0), (3.0, 10.0), (3600.0, 1.0)];
        let periods =
            cases.map(|(objective, refresh)| period(Seconds(objective), Seconds(refresh)));
        assert_eq!(periods, [1.0, 10.0, 10.0, 20.0].map(Seconds));
    }
}
