package dev.tidegate.workloads;

import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.kafka.common.serialization.LongDeserializer;

/** {@link LinearJob}, reading from the broker at {@code --kafka} what {@link KafkaFeed} writes. */
public final class KafkaJob {
  private KafkaJob() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    // The job and its feed are given the same options.
    boolean plain = options.text("feed", "plain").equals("plain");
    KafkaSource<Long> source =
        builder(options.text("kafka"), KafkaFeed.TOPIC)
            .setProperty("isolation.level", plain ? "read_uncommitted" : "read_committed")
            .build();
    LinearJob.run(options, (env, run) -> LinearJob.from(env, run, source), false);
  }

  static KafkaSource<Long> source(String brokers, String topic) {
    return builder(brokers, topic).build();
  }

  private static KafkaSourceBuilder<Long> builder(String brokers, String topic) {
    return KafkaSource.<Long>builder()
        .setBootstrapServers(brokers)
        .setTopics(topic)
        .setGroupId(topic)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setDeserializer(KafkaRecordDeserializationSchema.valueOnly(LongDeserializer.class));
  }
}
