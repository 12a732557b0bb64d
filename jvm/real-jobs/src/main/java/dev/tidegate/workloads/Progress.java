package dev.tidegate.workloads;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.TreeMap;

/** When a job had finished with each of its input records, as far as its results show. */
final class Progress {
  private static final long UNKNOWN = 0;

  /** The side of a joined pair that was read first, and then waited in the join's state. */
  private record FirstOfPair(int topic, int number, long readAt, long writtenAt) {}

  private final Pipeline.Kind kind;
  private final List<long[]> arrivals;
  private final List<long[]> finished;
  private final List<FirstOfPair> firstOfPairs = new ArrayList<>();
  /** How long records took from a source through the join, by the second in which they were read. */
  private final TreeMap<Long, LongSummaryStatistics> transits = new TreeMap<>();

  Progress(Pipeline.Kind kind, List<long[]> arrivals) {
    this.kind = kind;
    this.arrivals = arrivals;
    finished = arrivals.stream().map(topic -> new long[topic.length]).toList();
  }

  void add(JsonNode result, long writtenAt) {
    switch (kind) {
      case FILTER, DEDUP, TRANSACTIONAL -> finished.get(0)[result.get("id").asInt()] = writtenAt;
      case TOP_N -> addReceipts(result.path("receipts").asText(""));
      case JOIN, INTERVAL_JOIN -> addPair(result, writtenAt);
    }
  }

  /** A window waits for its end by design, so a record is finished once its source's task has counted it. */
  private void addReceipts(String receipts) {
    for (String receipt : receipts.split(",")) {
      String[] parts = receipt.split("@");
      if (parts.length == 2) {
        finished.get(0)[Integer.parseInt(parts[0])] = Long.parseLong(parts[1]);
      }
    }
  }

  private void addPair(JsonNode result, long writtenAt) {
    int order = result.get("id").asInt();
    int[] numbers = {order, order + Payment.DELAY};
    long[] readAt = {result.get("order_read_at").asLong(), result.get("payment_read_at").asLong()};
    int first = readAt[0] <= readAt[1] ? 0 : 1;
    int second = 1 - first;
    finished.get(second)[numbers[second]] = writtenAt;
    transits.computeIfAbsent(readAt[second] / 1000, it -> new LongSummaryStatistics()).accept(writtenAt - readAt[second]);
    firstOfPairs.add(new FirstOfPair(first, numbers[first], readAt[first], writtenAt));
  }

  /** For each topic, when each record was finished. {@link Long#MAX_VALUE} is never. */
  List<long[]> finished(boolean drained) {
    for (FirstOfPair it : firstOfPairs) {
      finished.get(it.topic())[it.number()] = Math.min(it.writtenAt(), it.readAt() + transitAround(it.readAt()));
    }
    for (int topic = 0; topic < finished.size(); topic++) {
      for (int partition = 0; partition < Pipeline.PARTITIONS; partition++) {
        fillIn(arrivals.get(topic), finished.get(topic), partition, drained);
      }
    }
    return finished;
  }

  private long transitAround(long millis) {
    long second = millis / 1000;
    Long before = transits.floorKey(second);
    Long after = transits.ceilingKey(second);
    Long nearest = before == null || after != null && after - second < second - before ? after : before;
    return Math.round(transits.get(nearest).getAverage());
  }

  /**
   * A partition is read in order, so a record without a result of its own goes with the one before
   * it. Going by the one after would count the wait for that one's arrival as lag.
   */
  private static void fillIn(long[] arrivals, long[] finished, int partition, boolean drained) {
    int lastKnown = -1;
    long previous = UNKNOWN;
    for (int number = partition; number < finished.length; number += Pipeline.PARTITIONS) {
      if (finished[number] != UNKNOWN) {
        lastKnown = number;
        previous = previous == UNKNOWN ? finished[number] : previous;
      }
    }
    for (int number = partition; number < finished.length; number += Pipeline.PARTITIONS) {
      if (finished[number] == UNKNOWN) {
        finished[number] = drained || number < lastKnown ? Math.max(previous, arrivals[number]) : Long.MAX_VALUE;
      }
      previous = finished[number];
    }
  }
}
