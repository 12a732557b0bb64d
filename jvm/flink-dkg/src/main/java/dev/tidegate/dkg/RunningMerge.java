package dev.tidegate.dkg;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.AggregatingState;
import org.apache.flink.api.common.state.AggregatingStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.operators.KeyedProcessOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.util.Collector;

/** Emits a key's aggregate so far after each partial. */
final class RunningMerge<K, A, V> extends KeyedProcessOperator<K, Partial<K, A>, Tuple2<K, V>> {
  private static final long serialVersionUID = 1L;

  private transient MergeWatermark watermark;

  RunningMerge(Merge<K, A, V> merge, TypeInformation<A> accumulatorType) {
    super(new Totals<>(new AggregatingStateDescriptor<>("dkg-running", merge, accumulatorType)));
  }

  @Override
  public void open() throws Exception {
    super.open();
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
    super.finish();
  }

  private static final class Totals<K, A, V> extends KeyedProcessFunction<K, Partial<K, A>, Tuple2<K, V>> {
    private static final long serialVersionUID = 1L;

    private final AggregatingStateDescriptor<Partial<K, A>, A, V> descriptor;
    private transient AggregatingState<Partial<K, A>, V> aggregate;

    Totals(AggregatingStateDescriptor<Partial<K, A>, A, V> descriptor) {
      this.descriptor = descriptor;
    }

    @Override
    public void open(OpenContext context) {
      aggregate = getRuntimeContext().getAggregatingState(descriptor);
    }

    @Override
    public void processElement(Partial<K, A> partial, Context context, Collector<Tuple2<K, V>> out)
        throws Exception {
      aggregate.add(partial);
      out.collect(Tuple2.of(partial.key(), aggregate.get()));
    }
  }
}
