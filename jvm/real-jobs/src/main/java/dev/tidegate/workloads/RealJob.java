package dev.tidegate.workloads;

import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Submits one of the six real jobs. What is not set here or in its query is at Flink's default. */
public final class RealJob {
  /** The sink's default of an hour is more than a stock broker allows. */
  static final String TRANSACTION_TIMEOUT_MILLIS = "900000";

  private RealJob() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    Pipeline pipeline = Pipeline.parse(options.text("job"));
    String kafka = options.text("kafka");
    double lookupMillis = options.number("lookup-ms", 0);
    Configuration settings = new Configuration();
    settings.setString("pipeline.name", pipeline.name());
    settings.setString("parallelism.default", options.text("parallelism"));
    settings.setString("execution.checkpointing.interval", options.text("checkpoint-seconds", "10") + "s");
    options.refuseUnread();
    if (pipeline.kind() == Pipeline.Kind.JOIN) {
      settings.setString("state.backend.type", "rocksdb");
    }
    StreamExecutionEnvironment env = StreamExecutionEnvironment.getExecutionEnvironment(settings);
    if (pipeline.kind() == Pipeline.Kind.TRANSACTIONAL) {
      RunningTotals.submit(env, pipeline, kafka);
    } else {
      Queries.submit(env, pipeline, kafka, lookupMillis);
    }
  }
}
