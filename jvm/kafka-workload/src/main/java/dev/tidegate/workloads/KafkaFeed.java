package dev.tidegate.workloads;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.LongSerializer;

/**
 * With a {@code --schedule}, writes each record's number as it arrives. Without one, creates the
 * topic. Its last partition has only data that has expired, and never gets more.
 */
public final class KafkaFeed {
  static final String TOPIC = "orders";
  static final int LIVE_PARTITIONS = 7;
  private static final int EXPIRED_RECORDS = 50_000;

  private KafkaFeed() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    String kafka = options.text("kafka");
    Map<String, Object> settings = Map.of("bootstrap.servers", kafka);
    String phases = options.text("schedule", "");
    try (Producer<Long, Long> producer =
        new KafkaProducer<>(settings, new LongSerializer(), new LongSerializer())) {
      if (phases.isEmpty()) {
        create(settings, producer);
      } else {
        Schedule schedule = new Schedule(Long.parseLong(options.text("start")), phases, 1);
        RunLog log = new RunLog(options.text("log"));
        AwkwardFeed awkward = new AwkwardFeed(kafka, schedule, log);
        String mode = options.text("feed", "plain");
        switch (mode) {
          case "plain" -> write(schedule, log, producer);
          case "stuck" -> awkward.stuck(producer);
          case "transactional" -> awkward.transactional(false);
          case "gappy" -> awkward.transactional(true);
          case "compacted" -> awkward.compacted(producer);
          default -> throw new IllegalArgumentException("there is no feed " + mode);
        }
      }
    }
  }

  /** A record for the partition that {@code number} belongs to. */
  static ProducerRecord<Long, Long> record(long number, Long key, long value) {
    return new ProducerRecord<>(TOPIC, (int) (number % LIVE_PARTITIONS), key, value);
  }

  private static void create(Map<String, Object> settings, Producer<Long, Long> producer)
      throws Exception {
    try (Admin admin = Admin.create(settings)) {
      admin.createTopics(List.of(new NewTopic(TOPIC, LIVE_PARTITIONS + 1, (short) 1))).all().get();
      producer.send(new ProducerRecord<>(TOPIC, LIVE_PARTITIONS, null, -1L)).get();
      for (int record = 1; record < EXPIRED_RECORDS; record++) {
        producer.send(new ProducerRecord<>(TOPIC, LIVE_PARTITIONS, null, -1L));
      }
      producer.flush();
      TopicPartition last = new TopicPartition(TOPIC, LIVE_PARTITIONS);
      admin.deleteRecords(Map.of(last, RecordsToDelete.beforeOffset(EXPIRED_RECORDS))).all().get();
    }
  }

  private static void write(Schedule schedule, RunLog log, Producer<Long, Long> producer)
      throws InterruptedException, IOException {
    for (long number = 0; number < schedule.total(); number++) {
      schedule.await(number);
      producer.send(record(number, null, number));
      log.moment("end").ifPresent(schedule::cutOffAt);
    }
  }
}
