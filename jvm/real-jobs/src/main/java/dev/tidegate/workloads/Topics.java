package dev.tidegate.workloads;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The real jobs' topics on one broker. */
record Topics(String kafka) {
  static final Duration POLL = Duration.ofMillis(200);

  /** The broker stamps each result as it is appended, which is the judge's clock. */
  void create(Pipeline pipeline) throws InterruptedException, ExecutionException {
    List<NewTopic> topics = new ArrayList<>();
    pipeline.inputs().forEach(name -> topics.add(new NewTopic(name, Pipeline.PARTITIONS, (short) 1)));
    topics.add(new NewTopic(pipeline.results(), 1, (short) 1).configs(Map.of("message.timestamp.type", "LogAppendTime")));
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", kafka))) {
      admin.createTopics(topics).all().get();
    }
  }

  /** It sends when it is flushed, or when a batch is full. */
  Producer<String, String> producer() {
    // A new partition refuses its first batch until it has a leader, and must not take the second meanwhile.
    Map<String, Object> settings =
        Map.of("bootstrap.servers", kafka, "linger.ms", 1_000, "max.in.flight.requests.per.connection", 1);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  Consumer<byte[], byte[]> consumer(String isolation) {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", kafka, "isolation.level", isolation, "auto.offset.reset", "earliest");
    return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  /** How many records an input topic has. */
  long size(String topic) {
    try (Consumer<byte[], byte[]> consumer = consumer("read_uncommitted")) {
      return consumer.endOffsets(partitions(topic)).values().stream().mapToLong(Long::longValue).sum();
    }
  }

  /** The timestamp of each record of an input topic, by its number. */
  long[] arrivals(String topic) {
    long[] arrivals = new long[Math.toIntExact(size(topic))];
    try (Consumer<byte[], byte[]> consumer = consumer("read_uncommitted")) {
      consumer.assign(partitions(topic));
      for (int read = 0; read < arrivals.length; ) {
        for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL)) {
          long number = record.offset() * Pipeline.PARTITIONS + record.partition();
          if (number >= arrivals.length) {
            throw new IllegalStateException(topic + " is still being fed, or its feed was cut short");
          }
          arrivals[(int) number] = record.timestamp();
          read++;
        }
      }
    }
    return arrivals;
  }

  private static List<TopicPartition> partitions(String topic) {
    return IntStream.range(0, Pipeline.PARTITIONS).mapToObj(number -> new TopicPartition(topic, number)).toList();
  }
}
