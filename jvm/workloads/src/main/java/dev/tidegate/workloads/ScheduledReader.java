package dev.tidegate.workloads;

import java.io.IOException;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;

/** Reads its partitions oldest record first, and reports the rest as {@code pendingRecords}. */
class ScheduledReader implements SourceReader<Long, Partition> {
  private static final long SHORTEST_WAIT_MILLIS = 5;
  private static final long LONGEST_WAIT_MILLIS = 50;

  private final Schedule schedule;
  private final RunLog log;
  private final SourceReaderMetricGroup metrics;
  private final boolean bounded;
  // Guarded by its own lock, because the metrics thread reads it.
  private final PriorityQueue<Partition> partitions =
      new PriorityQueue<>(Comparator.comparingLong(Partition::next));
  private boolean dealt;
  private long nextLookForEnd;

  ScheduledReader(Schedule schedule, RunLog log, SourceReaderMetricGroup metrics, boolean bounded) {
    this.schedule = schedule;
    this.log = log;
    this.metrics = metrics;
    this.bounded = bounded;
  }

  @Override
  public InputStatus pollNext(ReaderOutput<Long> output) throws IOException {
    long now = System.currentTimeMillis();
    if (now >= nextLookForEnd) {
      nextLookForEnd = now + 1000;
      log.moment("end").ifPresent(schedule::cutOffAt);
    }
    long arrived = schedule.arrivedBy(now);
    Partition oldest;
    synchronized (partitions) {
      oldest = partitions.peek();
      if (oldest == null || oldest.unread(arrived) == 0) {
        boolean ended = bounded && dealt && arrived == schedule.total();
        return ended ? InputStatus.END_OF_INPUT : InputStatus.NOTHING_AVAILABLE;
      }
      partitions.add(partitions.remove().advanced());
    }
    metrics.getIOMetricGroup().getNumRecordsInCounter().inc();
    output.collect(oldest.next());
    return InputStatus.MORE_AVAILABLE;
  }

  @Override
  public CompletableFuture<Void> isAvailable() {
    long next = positions().stream().mapToLong(Partition::next).min().orElse(Long.MAX_VALUE);
    long due = schedule.arrivalOf(next) - System.currentTimeMillis();
    long wait = Math.max(SHORTEST_WAIT_MILLIS, Math.min(due, LONGEST_WAIT_MILLIS));
    return new CompletableFuture<Void>().completeOnTimeout(null, wait, TimeUnit.MILLISECONDS);
  }

  @Override
  public void addSplits(List<Partition> assigned) {
    synchronized (partitions) {
      // Like Kafka's reader, one that has no partition has no backlog metric.
      if (partitions.isEmpty()) {
        metrics.setPendingRecordsGauge(this::pending);
      }
      partitions.addAll(assigned);
    }
  }

  private long pending() {
    long arrived = schedule.arrivedBy(System.currentTimeMillis());
    return positions().stream().mapToLong(partition -> partition.unread(arrived)).sum();
  }

  private List<Partition> positions() {
    synchronized (partitions) {
      return List.copyOf(partitions);
    }
  }

  @Override
  public List<Partition> snapshotState(long checkpoint) {
    return positions();
  }

  @Override
  public void notifyNoMoreSplits() {
    dealt = true;
  }

  @Override
  public void start() {}

  @Override
  public void close() {}
}
