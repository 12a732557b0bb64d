package dev.tidegate.dkg;

import static dev.tidegate.dkg.Fixtures.LATE;
import static dev.tidegate.dkg.Fixtures.drained;
import static dev.tidegate.dkg.Fixtures.firings;
import static dev.tidegate.dkg.Fixtures.shuffled;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tidegate.dkg.Fixtures.CountAndSum;
import dev.tidegate.dkg.Fixtures.Label;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.assigners.WindowStagger;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.CloseableIterator;
import org.apache.flink.util.ExceptionUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** DKG beside keyBy, on an embedded Flink. */
@Timeout(180)
class LikeKeyByTest {
  private final StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(4);
  private final List<Tuple2<String, Long>> records = disorderly();

  /** Half have one key, and one in ten is up to 400 ms behind. */
  private static List<Tuple2<String, Long>> disorderly() {
    Random random = new Random(1);
    List<String> keys = List.of("hot", "hot", "hot", "", "\u0000\u00ff", "cold");
    return LongStream.range(0, 3000)
        .map(time -> random.nextInt(10) == 0 ? time - random.nextInt(400) : time)
        .mapToObj(time -> Tuple2.of(keys.get(random.nextInt(keys.size())), time))
        .toList();
  }

  private DataStream<Tuple2<String, Long>> source() {
    return env.fromData(records).assignTimestampsAndWatermarks(Fixtures.watermarks()).setParallelism(1);
  }

  @ParameterizedTest
  @CsvSource({"100, 0, 10000", "100, 150, 10000", "25, 0, 3", "25, 150, 10000"})
  void windowsInEventTimeFireAndDropLateRecordsAlike(int slide, int lateness, int mostPartials)
      throws Exception {
    Duration size = Duration.ofMillis(100);
    WindowAssigner<Object, TimeWindow> windows =
        slide == 100
            ? TumblingEventTimeWindows.of(size, Duration.ofMillis(7))
            : SlidingEventTimeWindows.of(size, Duration.ofMillis(slide));
    DataStream<Tuple2<String, Long>> source = source();
    SingleOutputStreamOperator<String> plain = Fixtures.byKeyBy(source, windows, lateness);
    SingleOutputStreamOperator<String> split =
        shuffled(source)
            .maxPartials(mostPartials)
            .window(windows)
            .allowedLateness(Duration.ofMillis(lateness))
            .sideOutputLateData(LATE)
            .aggregate(new CountAndSum(), new Label())
            .setParallelism(3);
    List<String> all =
        drained(
            tagged("P", plain)
                .union(tagged("S", split))
                .union(tagged("p", plain.getSideOutput(LATE)), tagged("s", split.getSideOutput(LATE)))
                .executeAndCollect());

    assertEquals(firings(only("P", all)), firings(only("S", all)));
    assertEquals(only("p", all), only("s", all));
    assertFalse(only("P", all).isEmpty() || only("p", all).isEmpty());
  }

  private static DataStream<String> tagged(String tag, DataStream<?> stream) {
    return stream.map(value -> tag + value, Types.STRING);
  }

  private static List<String> only(String tag, List<String> all) {
    return all.stream().filter(it -> it.startsWith(tag)).map(it -> it.substring(1)).sorted().toList();
  }

  private Map<String, String> totals(int times) {
    return records.stream()
        .collect(
            Collectors.groupingBy(
                record -> record.f0,
                Collectors.collectingAndThen(
                    Collectors.summarizingLong(record -> record.f1),
                    sums -> times * sums.getCount() + " " + times * sums.getSum())));
  }

