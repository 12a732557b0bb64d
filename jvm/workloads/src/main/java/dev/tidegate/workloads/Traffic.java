package dev.tidegate.workloads;

import java.io.Serializable;
import java.util.SplittableRandom;

/** Every record of a run. A record is just its number, from which all else follows. */
record Traffic(Schedule schedule, int keys, double hotShare) implements Serializable {
  static Traffic from(Options options, long startMillis) {
    Schedule schedule =
        new Schedule(startMillis, options.text("schedule"), (int) options.number("repeat", 1));
    return new Traffic(
        schedule, (int) options.number("keys", 10_000), options.number("hot-share", 0));
  }

  int keyOf(long number) {
    SplittableRandom random = new SplittableRandom(number);
    return random.nextDouble() < hotShare ? 0 : random.nextInt(keys);
  }

  /** Summed for each key, so that a lost record and a doubled one do not cancel out. */
  static long fingerprint(long number) {
    return new SplittableRandom(number).nextLong();
  }
}
