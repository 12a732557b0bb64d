package dev.tidegate.workloads;

import java.util.Arrays;
import java.util.List;

/**
 * A job's true state at every step from a start.
 *
 * @param lag the age in milliseconds of the oldest record that has arrived and is not finished
 * @param backlog how many such records there are
 * @param arrived how many records have arrived in all
 */
record Timeline(long start, long step, long[] lag, long[] backlog, long[] arrived) {
  private static final long STEP_MILLIS = 100;

  static Timeline of(List<long[]> arrivals, List<long[]> finished, long start, long end) {
    int steps = (int) ((end - start) / STEP_MILLIS) + 1;
    // The extra step takes what happens after the end.
    long[] arrived = new long[steps + 1];
    long[] done = new long[steps + 1];
    long[] oldestDone = new long[steps + 1];
    Arrays.fill(oldestDone, Long.MAX_VALUE);
    for (int topic = 0; topic < arrivals.size(); topic++) {
      for (int number = 0; number < arrivals.get(topic).length; number++) {
        long arrival = arrivals.get(topic)[number];
        int doneAt = stepOf(Math.max(arrival, finished.get(topic)[number]), start, steps);
        arrived[stepOf(arrival, start, steps)]++;
        done[doneAt]++;
        oldestDone[doneAt] = Math.min(oldestDone[doneAt], arrival);
      }
    }
    Arrays.parallelPrefix(arrived, Long::sum);
    Arrays.parallelPrefix(done, Long::sum);
    long[] lag = new long[steps];
    long[] backlog = new long[steps];
    long oldest = Long.MAX_VALUE;
    for (int at = steps - 1; at >= 0; at--) {
      oldest = Math.min(oldest, oldestDone[at + 1]);
      lag[at] = Math.max(0, start + at * STEP_MILLIS - oldest);
      backlog[at] = arrived[at] - done[at];
    }
    return new Timeline(start, STEP_MILLIS, lag, backlog, Arrays.copyOf(arrived, steps));
  }

  /** The first step that is not before the moment. */
  private static int stepOf(long millis, long start, int steps) {
    return (int) Math.max(0, Math.min(steps, Math.ceil((double) (millis - start) / STEP_MILLIS)));
  }
}
