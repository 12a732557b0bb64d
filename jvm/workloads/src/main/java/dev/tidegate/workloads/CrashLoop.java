package dev.tidegate.workloads;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;

/** Throws at the first record that comes {@code --crash-seconds} after each start. */
final class CrashLoop extends RichMapFunction<Long, Long> {
  private static final long serialVersionUID = 1L;

  private final long lifeMillis;
  private long crashesAt;

  private CrashLoop(long lifeMillis) {
    this.lifeMillis = lifeMillis;
  }

  static void add(Parts parts) {
    // Flink's default delay grows to a minute, which would slow a test.
    parts.set("restart-strategy.type=fixed-delay");
    parts.set("restart-strategy.fixed-delay.attempts=" + Integer.MAX_VALUE);
    CrashLoop crash = new CrashLoop(Math.round(1000 * parts.options().number("crash-seconds", 3)));
    parts.workOn(parts.arrivals().rebalance().map(crash).name("parse").uid("parse"));
  }

  @Override
  public void open(OpenContext context) {
    crashesAt = System.currentTimeMillis() + lifeMillis;
  }

  @Override
  public Long map(Long number) {
    if (System.currentTimeMillis() >= crashesAt) {
      throw new IllegalStateException(
          "cannot parse order " + number, new NumberFormatException("the price is not a number"));
    }
    return number;
  }
}
