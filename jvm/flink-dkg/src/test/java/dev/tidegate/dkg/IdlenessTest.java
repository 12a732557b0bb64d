package dev.tidegate.dkg;

import static dev.tidegate.dkg.Fixtures.LATE;
import static dev.tidegate.dkg.Fixtures.firings;
import static dev.tidegate.dkg.Fixtures.shuffled;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.tidegate.dkg.Fixtures.CountAndSum;
import dev.tidegate.dkg.Fixtures.Label;
import java.time.Duration;
import java.util.List;
import java.util.Random;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A source goes idle and returns, and one instance is slow to notice. */
@Timeout(180)
class IdlenessTest {
  private static final TumblingEventTimeWindows WINDOWS = TumblingEventTimeWindows.of(Duration.ofMillis(100));
  private static final long END = 10_000;

  private final StreamExecutionEnvironment env = StreamExecutionEnvironment.createLocalEnvironment(3);
  private final DataStream<Tuple2<String, Long>> source = Script.on(env);
  private JobClient job;

  /** Holds up the instance that gets the key "slow". */
  public static final class Stalling extends CountAndSum {
    private static final long serialVersionUID = 1L;

    @Override
    public long[] add(Tuple2<String, Long> record, long[] sums) {
      long until = System.nanoTime() + Duration.ofSeconds(record.f0.equals("slow") ? 3 : 0).toNanos();
      while (System.nanoTime() < until) {
        LockSupport.parkNanos(until - System.nanoTime());
      }
      return super.add(record, sums);
    }
  }

  @AfterEach
  void cancel() throws Exception {
    job.cancel().get();
  }

  /** With {@code withIdleness} too, the first record comes ahead of the news that the source is active. */
  private static void playIdlenessAndReturn() {
    Random random = new Random(1);
    for (long time = 0; time < 1500; time++) {
      if (time % 250 == 0) {
        Script.idle();
        Script.record(time == 500 ? "slow" : "quick", time);
        Script.active();
      }
      Script.record("k" + random.nextInt(4), random.nextInt(10) == 0 ? time - random.nextInt(400) : time);
      Script.watermark(time - 20);
    }
    Script.watermark(END);
  }

  private SingleOutputStreamOperator<String> splitWindows(int lateness) {
    return shuffled(source)
        .window(WINDOWS)
        .allowedLateness(Duration.ofMillis(lateness))
        .sideOutputLateData(LATE)
        .aggregate(new Stalling(), new Label());
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 150})
  void resultsAndLateOutputEqualThoseOfKeyBy(int lateness) throws Exception {
    SingleOutputStreamOperator<String> plain = Fixtures.byKeyBy(source, WINDOWS, lateness);
    SingleOutputStreamOperator<String> split = splitWindows(lateness);
    Probe plainResults = new Probe("plain", plain);
    Probe plainLate = new Probe("plain, late", plain.getSideOutput(LATE));
    Probe splitResults = new Probe("split", split);
    Probe splitLate = new Probe("split, late", split.getSideOutput(LATE));
    job = env.executeAsync();
    playIdlenessAndReturn();

    assertEquals(firings(plainResults.recordsAt(END)), firings(splitResults.recordsAt(END)));
    assertEquals(plainLate.recordsAt(END), splitLate.recordsAt(END));
    assertFalse(plainResults.recordsAt(END).isEmpty() || plainLate.recordsAt(END).isEmpty());
  }

  @Test
  void aRunningResultIsNotLateForWhatFollows() throws Exception {
    Probe results = new Probe("running", shuffled(source).aggregate(new Stalling()));
    job = env.executeAsync();
    Script.idle();
    Script.record("slow", 1);
    Script.active();
    Script.watermark(END);

    assertEquals(List.of("(slow,1 1)"), results.recordsAt(END));
    assertEquals(0, results.behindWatermark());
  }

  @Test
  void everyOutputGoesIdleAndReturnsWithTheSource() throws Exception {
    SingleOutputStreamOperator<String> windows = splitWindows(150);
    Dkg<Tuple2<String, Long>, String> timed = Dkg.keyBy("timed", source, record -> record.f0);
    List<Probe> probes =
        List.of(
            new Probe("windows", windows),
            new Probe("late", windows.getSideOutput(LATE)),
            new Probe("running", Dkg.keyBy("running", source, it -> it.f0).aggregate(new CountAndSum())),
            new Probe(
                "timed",
                timed.window(TumblingProcessingTimeWindows.of(Duration.ofHours(1))).aggregate(new CountAndSum())));
    job = env.executeAsync();
    for (long watermark : List.of(100L, 200L)) {
      Script.watermark(watermark);
      Script.idle();
      for (Probe probe : probes) {
        probe.recordsAt(watermark);
        Probe.until(probe::isIdle);
      }
      Script.active();
      Probe.until(() -> probes.stream().allMatch(Probe::isActive));
    }
  }
}
