package dev.tidegate.workloads;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.streaming.api.datastream.AsyncDataStream;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.async.ResultFuture;
import org.apache.flink.streaming.api.functions.async.RichAsyncFunction;

/** A call that takes {@code --work-ms}, to a service that answers {@code --cap} a second. */
final class CappedLookup extends RichAsyncFunction<Long, Long> {
  private static final long serialVersionUID = 1L;
  private static final long TIMEOUT_MINUTES = 5;
  // Shared by the job's subtasks in one TaskManager.
  private static final AtomicLong LAST_TURN = new AtomicLong(System.nanoTime());

  private final long latencyNanos;
  private final long gapNanos;
  private final RunLog log;

  private CappedLookup(double latencyMillis, double cap, RunLog log) {
    latencyNanos = Math.round(latencyMillis * 1e6);
    gapNanos = Math.round(1e9 / cap);
    this.log = log;
  }

  static void add(Parts parts) {
    double cap = parts.options().number("cap", 100);
    int inFlight = (int) parts.options().number("in-flight", 10);
    CappedLookup lookup = new CappedLookup(parts.workMillis(), cap, parts.log());
    DataStream<Long> requests = parts.arrivals().rebalance();
    parts.write(
        AsyncDataStream.unorderedWait(requests, lookup, TIMEOUT_MINUTES, TimeUnit.MINUTES, inFlight)
            .name("lookup")
            .uid("lookup"),
        "results");
  }

  @Override
  public void open(OpenContext context) {
    log.started("lookup", getRuntimeContext().getTaskInfo());
  }

  @Override
  public void asyncInvoke(Long number, ResultFuture<Long> result) {
    long now = System.nanoTime();
    long turn = LAST_TURN.updateAndGet(last -> Math.max(last + gapNanos, now));
    new CompletableFuture<List<Long>>()
        .completeOnTimeout(List.of(number), turn - now + latencyNanos, TimeUnit.NANOSECONDS)
        .thenAccept(answer -> result.complete(answer));
  }
}
