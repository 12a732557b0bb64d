package dev.tidegate.dkg;

import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.InternalTimer;
import org.apache.flink.streaming.api.operators.InternalTimerService;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.operators.Triggerable;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Keeps a late record from overtaking its window's first result. The merge's watermark is that of
 * the slowest instance, so a record that was late at a quicker one can arrive before it.
 */
final class LateGate<K, A> extends AbstractStreamOperator<Partial<K, A>>
    implements OneInputStreamOperator<Partial<K, A>, Partial<K, A>>, Triggerable<K, TimeWindow> {
  private static final long serialVersionUID = 1L;
  private static final TimeWindow.Serializer WINDOWS = new TimeWindow.Serializer();

  private final ListStateDescriptor<Partial<K, A>> waiting;
  private transient InternalTimerService<TimeWindow> timers;
  private transient MergeWatermark watermark;

  LateGate(TypeInformation<Partial<K, A>> type) {
    waiting = new ListStateDescriptor<>("dkg-late", type);
  }

  @Override
  public void open() {
    timers = getInternalTimerService("dkg-late", WINDOWS, this);
    watermark =
        new MergeWatermark(
            getContainingTask().getEnvironment(), super::processWatermark, super::processLatencyMarker);
  }

  @Override
  public void processWatermark(Watermark mark) throws Exception {
    watermark.onWatermark(mark);
  }

  @Override
  public void processLatencyMarker(LatencyMarker marker) throws Exception {
    watermark.onMarker(marker);
  }

  @Override
  public void finish() throws Exception {
    watermark.onEndOfInput();
  }

  @Override
  public void processElement(StreamRecord<Partial<K, A>> record) throws Exception {
    TimeWindow window = record.getValue().window();
    if (record.getValue().isLate() && window.maxTimestamp() > timers.currentWatermark()) {
      getPartitionedState(window, WINDOWS, waiting).add(record.getValue());
      timers.registerEventTimeTimer(window, window.maxTimestamp());
    } else {
      output.collect(record);
    }
  }

  /** The watermark goes only as far as the window's end, so that the window fires and stays. */
  @Override
  public void onEventTime(InternalTimer<K, TimeWindow> timer) throws Exception {
    output.emitWatermark(new Watermark(timer.getTimestamp()));
    ListState<Partial<K, A>> late = getPartitionedState(timer.getNamespace(), WINDOWS, waiting);
    for (Partial<K, A> partial : late.get()) {
      output.collect(new StreamRecord<>(partial, timer.getTimestamp()));
    }
    late.clear();
  }

  @Override
  public void onProcessingTime(InternalTimer<K, TimeWindow> timer) {
    throw new IllegalStateException("no such timer is ever set");
  }
}
