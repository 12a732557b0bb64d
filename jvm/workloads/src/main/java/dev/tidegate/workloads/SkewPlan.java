package dev.tidegate.workloads;

import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;

/**
 * What a {@link SkewJob} and its {@link SkewAudit} must agree on.
 *
 * @param groupings "dkg", "keyby" or both; the first is the one that is measured
 * @param slide the records from one window to the next
 * @param lateness the allowed lateness, in which a millisecond is a record
 */
record SkewPlan(
    RunLog log,
    Schedule schedule,
    Keys keys,
    List<Aggregation> aggregations,
    List<String> groupings,
    long slide,
    Duration lateness) {
  static SkewPlan from(Options options) throws IOException {
    List<String> groupings = List.of(options.text("grouping", "dkg").split(","));
    if (!List.of("dkg", "keyby").containsAll(groupings)) {
      throw new IllegalArgumentException("--grouping takes dkg, keyby or dkg,keyby");
    }
    return new SkewPlan(
        new RunLog(options.text("log")),
        new Schedule(Long.parseLong(options.text("start")), options.text("schedule"), 1),
        new Keys(options.text("keys", "even")),
        Arrays.stream(options.text("aggregate", "tumbling").split(","))
            .map(Aggregation::named)
            .toList(),
        groupings,
        (long) options.number("window-records", 2000),
        Duration.ofMillis((long) options.number("lateness-records", 0)));
  }
}
