package dev.tidegate.workloads;

import java.time.Duration;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.util.Collector;

/** Event-time jobs that emit nothing while the log folder has the file {@code stall}. */
final class StalledWatermark {
  static final String MARKER = "stall";

  private StalledWatermark() {}

  /** Both sources keep emitting records. The watermark of the second, {@code payments}, stops. */
  static void ofOneInput(Parts parts) {
    RunLog log = parts.log();
    WatermarkStrategy<Long> stalling = WatermarkStrategy.forGenerator(context -> new Stalling(log));
    DataStream<Long> orders = parts.read("orders", parts.queue(), steady(parts));
    DataStream<Long> payments = parts.read("payments", parts.queue(), byArrival(stalling, parts));
    parts.workOn(
        orders
            .connect(payments)
            .keyBy(number -> number, number -> number, Types.LONG)
            .process(new EmitWhenDue())
            .name("match")
            .uid("match"));
  }

  /** One subtask of the only source gets no records, and is not marked idle. */
  static void ofOneSubtask(Parts parts) {
    parts.runAtLeastTwoWide();
    parts.workOn(
        parts
            .read("arrivals", new SilencedSource(parts.schedule(), parts.log()), steady(parts))
            .keyBy(number -> number, Types.LONG)
            .window(TumblingEventTimeWindows.of(Duration.ofSeconds(1)))
            .reduce((first, second) -> first)
            .name("window")
            .uid("window"));
  }

  private static WatermarkStrategy<Long> steady(Parts parts) {
    return byArrival(WatermarkStrategy.forMonotonousTimestamps(), parts);
  }

  private static WatermarkStrategy<Long> byArrival(WatermarkStrategy<Long> strategy, Parts parts) {
    Schedule schedule = parts.schedule();
    return strategy.withTimestampAssigner((number, previous) -> schedule.arrivalOf(number));
  }

  private static final class Stalling implements WatermarkGenerator<Long> {
    private final RunLog log;
    private long latest = Long.MIN_VALUE + 1;

    Stalling(RunLog log) {
      this.log = log;
    }

    @Override
    public void onEvent(Long number, long timestamp, WatermarkOutput output) {
      latest = Math.max(latest, timestamp);
    }

    @Override
    public void onPeriodicEmit(WatermarkOutput output) {
      if (!log.marked(MARKER)) {
        output.emitWatermark(new Watermark(latest - 1));
      }
    }
  }

  private static final class EmitWhenDue extends KeyedCoProcessFunction<Long, Long, Long, Long> {
    private static final long serialVersionUID = 1L;

    @Override
    public void processElement1(Long order, Context context, Collector<Long> out) {
      context.timerService().registerEventTimeTimer(context.timestamp());
    }

    @Override
    public void processElement2(Long payment, Context context, Collector<Long> out) {}

    @Override
    public void onTimer(long timestamp, OnTimerContext context, Collector<Long> out) {
      out.collect(context.getCurrentKey());
    }
  }
}
