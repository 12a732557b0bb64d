package dev.tidegate.dkg;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.state.AggregatingStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.typeutils.TypeExtractor;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.datastream.WindowedStream;
import org.apache.flink.streaming.api.functions.windowing.PassThroughWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.operators.windowing.functions.InternalSingleValueProcessWindowFunction;
import org.apache.flink.streaming.runtime.operators.windowing.functions.InternalSingleValueWindowFunction;
import org.apache.flink.streaming.runtime.operators.windowing.functions.InternalWindowFunction;
import org.apache.flink.util.OutputTag;

/**
 * A {@link Dkg} with its windows. The methods mean what those of {@link WindowedStream} do.
 *
 * @param <T> the records
 * @param <K> the key
 */
public final class WindowedDkg<T, K> {
  /** Flink's name for it, so that a job can move between {@code keyBy} and DKG with its windows. */
  private static final String WINDOW_STATE = "window-contents";

  private final Dkg<T, K> dkg;
  private final WindowAssigner<Object, TimeWindow> assigner;
  private Duration lateness = Duration.ZERO;
  private OutputTag<T> lateTag;

  WindowedDkg(Dkg<T, K> dkg, WindowAssigner<Object, TimeWindow> assigner) {
    this.dkg = dkg;
    this.assigner = assigner;
  }

  /** A record that is late by no more than this fires its window again. */
  public WindowedDkg<T, K> allowedLateness(Duration lateness) {
    this.lateness = lateness;
    return this;
  }

  /** Records that are too late for all their windows go to {@code getSideOutput(tag)}. */
  public WindowedDkg<T, K> sideOutputLateData(OutputTag<T> tag) {
    lateTag = new OutputTag<>(tag.getId(), tag.getTypeInfo());
    return this;
  }

  /** Emits the result of each key and window. */
  public <A, V> SingleOutputStreamOperator<V> aggregate(AggregateFunction<T, A, V> function) {
    Dkg<T, K>.Aggregate<A, V> aggregate = dkg.new Aggregate<>(function);
    return stages(
        aggregate,
        new InternalSingleValueWindowFunction<>(new PassThroughWindowFunction<>()),
        aggregate.resultType);
  }

  /** Hands the result of each key and window to {@code finisher}. */
  public <A, V, R> SingleOutputStreamOperator<R> aggregate(
      AggregateFunction<T, A, V> function, ProcessWindowFunction<V, R, K, TimeWindow> finisher) {
    Dkg<T, K>.Aggregate<A, V> aggregate = dkg.new Aggregate<>(function);
    TypeInformation<R> finishedType =
        TypeExtractor.getUnaryOperatorReturnType(
            finisher,
            ProcessWindowFunction.class,
            0,
            1,
            TypeExtractor.NO_INDEX,
            aggregate.resultType,
            null,
            false);
    return stages(
        aggregate, new InternalSingleValueProcessWindowFunction<>(dkg.cleaned(finisher)), finishedType);
  }

  private <A, V, R> SingleOutputStreamOperator<R> stages(
      Dkg<T, K>.Aggregate<A, V> aggregate,
      InternalWindowFunction<V, R, K, TimeWindow> finisher,
      TypeInformation<R> finishedType) {
    boolean inEventTime = assigner.isEventTime();
    SingleOutputStreamOperator<Partial<K, A>> partials =
        inEventTime
            ? aggregate.eventTimePartials(
                new EventTimePartials.Rules<>(assigner, lateness.toMillis(), lateTag))
            : aggregate.promptPartials();
    List<SingleOutputStreamOperator<?>> earlier = new ArrayList<>(List.of(partials));
    KeyedStream<Partial<K, A>, K> keyed = aggregate.byKey(partials);
    if (inEventTime && lateness.toMillis() > 0) {
      SingleOutputStreamOperator<Partial<K, A>> gate =
          dkg.stage("late", keyed, aggregate.partialType, new LateGate<>(aggregate.partialType));
      earlier.add(gate);
      keyed =
          DataStreamUtils.reinterpretAsKeyedStream(gate, keyed.getKeySelector(), keyed.getKeyType());
    }
    TypeSerializer<K> keys = dkg.serializer(keyed.getKeyType());
    AggregatingStateDescriptor<Partial<K, A>, A, V> contents =
        new AggregatingStateDescriptor<>(
            WINDOW_STATE, aggregate.merge(!inEventTime), dkg.serializer(aggregate.accumulatorType));
    WindowMerge<K, A, V, R> merge =
        inEventTime
            ? new EventTimeMerge<>(keys, contents, finisher, lateness.toMillis(), dkg.mostPartials())
            : new WindowMerge<>(assigner, keys, contents, finisher, 0);
    return new Stages<>(dkg.mergeStage(keyed, finishedType, merge), earlier, lateTag);
  }
}
