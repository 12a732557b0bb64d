package dev.tidegate.workloads;

import java.io.Serializable;
import java.util.concurrent.locks.LockSupport;

/**
 * Spends a fixed time on each record, parked, so that more instances than cores still add
 * capacity. Oversleep is taken off the next record, which keeps the mean true on any kernel.
 */
final class ServiceTime implements Serializable {
  private static final long serialVersionUID = 1L;

  private final long nanos;
  private long overslept;

  ServiceTime(double millis) {
    nanos = Math.round(millis * 1e6);
  }

  void spend() {
    long end = System.nanoTime() + nanos - overslept;
    parkUntil(end);
    // A longer stall, such as a garbage collection, is lost as it would be to real work.
    overslept = Math.min(System.nanoTime() - end, nanos);
  }

  static void parkUntil(long end) {
    while (end - System.nanoTime() > 0 && !Thread.currentThread().isInterrupted()) {
      LockSupport.parkNanos(end - System.nanoTime());
    }
  }
}
