package dev.tidegate.workloads;

import com.fasterxml.jackson.databind.JsonNode;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The results that a job owes for its input, worked out without Flink, and how its output compares. */
final class Expected {
  private static final long SLIDE_MILLIS = 1000L * Queries.SLIDE_SECONDS;

  private record Place(long windowEnd, int region, int place) {}

  private record Sales(int item, long sold) {}

  private record Window(long end, int region) {}

  private final Pipeline.Kind kind;
  /** By order id, or for the top-N by place. */
  private final Map<Object, Object> results = new HashMap<>();
  private final Map<Object, Object> missing;
  private long doubled;
  private long wrong;

  /** {@code arrivals} has the timestamps of each input topic. */
  Expected(Pipeline.Kind kind, List<long[]> arrivals) {
    this.kind = kind;
    long[] orders = arrivals.get(0);
    switch (kind) {
      case FILTER, DEDUP -> expectEachOrder(orders.length);
      case TOP_N -> expectBestSellers(orders);
      case JOIN, INTERVAL_JOIN -> expectPaidOrders(orders, arrivals.get(1));
      case TRANSACTIONAL -> expectRunningTotals(orders.length);
    }
    missing = new HashMap<>(results);
  }

  void check(JsonNode result) {
    if (kind == Pipeline.Kind.TOP_N) {
      LocalDateTime end = LocalDateTime.parse(result.get("window_end").asText().replace(' ', 'T'));
      long endMillis = end.toInstant(ZoneOffset.UTC).toEpochMilli();
      check(
          new Place(endMillis, result.get("region").asInt(), result.get("place").asInt()),
          new Sales(result.get("item").asInt(), result.get("sold").asLong()));
    } else {
      check(result.get("id").asLong(), result.get("cents").asLong());
    }
  }

  private void check(Object key, Object value) {
    boolean first = missing.remove(key) != null;
    if (!value.equals(results.get(key))) {
      wrong++;
    }
    if (!first && results.containsKey(key)) {
      doubled++;
    }
  }

  long results() {
    return results.size();
  }

  long lost() {
    return missing.size();
  }

  long doubled() {
    return doubled;
  }

  long wrong() {
    return wrong;
  }

  private void expectEachOrder(int orders) {
    for (int number = 0; number < orders; number++) {
      Order order = kind == Pipeline.Kind.DEDUP ? Order.withRepeats(number) : Order.numbered(number);
      if (!order.byRobot()) {
        results.put(order.id(), (long) order.cents());
      }
    }
  }

  private void expectPaidOrders(long[] orders, long[] payments) {
    for (int number = Payment.DELAY; number < payments.length; number++) {
      Payment payment = Payment.numbered(number);
      Order order = Order.numbered(payment.orderId());
      boolean inTime = payments[number] - orders[(int) order.id()] <= 1000L * Queries.PAID_WITHIN_SECONDS;
      if (!order.byRobot() && (inTime || kind == Pipeline.Kind.JOIN)) {
        results.put(order.id(), (long) order.cents() + payment.fee());
      }
    }
  }

  private void expectRunningTotals(int orders) {
    Map<Integer, Long> spent = new HashMap<>();
    for (int number = 0; number < orders; number++) {
      Order order = Order.numbered(number);
      results.put(order.id(), spent.merge(order.customer(), (long) order.cents(), Long::sum));
    }
  }

  /** The last order of each partition only closes the windows. */
  private void expectBestSellers(long[] orders) {
    Map<Window, Map<Integer, Long>> windows = new HashMap<>();
    for (int number = 0; number < orders.length - Pipeline.PARTITIONS; number++) {
      Order order = Order.numbered(number);
      long slideStart = orders[number] / SLIDE_MILLIS * SLIDE_MILLIS;
      for (int hop = 1; !order.byRobot() && hop <= Queries.WINDOW_SECONDS / Queries.SLIDE_SECONDS; hop++) {
        Window window = new Window(slideStart + hop * SLIDE_MILLIS, Order.regionOf(number));
        windows.computeIfAbsent(window, it -> new HashMap<>()).merge(order.item(), 1L, Long::sum);
      }
    }
    windows.forEach(
        (window, sold) -> {
          List<Sales> best =
              sold.entrySet().stream()
                  .map(it -> new Sales(it.getKey(), it.getValue()))
                  .sorted(Comparator.comparingLong(Sales::sold).reversed().thenComparingInt(Sales::item))
                  .limit(Queries.TOP)
                  .toList();
          for (int place = 1; place <= best.size(); place++) {
            results.put(new Place(window.end(), window.region(), place), best.get(place - 1));
          }
        });
  }
}
