package dev.tidegate.workloads;

import java.io.Serializable;
import java.util.concurrent.locks.LockSupport;

/**
 * Spends a fixed time on each record, parked, so that more instances than cores still add
 * capacity. Oversleep is taken off the next records, which keeps the mean true on any host.
 */
final class ServiceTime implements Serializable {
  private static final long serialVersionUID = 1L;
  // A virtual machine can take tens of milliseconds to wake a thread. A longer stall is lost, as
  // it would be to real work.
  private static final long MOST_MADE_UP_NANOS = 100_000_000;

  private final long nanos;
  private long overslept;

  ServiceTime(double millis) {
    nanos = Math.round(millis * 1e6);
  }

  void spend() {
    long end = System.nanoTime() + nanos - overslept;
    parkUntil(end);
    overslept = Math.min(System.nanoTime() - end, MOST_MADE_UP_NANOS);
  }

  static void parkUntil(long end) {
    while (end - System.nanoTime() > 0 && !Thread.currentThread().isInterrupted()) {
      LockSupport.parkNanos(end - System.nanoTime());
    }
  }
}