  @Test
  void aRunningAggregateEndsAtEachKeysTotal() throws Exception {
    Map<String, String> last = new HashMap<>();
    shuffled(source())
        .aggregate(new CountAndSum())
        .executeAndCollect()
        .forEachRemaining(result -> last.put(result.f0, result.f1));
    assertEquals(totals(1), last);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 3})
  void aRecordIsInEachOfItsWindowsInProcessingTimeOnce(int windowsPerRecord) throws Exception {
    Duration slide = Duration.ofMillis(200);
    // Windows in processing time do not fire at the end of the input, so this has no end.
    DataStream<Tuple2<String, Long>> endless =
        env.fromData(records).union(Silence.on(env)).map(record -> record).returns(LATE.getTypeInfo());
    DataStream<String> results =
        shuffled(endless)
            .window(
                windowsPerRecord == 1
                    ? TumblingProcessingTimeWindows.of(slide)
                    : SlidingProcessingTimeWindows.of(slide.multipliedBy(windowsPerRecord), slide))
            .aggregate(new CountAndSum(), new Label());
    Map<String, long[]> sums = new HashMap<>();
    CloseableIterator<String> fired = results.executeAndCollect();
    for (long left = (long) windowsPerRecord * records.size(); left > 0; ) {
      String[] cells = fired.next().split(" ");
      long[] sum = sums.computeIfAbsent(cells[0], any -> new long[2]);
      sum[0] += Long.parseLong(cells[2]);
      sum[1] += Long.parseLong(cells[3]);
      left -= Long.parseLong(cells[2]);
    }
    fired.close();
    Map<String, String> actual = new HashMap<>();
    sums.forEach((key, sum) -> actual.put(key, new CountAndSum().getResult(sum)));
    assertEquals(totals(windowsPerRecord), actual);
  }

  /** Gives the most records that were added to one accumulator, in place of the count. */
  public static final class LargestPartial extends CountAndSum {
    private static final long serialVersionUID = 1L;

    @Override
    public long[] merge(long[] one, long[] other) {
      return new long[] {Math.max(one[0], other[0]), 0};
    }
  }

  @ParameterizedTest
  @CsvSource({"1, 200 0", "2, 1 0"})
  void anInstanceHoldsNoMorePartialsAndRecordsThanItMay(int keys, String largest) throws Exception {
    env.setParallelism(1);
    DataStream<Tuple2<String, Long>> source =
        env.fromData(LongStream.range(0, 1000).mapToObj(it -> Tuple2.of("k" + it % keys, 0L)).toList())
            .assignTimestampsAndWatermarks(Fixtures.watermarks());
    DataStream<String> results =
        shuffled(source)
            .maxPartials(2)
            .window(TumblingEventTimeWindows.of(Duration.ofHours(1)))
            .aggregate(new LargestPartial());
    assertEquals(largest, drained(results.executeAndCollect()).get(0));
  }

  /** Plain Flink would never call it. */
  public static final class StubMerge extends CountAndSum {
    private static final long serialVersionUID = 1L;

    @Override
    public long[] merge(long[] one, long[] other) {
      return other;
    }
  }

  @Test
  void aMergeThatWouldLoseRecordsFailsTheJobEvenWhileNothingIsSpread() {
    DataStream<String> results =
        Dkg.keyBy("sums", source(), record -> record.f0)
            .window(TumblingEventTimeWindows.of(Duration.ofMillis(100)))
            .aggregate(new StubMerge());
    Exception error = assertThrows(Exception.class, () -> drained(results.executeAndCollect()));
    assertTrue(ExceptionUtils.stringifyException(error).contains("StubMerge.merge returns null or drops"));
  }

  @Test
  void windowsThatCannotBeSplitAreRefused() {
    Duration second = Duration.ofSeconds(1);
    Map<WindowAssigner<Object, TimeWindow>, String> refusals =
        Map.of(
            EventTimeSessionWindows.withGap(second), "tumbling and sliding",
            TumblingEventTimeWindows.of(second, Duration.ZERO, WindowStagger.NATURAL), "stagger");
    refusals.forEach(
        (windows, phrase) -> {
          Exception error =
              assertThrows(IllegalArgumentException.class, () -> shuffled(source()).window(windows));
          assertTrue(error.getMessage().contains(phrase), error.getMessage());
        });
  }
}
