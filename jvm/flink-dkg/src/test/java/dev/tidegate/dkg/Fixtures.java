package dev.tidegate.dkg;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** Records are a key and a timestamp, which is also the value. */
final class Fixtures {
  /** No routing splits keys more. */
  static final Routing SHUFFLE = new Routing(1, Routing.Method.SHUFFLE, 0, Map.of());

  static final OutputTag<Tuple2<String, Long>> LATE =
      new OutputTag<>("late", Types.TUPLE(Types.STRING, Types.LONG));

  private Fixtures() {}

  static Dkg<Tuple2<String, Long>, String> shuffled(DataStream<Tuple2<String, Long>> input) {
    return shuffled("sums", input);
  }

  static Dkg<Tuple2<String, Long>, String> shuffled(String name, DataStream<Tuple2<String, Long>> input) {
    return Dkg.keyBy(name, input, record -> record.f0).startingWith(SHUFFLE);
  }

  static SingleOutputStreamOperator<String> byKeyBy(
      DataStream<Tuple2<String, Long>> input, WindowAssigner<Object, TimeWindow> windows, int lateness) {
    return input
        .keyBy(record -> record.f0)
        .window(windows)
        .allowedLateness(Duration.ofMillis(lateness))
        .sideOutputLateData(LATE)
        .aggregate(new CountAndSum(), new Label());
  }

  /** Each key and window's firings, by their counts, and the result of the last. */
  static Map<String, String> firings(List<String> results) {
    Map<String, TreeMap<Long, String>> byWindow = new HashMap<>();
    for (String result : results) {
      String[] cells = result.split(" ");
      byWindow
          .computeIfAbsent(cells[0] + " " + cells[1], any -> new TreeMap<>())
          .merge(Long.parseLong(cells[2]), cells[3], String::concat);
    }
    Map<String, String> firings = new TreeMap<>();
    byWindow.forEach((window, all) -> firings.put(window, all.keySet() + all.lastEntry().getValue()));
    return firings;
  }

  /** A watermark follows each record, so what is late does not depend on timing. */
  static WatermarkStrategy<Tuple2<String, Long>> watermarks() {
    return WatermarkStrategy.<Tuple2<String, Long>>forGenerator(
            context ->
                new WatermarkGenerator<>() {
                  @Override
                  public void onEvent(Tuple2<String, Long> it, long time, WatermarkOutput output) {
                    output.emitWatermark(new Watermark(time - 20));
                  }

                  @Override
                  public void onPeriodicEmit(WatermarkOutput output) {}
                })
        .withTimestampAssigner((record, none) -> record.f1);
  }

  /** A count and a sum. Its merge uses up both accumulators, as Flink allows. */
  public static class CountAndSum
      implements AggregateFunction<Tuple2<String, Long>, long[], String> {
    private static final long serialVersionUID = 1L;

    @Override
    public long[] createAccumulator() {
      return new long[2];
    }

    @Override
    public long[] add(Tuple2<String, Long> record, long[] sums) {
      sums[0]++;
      sums[1] += record.f1;
      return sums;
    }

    @Override
    public String getResult(long[] sums) {
      return sums[0] + " " + sums[1];
    }

    @Override
    public long[] merge(long[] one, long[] other) {
      other[0] += one[0];
      other[1] += one[1];
      one[0] = -1;
      return other;
    }
  }

  public static final class Label extends ProcessWindowFunction<String, String, String, TimeWindow> {
    private static final long serialVersionUID = 1L;

    @Override
    public void process(String key, Context context, Iterable<String> sums, Collector<String> out) {
      out.collect(key + " " + context.window().getEnd() + " " + sums.iterator().next());
    }
  }

  static <T> List<T> drained(Iterator<T> results) {
    List<T> all = new ArrayList<>();
    results.forEachRemaining(all::add);
    return all;
  }
}
