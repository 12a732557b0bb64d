package dev.tidegate.dkg;

import org.apache.flink.api.common.state.AggregatingStateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.operators.windowing.WindowOperator;
import org.apache.flink.streaming.runtime.operators.windowing.functions.InternalWindowFunction;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;

/** Flink's window operator, with the state that it has behind {@code keyBy}, on a {@link MergeWatermark}. */
class WindowMerge<K, A, V, R> extends WindowOperator<K, Partial<K, A>, V, R, TimeWindow> {
  private static final long serialVersionUID = 1L;

  /** Null behind a {@link LateGate}, which has it instead. */
  private transient MergeWatermark watermark;

  WindowMerge(
      WindowAssigner<Object, TimeWindow> assigner,
      TypeSerializer<K> keys,
      AggregatingStateDescriptor<Partial<K, A>, A, V> contents,
      InternalWindowFunction<V, R, K, TimeWindow> finisher,
      long lateness) {
    super(
        assigner,
        new TimeWindow.Serializer(),
        Partial::key,
        keys,
        contents,
        finisher,
        assigner.getDefaultTrigger(),
        lateness,
        null);
  }

  @Override
  public void open() throws Exception {
    super.open();
    if (allowedLateness == 0) {
      watermark =
          new MergeWatermark(
              getContainingTask().getEnvironment(), super::processWatermark, super::processLatencyMarker);
    }
  }

  @Override
  public void processWatermark(Watermark mark) throws Exception {
    if (watermark == null) {
      super.processWatermark(mark);
    } else {
      watermark.onWatermark(mark);
    }
  }

  @Override
  public void processLatencyMarker(LatencyMarker marker) throws Exception {
    if (watermark == null) {
      super.processLatencyMarker(marker);
    } else {
      watermark.onMarker(marker);
    }
  }

  @Override
  public void finish() throws Exception {
    if (watermark != null) {
      watermark.onEndOfInput();
    }
    super.finish();
  }
}
