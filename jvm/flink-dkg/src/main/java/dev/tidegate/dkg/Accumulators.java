package dev.tidegate.dkg;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** Accumulators by window and key, outside Flink's state. */
final class Accumulators<K, I, A> {
  /** Takes over an accumulator that is no longer held. */
  interface Receiver<K, A> {
    void accept(K key, A accumulator, TimeWindow window) throws Exception;
  }

  private final AggregateFunction<I, A, ?> function;
  private final NavigableMap<TimeWindow, Map<K, A>> windows =
      new TreeMap<>(Comparator.comparingLong(TimeWindow::getEnd).thenComparingLong(TimeWindow::getStart));
  private int size;
  /** Records mostly come in runs of one window. */
  private TimeWindow latest;

  private Map<K, A> latestKeys;
  /** How many keys the last window had when it was given up, which spares the next its growth. */
  private int usualKeys;

  Accumulators(AggregateFunction<I, A, ?> function) {
    this.function = function;
  }

  int size() {
    return size;
  }

  /** Returns whether the window is new here. */
  boolean open(TimeWindow window) {
    int before = windows.size();
    keysOf(window);
    return windows.size() > before;
  }

  boolean holds(K key, TimeWindow window) {
    return keysOf(window).containsKey(key);
  }

  void add(K key, I value, TimeWindow window) {
    Map<K, A> keys = keysOf(window);
    int before = keys.size();
    keys.compute(key, (any, sum) -> function.add(value, sum == null ? function.createAccumulator() : sum));
    size += keys.size() - before;
  }

  private Map<K, A> keysOf(TimeWindow window) {
    if (!window.equals(latest)) {
      latest = window;
      latestKeys = windows.computeIfAbsent(window, any -> new HashMap<>(windows.isEmpty() ? 2 * usualKeys : 0));
    }
    return latestKeys;
  }

  /** Gives up the windows whose last millisecond is no later than {@code moment}, oldest first. */
  void releaseUpTo(long moment, Receiver<K, A> receiver) throws Exception {
    while (!windows.isEmpty() && windows.firstKey().maxTimestamp() <= moment) {
      Map.Entry<TimeWindow, Map<K, A>> window = windows.pollFirstEntry();
      latest = null;
      latestKeys = null;
      usualKeys = window.getValue().size();
      size -= usualKeys;
      for (Map.Entry<K, A> entry : window.getValue().entrySet()) {
        receiver.accept(entry.getKey(), entry.getValue(), window.getKey());
      }
    }
  }
}
