package dev.tidegate.dkg;

import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.state.AggregatingStateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.runtime.state.heap.HeapKeyedStateBackend;
import org.apache.flink.runtime.state.internal.InternalAppendingState;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.operators.windowing.functions.InternalWindowFunction;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Merges in memory, and writes to Flink's state only ahead of a checkpoint or when memory is full.
 *
 * <p>Where a key has few records in a window, most of a window operator's work is the state entry
 * and the timer of each key and window. A window that closes before the next checkpoint needs
 * neither, and that saving pays for the second stage.
 *
 * <p>A window's first partial is always stored. Its timer fires the keys that are held, so windows
 * fire in Flink's order and see Flink's watermark.
 */
final class EventTimeMerge<K, A, V, R> extends WindowMerge<K, A, V, R> {
  private static final long serialVersionUID = 1L;
  /**
   * Where state is on the heap, holding takes no more memory than storing. The limit then only
   * bounds the time that a checkpoint's barrier waits for what is held to be stored.
   */
  private static final int TIMES_MORE_ON_HEAP = 10;

  private final AggregatingStateDescriptor<Partial<K, A>, A, V> contents;
  private final int mostPartials;

  private transient AggregateFunction<Partial<K, A>, A, V> merge;
  private transient InternalAppendingState<K, TimeWindow, Partial<K, A>, A, V> stored;
  private transient Accumulators<K, Partial<K, A>, A> held;
  private transient long mostHeld;

  EventTimeMerge(
      TypeSerializer<K> keys,
      AggregatingStateDescriptor<Partial<K, A>, A, V> contents,
      InternalWindowFunction<V, R, K, TimeWindow> finisher,
      long lateness,
      int mostPartials) {
    super(new Windows.Carried(), keys, contents, finisher, lateness);
    this.contents = contents;
    this.mostPartials = mostPartials;
  }

  @Override
  @SuppressWarnings("unchecked") // Every backend's state has the internal interface.
  public void open() throws Exception {
    super.open();
    merge = contents.getAggregateFunction();
    stored =
        (InternalAppendingState<K, TimeWindow, Partial<K, A>, A, V>)
            getOrCreateKeyedState(windowSerializer, contents);
    held = new Accumulators<>(merge);
    boolean onHeap = getKeyedStateBackend() instanceof HeapKeyedStateBackend;
    mostHeld = (long) mostPartials * (onHeap ? TIMES_MORE_ON_HEAP : 1);
    getMetricGroup().gauge("partialsHeld", held::size);
  }

  @Override
  public void processElement(StreamRecord<Partial<K, A>> record) throws Exception {
    Partial<K, A> partial = record.getValue();
    TimeWindow window = partial.window();
    if (window.maxTimestamp() <= internalTimerService.currentWatermark()) {
      super.processElement(record);
    } else if (!held.open(window) && (held.size() < mostHeld || held.holds(partial.key(), window))) {
      held.add(partial.key(), partial, window);
    } else {
      store(partial, window);
    }
  }

  /** Leaves the current key with the state and timers that Flink's operator would. */
  private void store(Partial<K, A> partial, TimeWindow window) throws Exception {
    addToState(partial, window);
    internalTimerService.registerEventTimeTimer(window, window.maxTimestamp());
  }

  private void addToState(Partial<K, A> partial, TimeWindow window) throws Exception {
    stored.setCurrentNamespace(window);
    stored.add(partial);
    if (allowedLateness > 0) {
      triggerContext = new Context(partial.key(), window);
      registerCleanupTimer(window);
    }
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
    held.releaseUpTo(
        Long.MAX_VALUE,
        (key, accumulator, window) -> {
          setCurrentKey(key);
          store(new Partial<>(key, accumulator), window);
        });
  }

  @Override
  public void onEventTime(InternalTimer<K, TimeWindow> timer) throws Exception {
    held.releaseUpTo(timer.getTimestamp(), (key, accumulator, window) -> fire(key, accumulator, window, timer));
    setCurrentKey(timer.getKey());
    super.onEventTime(timer);
  }

  /**
   * A key that also has a part in the state is left to its own timer, which is due now too. The
   * timer that is firing has left the queue, and to register it again would fire its key twice.
   */
  private void fire(K key, A accumulator, TimeWindow window, InternalTimer<K, TimeWindow> timer)
      throws Exception {
    setCurrentKey(key);
    stored.setCurrentNamespace(window);
    processContext = new WindowContext(window);
    if (key.equals(timer.getKey()) && window.equals(timer.getNamespace())) {
      addToState(new Partial<>(key, accumulator), window);
    } else if (stored.getInternal() != null) {
      store(new Partial<>(key, accumulator), window);
    } else if (allowedLateness > 0) {
      addToState(new Partial<>(key, accumulator), window);
      emit(key, stored.get(), window);
    } else {
      emit(key, merge.getResult(accumulator), window);
      processContext.clear();
    }
  }

  private void emit(K key, V result, TimeWindow window) throws Exception {
    if (result != null) {
      timestampedCollector.setAbsoluteTimestamp(window.maxTimestamp());
      userFunction.process(key, window, processContext, result, timestampedCollector);
    }
  }
}
