//! How often to poll.

use proto_schemas::Seconds;

/// Two windows to see a step, a restart and its backlog must all fit in the objective.
const POLLS_PER_OBJECTIVE: f64 = 6.0;
/// Keeps the first advice within a minute.
const SLOWEST: Seconds = Seconds(20.0);
/// What a stock cluster and the default objective give.
pub const USUAL: Seconds = Seconds(10.0);
const FASTEST: Seconds = Seconds(0.5);
/// A new routing costs no restart, so a hot key is worth finding at once, whatever the objective.
const WITH_ROUTERS: Seconds = Seconds(2.0);

/// The share of a period over which a large fleet is read. The last must end before the next refresh.
const SPREAD_OVER: f64 = 0.85;
const LONGEST_GAP: Seconds = Seconds(0.01);
const TICKS_PER_ROUND: f64 = 50.0;

/// The period that an objective needs, on a cluster that refreshes at once.
pub fn needed_period(objective: Seconds) -> Seconds {
    (objective / POLLS_PER_OBJECTIVE).min(SLOWEST).max(FASTEST)
}

/// Polling faster than the cluster refreshes would only read the same counters again.
pub fn period(objective: Seconds, refresh: Seconds, has_routers: bool) -> Seconds {
    needed_period(objective).min(if has_routers { WITH_ROUTERS } else { SLOWEST }).max(refresh)
}

/// The time between the readings of one round. Read all at once, a large fleet would queue up in every
/// service; spread over the whole period, a small one would be read long after its refresh.
pub fn gap(period: Seconds, jobs: usize) -> Seconds {
    (period * SPREAD_OVER / jobs.max(1) as f64).min(LONGEST_GAP)
}

/// The time between the first rounds of clusters that are added together. Each keeps its turn.
pub fn gap_between_clusters(clusters: usize) -> Seconds {
    (USUAL / clusters.max(1) as f64).min(LONGEST_GAP)
}

/// The first tick at or after `due`, on a clock that all clusters share. Rounds that begin together
/// share their wake-ups and their writes to the bus, which cost more than the reading itself.
pub fn next_tick(due: Seconds, pace: Seconds) -> Seconds {
    let tick = pace / TICKS_PER_ROUND;
    tick * (due.0 / tick.0).ceil()
}

/// The period that results when rounds come at `pace`, and a job is not read while it is being read.
pub fn achieved_period(planned: Seconds, pace: Seconds, reading_took: Seconds) -> Seconds {
    planned.max(pace * (reading_took.0 / pace.0).ceil().max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slower_of_the_objective_and_the_cluster_sets_the_pace() {
        let cases = [(3.0, 1.0), (60.0, 1.0), (3.0, 10.0), (3600.0, 1.0)];
        let periods =
            cases.map(|(objective, refresh)| period(Seconds(objective), Seconds(refresh), false));
        assert_eq!(periods, [1.0, 10.0, 10.0, 20.0].map(Seconds));
    }

    #[test]
    fn rounds_that_are_due_within_a_tick_begin_together_and_none_early() {
        let begins = [100.1, 100.9, 101.1].map(|due| next_tick(Seconds(due), Seconds(50.0)));
        assert_eq!(begins, [101.0, 101.0, 102.0].map(Seconds));
    }

    #[test]
    fn a_reading_that_outlasts_a_round_waits_for_the_next() {
        let achieved = |took| achieved_period(Seconds(10.0), Seconds(4.0), Seconds(took));
        assert_eq!([0.1, 7.0, 13.0].map(achieved), [10.0, 10.0, 16.0].map(Seconds));
    }

    #[test]
    fn a_job_with_routers_is_polled_briskly_where_the_cluster_allows() {
        let periods = [1.0, 10.0].map(|refresh| period(Seconds(60.0), Seconds(refresh), true));
        assert_eq!(periods, [2.0, 10.0].map(Seconds));
    }
}
