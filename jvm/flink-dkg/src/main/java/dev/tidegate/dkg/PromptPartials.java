package dev.tidegate.dkg;

import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple1;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Holds a partial for each key for one tick at most, for running aggregates and windows in
 * processing time. To those, the wait is like that in a network buffer.
 */
final class PromptPartials<T, K, A> extends PartialOperator<T, K, A> {
  private static final long serialVersionUID = 1L;
  private static final long TICK_MILLIS = 100;

  private transient Map<K, StreamRecord<Partial<K, A>>> partials;

  PromptPartials(KeySelector<T, K> selector, AggregateFunction<T, A, ?> function, int most) {
    super(selector, function, most);
  }

  @Override
  public void open() throws Exception {
    partials = new HashMap<>();
    super.open();
    getProcessingTimeService().scheduleWithFixedDelay(now -> flush(), TICK_MILLIS, TICK_MILLIS);
  }

  @Override
  void add(T value, StreamRecord<Tuple1<T>> record) throws Exception {
    K key = selector.getKey(value);
    StreamRecord<Partial<K, A>> held = partials.get(key);
    if (held == null) {
      held = new StreamRecord<>(new Partial<>(key, function.createAccumulator()));
      partials.put(key, held);
    }
    held.getValue().f1 = function.add(value, held.getValue().accumulator());
    if (record.hasTimestamp()) {
      held.setTimestamp(Math.max(held.getTimestamp(), record.getTimestamp()));
    }
  }

  @Override
  int partialsHeld() {
    return partials.size();
  }

  /** A result that came after the watermark would be late for whatever follows. */
  @Override
  void passWatermark(long watermark) throws Exception {
    flush();
  }

  @Override
  void sendAll() {
    partials.values().forEach(output::collect);
    partials.clear();
  }
}
