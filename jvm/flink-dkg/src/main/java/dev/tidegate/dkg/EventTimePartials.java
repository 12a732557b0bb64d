package dev.tidegate.dkg;

import java.io.Serializable;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple1;
import org.apache.flink.metrics.Counter;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.OutputTag;

/**
 * Holds a partial for each key and window until the watermark passes it. Lateness is judged here,
 * where the watermark is the one that a plain window operator would have.
 */
final class EventTimePartials<T, K, A> extends PartialOperator<T, K, A> {
  private static final long serialVersionUID = 1L;
  private static final WindowAssigner.WindowAssignerContext NO_CLOCK = Windows.clockAt(0);

  /** {@code lateness} is in milliseconds. Without a {@code lateTag}, late records are dropped. */
  record Rules<T>(WindowAssigner<Object, TimeWindow> assigner, long lateness, OutputTag<T> lateTag)
      implements Serializable {}

  private final Rules<T> rules;

  private transient Accumulators<K, T, A> held;
  private transient StreamRecord<Partial<K, A>> outgoing;
  private transient long watermark;
  private transient Counter dropped;

  EventTimePartials(
      KeySelector<T, K> selector, AggregateFunction<T, A, ?> function, int most, Rules<T> rules) {
    super(selector, function, most);
    this.rules = rules;
  }

  @Override
  public void open() throws Exception {
    held = new Accumulators<>(function);
    outgoing = new StreamRecord<>(new Partial<>());
    super.open();
    watermark = Long.MIN_VALUE;
    dropped = getMetricGroup().counter("numLateRecordsDropped");
  }

  @Override
  void add(T value, StreamRecord<Tuple1<T>> record) throws Exception {
    K key = selector.getKey(value);
    long timestamp = record.getTimestamp();
    boolean taken = false;
    for (TimeWindow window : rules.assigner().assignWindows(value, timestamp, NO_CLOCK)) {
      if (window.maxTimestamp() > watermark) {
        held.add(key, value, window);
        taken = true;
      } else if (!hasExpired(window.maxTimestamp())) {
        send(key, function.add(value, function.createAccumulator()), window, true);
        taken = true;
      }
    }
    if (!taken && hasExpired(timestamp)) {
      if (rules.lateTag() == null) {
        dropped.inc();
      } else {
        output.collect(rules.lateTag(), record.replace(value));
      }
    }
  }

  private boolean hasExpired(long moment) {
    long expires = moment + rules.lateness();
    return (expires < moment ? Long.MAX_VALUE : expires) <= watermark;
  }

  @Override
  int partialsHeld() {
    return held.size();
  }

  @Override
  void passWatermark(long watermark) throws Exception {
    this.watermark = watermark;
    sendUpTo(watermark);
  }

  @Override
  void sendAll() throws Exception {
    sendUpTo(Long.MAX_VALUE);
  }

  private void sendUpTo(long moment) throws Exception {
    held.releaseUpTo(moment, (key, sum, window) -> send(key, sum, window, false));
  }

  /** The edge to the merge is keyed, so a record has been serialized when {@code collect} returns. */
  private void send(K key, A accumulator, TimeWindow window, boolean late) {
    Partial<K, A> partial = outgoing.getValue().become(key, accumulator, window, late);
    output.collect(outgoing.replace(partial, window.maxTimestamp()));
  }
}
