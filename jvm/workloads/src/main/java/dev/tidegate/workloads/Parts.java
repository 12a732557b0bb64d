package dev.tidegate.workloads;

import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** What the cases of {@link AwkwardJob} are built from. */
record Parts(
    StreamExecutionEnvironment env,
    Options options,
    RunLog log,
    Traffic traffic,
    double workMillis) {
  static Parts begin(Options options) throws IOException {
    RunLog log = new RunLog(options.text("log"));
    long start = Long.parseLong(options.text("start", Long.toString(System.currentTimeMillis())));
    log.begin(start);
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    env.setParallelism((int) options.number("parallelism", env.getParallelism()));
    long checkpointMillis = Math.round(1000 * options.number("checkpoint-seconds", 10));
    if (checkpointMillis > 0) {
      env.enableCheckpointing(checkpointMillis);
    }
    if (!Boolean.parseBoolean(options.text("chain", "true"))) {
      env.disableOperatorChaining();
    }
    double workMillis = options.number("work-ms", 10);
    return new Parts(env, options, log, Traffic.from(options, start), workMillis);
  }

  /** Adds {@code key=value} to the job's own configuration. */
  void set(String setting) {
    String[] sides = setting.split("=", 2);
    if (sides.length != 2) {
      throw new IllegalArgumentException("expected key=value, found " + setting);
    }
    env.configure(Configuration.fromMap(Map.of(sides[0], sides[1])));
  }

  /** For a case that shows nothing at a parallelism of 1. */
  void runAtLeastTwoWide() {
    env.setParallelism(Math.max(2, env.getParallelism()));
  }

  Schedule schedule() {
    return traffic.schedule();
  }

  ScheduledSource queue() {
    return new ScheduledSource(schedule(), log, false);
  }

  DataStream<Long> arrivals() {
    return read("arrivals", queue(), WatermarkStrategy.noWatermarks());
  }

  DataStream<Long> read(String name, Source<Long, ?, ?> source, WatermarkStrategy<Long> time) {
    return env.fromSource(source, time, name, Types.LONG).uid(name);
  }

  /** Ends a stream with the step that takes {@code --work-ms}, and a log of its results. */
  void workOn(DataStream<Long> numbers) {
    Work work = new Work(new ServiceTime(workMillis), log);
    write(numbers.map(work).name("work").uid("work"), "results");
  }

  /** Ends a stream with a sink that takes no time, and writes files of this {@code kind}. */
  void write(DataStream<Long> numbers, String kind) {
    numbers.sinkTo(new NumberSink(log, kind, new ServiceTime(0))).name(kind).uid(kind);
  }
}
