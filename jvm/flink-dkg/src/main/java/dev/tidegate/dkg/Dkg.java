package dev.tidegate.dkg;

import java.util.HexFormat;
import java.util.List;
import java.util.UUID;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple1;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.api.java.typeutils.TypeExtractor;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/**
 * A {@code keyBy} for aggregates, whose hot keys Tidegate can spread over several instances.
 *
 * <pre>{@code
 * Dkg.keyBy("revenue", orders, Order::shop)
 *     .window(TumblingEventTimeWindows.of(Duration.ofMinutes(1)))
 *     .aggregate(new Revenue());
 * }</pre>
 *
 * <p><b>A key's records lose their order.</b> They are added to several accumulators, which are
 * then merged, so the function's result must not depend on the order of either step.
 *
 * @param <T> the records
 * @param <K> the key, which may be of any type that {@code keyBy} takes
 */
public final class Dkg<T, K> {
  private final String name;
  private final DataStream<T> input;
  private final KeySelector<T, K> selector;
  private final TypeInformation<K> keyType;
  private int mostPartials = 10_000;
  private boolean revealsKeys;
  private Routing initial = Routing.HASHING;

  /** {@code keyed} is never run. Flink has checked the key in making it. */
  private Dkg(String name, DataStream<T> input, KeyedStream<T, K> keyed) {
    this.name = name;
    this.input = input;
    selector = keyed.getKeySelector();
    keyType = keyed.getKeyType();
  }

  /** {@code name} names the operators, and is the uid of the one that holds the aggregates. */
  public static <T, K> Dkg<T, K> keyBy(String name, DataStream<T> input, KeySelector<T, K> key) {
    return new Dkg<>(name, input, input.keyBy(key));
  }

  /** For a key whose type Flink cannot work out. */
  public static <T, K> Dkg<T, K> keyBy(
      String name, DataStream<T> input, KeySelector<T, K> key, TypeInformation<K> keyType) {
    return new Dkg<>(name, input, input.keyBy(key, keyType));
  }

  /** Lets the text of frequent keys leave the job, and be kept in Tidegate's journal. */
  public Dkg<T, K> revealKeys() {
    revealsKeys = true;
    return this;
  }

  /** The most accumulators that an instance holds before it sends them on; 10,000 by default. */
  public Dkg<T, K> maxPartials(int most) {
    if (most < 1) {
      throw new IllegalArgumentException("maxPartials must be at least 1, and is " + most);
    }
    mostPartials = most;
    return this;
  }

  int mostPartials() {
    return mostPartials;
  }

  Dkg<T, K> startingWith(Routing routing) {
    initial = routing;
    return this;
  }

  /** Takes Flink's tumbling and sliding windows, in event or processing time. */
  public WindowedDkg<T, K> window(WindowAssigner<Object, TimeWindow> assigner) {
    Windows.check(assigner);
    return new WindowedDkg<>(this, assigner);
  }

  /**
   * A running aggregate. It emits a key with its result within about 100 ms of each record, and one
   * result may cover several records.
   */
  public <A, V> SingleOutputStreamOperator<Tuple2<K, V>> aggregate(
      AggregateFunction<T, A, V> function) {
    Aggregate<A, V> aggregate = new Aggregate<>(function);
    SingleOutputStreamOperator<Partial<K, A>> partials = aggregate.promptPartials();
    SingleOutputStreamOperator<Tuple2<K, V>> merged =
        mergeStage(
            aggregate.byKey(partials),
            new TupleTypeInfo<>(keyType, aggregate.resultType),
            new RunningMerge<>(aggregate.merge(false), aggregate.accumulatorType));
    return new Stages<>(merged, List.of(partials), null);
  }

  <I, R> SingleOutputStreamOperator<R> mergeStage(
      KeyedStream<I, K> from, TypeInformation<R> type, OneInputStreamOperator<I, R> work) {
    return stage("merge", from, type, work).uid(name);
  }

  <S> TypeSerializer<S> serializer(TypeInformation<S> type) {
    return type.createSerializer(input.getExecutionConfig().getSerializerConfig());
  }

  <F> F cleaned(F function) {
    return input.getExecutionEnvironment().clean(function);
  }

  /** An operator with the name of its role, which is chained to the one before where it can be. */
  <I, R> SingleOutputStreamOperator<R> stage(
      String role, DataStream<I> from, TypeInformation<R> type, OneInputStreamOperator<I, R> work) {
    SingleOutputStreamOperator<R> stage =
        from.transform(name + " (" + role + ")", type, work).uid(name + "/" + role);
    ((PhysicalTransformation<R>) stage.getTransformation())
        .setChainingStrategy(ChainingStrategy.ALWAYS);
    return stage;
  }

  private DataStream<Tuple1<T>> routed() {
    String edge = HexFormat.of().toHexDigits(UUID.randomUUID().getLeastSignificantBits());
    SingleOutputStreamOperator<Tuple1<T>> router =
        stage(
            "router",
            input,
            new TupleTypeInfo<>(input.getType()),
            new RouterOperator<>(selector, edge, revealsKeys, initial));
    router.getTransformation().setParallelism(input.getParallelism(), false);
    return new DataStream<>(
        input.getExecutionEnvironment(),
        new PartitionTransformation<>(router.getTransformation(), new RoutingPartitioner<>(edge)));
  }

  /** A function with its types, and the stages that are built from it. */
  final class Aggregate<A, V> {
    final AggregateFunction<T, A, V> function;
    final TypeInformation<A> accumulatorType;
    final TypeInformation<V> resultType;
    final TypeInformation<Partial<K, A>> partialType;

    Aggregate(AggregateFunction<T, A, V> given) {
      if (given instanceof RichFunction) {
        throw new UnsupportedOperationException("An aggregate cannot be a RichFunction.");
      }
      function = cleaned(given);
      TypeInformation<T> records = input.getType();
      accumulatorType =
          TypeExtractor.getAggregateFunctionAccumulatorType(function, records, null, false);
      resultType = TypeExtractor.getAggregateFunctionReturnType(function, records, null, false);
      partialType = Partial.type(keyType, accumulatorType);
    }

    SingleOutputStreamOperator<Partial<K, A>> promptPartials() {
      return partials(new PromptPartials<>(selector, function, mostPartials));
    }

    SingleOutputStreamOperator<Partial<K, A>> eventTimePartials(EventTimePartials.Rules<T> rules) {
      return partials(new EventTimePartials<>(selector, function, mostPartials, rules));
    }

    private SingleOutputStreamOperator<Partial<K, A>> partials(PartialOperator<T, K, A> operator) {
      return stage("partial", routed(), partialType, operator);
    }

    KeyedStream<Partial<K, A>, K> byKey(DataStream<Partial<K, A>> partials) {
      return partials.keyBy(Partial::key, keyType);
    }

    Merge<K, A, V> merge(boolean copies) {
      return new Merge<>(function, serializer(accumulatorType), copies);
    }
  }
}
