package dev.tidegate.workloads;

import dev.tidegate.dkg.Dkg;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** source → keyed aggregates → sink, by DKG, by keyBy or both. See docs/workloads.md. */
public final class SkewJob {
  private SkewJob() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    SkewPlan plan = SkewPlan.from(options);
    String name = options.text("name", "orders");
    int senders = (int) options.number("senders", 2);
    int parallelism = (int) options.number("parallelism", 4);
    Meter meter = new Meter(plan.log(), options.number("add-ms", 0));
    byte[] padding = new byte[(int) options.number("padding", 200)];
    long checkpointMillis = Math.round(1000 * options.number("checkpoint-seconds", 10));
    boolean revealsKeys = options.flag("reveal-keys");
    boolean discards = options.flag("discard");
    String dataDir = options.text("data-dir", "");
    options.refuseUnread();
    plan.log().begin(plan.schedule().startMillis());

    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment();
    env.enableCheckpointing(checkpointMillis);
    if (!dataDir.isEmpty()) {
      env.configure(Configuration.fromMap(Map.of("tidegate.data-dir", dataDir)));
    }
    Keys keys = plan.keys();
    DataStream<Tuple3<Long, String, byte[]>> records =
        env.fromSource(
                new ScheduledSource(plan.schedule(), plan.log(), true),
                WatermarkStrategy.<Long>forMonotonousTimestamps()
                    .withTimestampAssigner((number, none) -> number),
                "arrivals")
            .setParallelism(senders)
            .map(number -> Tuple3.of(number, keys.keyOf(number), padding))
            .returns(Types.TUPLE(Types.LONG, Types.STRING, Types.PRIMITIVE_ARRAY(Types.BYTE)))
            .name("key")
            .setParallelism(senders);
    for (Aggregation aggregation : plan.aggregations()) {
      for (String grouping : plan.groupings()) {
        Tally tally = new Tally(grouping.equals(plan.groupings().get(0)) ? meter : null);
        DataStream<Tuple5<Long, Long, Long, Long, String>> results;
        if (grouping.equals("dkg")) {
          Dkg<Tuple3<Long, String, byte[]>, String> dkg = aggregation.dkg(records);
          results =
              aggregation.byDkg(
                  revealsKeys ? dkg.revealKeys() : dkg, tally, plan, parallelism);
        } else {
          results =
              aggregation.byKeyBy(records, tally, plan, parallelism).name(aggregation.label());
        }
        results
            .sinkTo(
                discards
                    ? new DiscardingSink<>()
                    : new LogSink<>(plan.log(), aggregation.results(grouping)))
            .name("results")
            .setParallelism(parallelism);
      }
    }
    env.executeAsync(name);
  }
}
