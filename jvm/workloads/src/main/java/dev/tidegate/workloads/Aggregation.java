package dev.tidegate.workloads;

import dev.tidegate.dkg.Dkg;
import java.time.Duration;
import java.util.Locale;
import java.util.stream.LongStream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/**
 * What {@link SkewJob} can compute. A record's event time is its number, so a window is a range of
 * records. A result is the window's end, the three figures of a {@link Tally}, and the key.
 */
enum Aggregation {
  TUMBLING(1),
  SLIDING(3),
  /** Its results have the window 0. */
  RUNNING(0);

  private static final KeySelector<Tuple3<Long, String, byte[]>, String> KEY = record -> record.f1;
  private static final TypeInformation<Tuple5<Long, Long, Long, Long, String>> RESULT =
      Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG, Types.STRING);

  private final int windowsPerRecord;

  Aggregation(int windowsPerRecord) {
    this.windowsPerRecord = windowsPerRecord;
  }

  static Aggregation named(String name) {
    return valueOf(name.toUpperCase(Locale.ROOT));
  }

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** The kind of file in the run's log that has the results of {@code grouping}. */
  String results(String grouping) {
    return label() + "." + grouping + ".results";
  }

  LongStream windowsOf(long number, long slide) {
    return this == RUNNING
        ? LongStream.of(0)
        : LongStream.rangeClosed(1, windowsPerRecord).map(nth -> (number / slide + nth) * slide);
  }

  SingleOutputStreamOperator<Tuple5<Long, Long, Long, Long, String>> byKeyBy(
      DataStream<Tuple3<Long, String, byte[]>> records, Tally tally, SkewPlan plan, int parallelism) {
    if (this != RUNNING) {
      return records
          .keyBy(KEY, Types.STRING)
          .window(windows(plan.slide()))
          .allowedLateness(plan.lateness())
          .aggregate(tally, new Finish())
          .setParallelism(parallelism);
    }
    return records
        .map(it -> Tuple5.of(0L, 1L, Traffic.fingerprint(it.f0), 1L, it.f1), RESULT)
        .setParallelism(records.getParallelism())
        .keyBy(result -> result.f4, Types.STRING)
        .reduce((a, b) -> Tuple5.of(0L, a.f1 + b.f1, a.f2 + b.f2, 1L, a.f4))
        .setParallelism(parallelism);
  }

  SingleOutputStreamOperator<Tuple5<Long, Long, Long, Long, String>> byDkg(
      Dkg<Tuple3<Long, String, byte[]>, String> dkg, Tally tally, SkewPlan plan, int parallelism) {
    if (this != RUNNING) {
      return dkg.window(windows(plan.slide()))
          .allowedLateness(plan.lateness())
          .aggregate(tally, new Finish())
          .setParallelism(parallelism);
    }
    return dkg.aggregate(tally)
        .setParallelism(parallelism)
        .map(it -> Tuple5.of(0L, it.f1.f0, it.f1.f1, it.f1.f2, it.f0), RESULT)
        .setParallelism(parallelism);
  }

  Dkg<Tuple3<Long, String, byte[]>, String> dkg(DataStream<Tuple3<Long, String, byte[]>> records) {
    return Dkg.keyBy(label(), records, KEY, Types.STRING);
  }

  private WindowAssigner<Object, TimeWindow> windows(long slide) {
    Duration step = Duration.ofMillis(slide);
    return this == TUMBLING
        ? TumblingEventTimeWindows.of(step)
        : SlidingEventTimeWindows.of(step.multipliedBy(windowsPerRecord), step);
  }

  private static final class Finish
      extends ProcessWindowFunction<
          Tuple3<Long, Long, Long>, Tuple5<Long, Long, Long, Long, String>, String, TimeWindow> {
    private static final long serialVersionUID = 1L;

    @Override
    public void process(
        String key,
        Context context,
        Iterable<Tuple3<Long, Long, Long>> tallies,
        Collector<Tuple5<Long, Long, Long, Long, String>> out) {
      Tuple3<Long, Long, Long> tally = tallies.iterator().next();
      out.collect(Tuple5.of(context.window().getEnd(), tally.f0, tally.f1, tally.f2, key));
    }
  }
}
