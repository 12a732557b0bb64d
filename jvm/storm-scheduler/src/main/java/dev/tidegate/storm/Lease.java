package dev.tidegate.storm;

import java.time.Duration;
import java.util.function.LongSupplier;

/**
 * The pause of a worker's spouts. It runs out unless Nimbus renews it, so the input resumes whatever
 * has died. Storm's own pause is kept in ZooKeeper, and only a running Nimbus can end it.
 */
final class Lease {
  static final Duration TERM = Duration.ofSeconds(20);

  /** A step, for as long as its pause is unbroken. What was done under another does not count for it. */
  static final class Pause {
    final Step step;
    private volatile long renewedAt;

    private Pause(Step step) {
      this.step = step;
    }
  }

  private final LongSupplier nanos;
  private volatile Pause pause;

  Lease(LongSupplier nanos) {
    this.nanos = nanos;
  }

  /** Null while the spouts may run. */
  Pause current() {
    Pause it = pause;
    return it != null && nanos.getAsLong() - it.renewedAt < TERM.toNanos() ? it : null;
  }

  Pause renew(Step step) {
    Pause held = current();
    Pause next = held != null && held.step.equals(step) ? held : new Pause(step);
    next.renewedAt = nanos.getAsLong();
    pause = next;
    return next;
  }

  void end() {
    pause = null;
  }
}
