package dev.tidegate.dkg;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.tidegate.dkg.Fixtures.CountAndSum;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.LongStream;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A window function cannot tell whether its key was held in memory, stored, or some of each. */
@Timeout(180)
class EventTimeMergeTest {
  private static final Queue<String> PLAIN_CALLS = new ConcurrentLinkedQueue<>();
  private static final Queue<String> SPLIT_CALLS = new ConcurrentLinkedQueue<>();

  /** Notes each call with all that its context shows, and the key's window before this one. */
  private static final class Witness extends ProcessWindowFunction<String, String, String, TimeWindow> {
    private static final long serialVersionUID = 1L;
    private static final ValueStateDescriptor<String> FIRED = new ValueStateDescriptor<>("fired", Types.STRING);
    private static final ValueStateDescriptor<Long> BEFORE = new ValueStateDescriptor<>("before", Types.LONG);

    private final boolean split;

    Witness(boolean split) {
      this.split = split;
    }

    @Override
    public void process(String key, Context context, Iterable<String> sums, Collector<String> out)
        throws Exception {
      ValueState<Long> before = context.globalState().getState(BEFORE);
      TimeWindow window = context.window();
      boolean due = context.currentWatermark() >= window.maxTimestamp();
      note(key + " " + window + " " + sums.iterator().next() + ", due " + due + ", after " + before.value());
      before.update(window.getEnd());
      context.windowState().getState(FIRED).update(key + " " + window);
    }

    @Override
    public void clear(Context context) throws Exception {
      ValueState<String> fired = context.windowState().getState(FIRED);
      note("cleared " + fired.value());
      fired.clear();
    }

    private void note(String call) {
      (split ? SPLIT_CALLS : PLAIN_CALLS).add(call);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "0, 10000, execution.runtime-mode, STREAMING",
    "0, 2, execution.runtime-mode, STREAMING",
    "100, 2, execution.runtime-mode, STREAMING",
    "0, 10, execution.checkpointing.interval, 10ms",
    "100, 10, execution.checkpointing.interval, 10ms",
    "100, 10000, pipeline.operator-chaining.enabled, false",
    "0, 10, pipeline.object-reuse, true",
    "0, 10, metrics.latency.interval, 5ms",
    "0, 10, execution.runtime-mode, BATCH"
  })
  void itsCallsEqualThoseBehindKeyBy(int lateness, int mostPartials, String setting, String value)
      throws Exception {
    StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(3, Configuration.fromMap(Map.of(setting, value)));
    Random random = new Random(1);
    List<Tuple2<String, Long>> records =
        LongStream.range(0, 20_000).mapToObj(time -> Tuple2.of("k" + random.nextInt(150), time)).toList();
    DataStream<Tuple2<String, Long>> source =
        env.fromData(records).assignTimestampsAndWatermarks(Fixtures.watermarks()).setParallelism(1);
    SlidingEventTimeWindows windows = SlidingEventTimeWindows.of(Duration.ofMillis(300), Duration.ofMillis(100));
    source
        .keyBy(record -> record.f0)
        .window(windows)
        .allowedLateness(Duration.ofMillis(lateness))
        .aggregate(new CountAndSum(), new Witness(false));
    Fixtures.shuffled(source)
        .maxPartials(mostPartials)
        .window(windows)
        .allowedLateness(Duration.ofMillis(lateness))
        .aggregate(new CountAndSum(), new Witness(true));
    PLAIN_CALLS.clear();
    SPLIT_CALLS.clear();
    env.execute();

    assertFalse(PLAIN_CALLS.isEmpty());
    assertEquals(PLAIN_CALLS.stream().sorted().toList(), SPLIT_CALLS.stream().sorted().toList());
  }
}
