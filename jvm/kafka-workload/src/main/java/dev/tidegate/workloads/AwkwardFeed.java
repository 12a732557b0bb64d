package dev.tidegate.workloads;

import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.LongSerializer;

/** The modes of {@link KafkaFeed} in which not every offset is a record that can be read. */
record AwkwardFeed(String kafka, Schedule schedule, RunLog log) {
  private static final int STUCK_PARTITION = 0;
  private static final long NEVER_COMMITTED = -1;
  private static final long TRANSACTION_MILLIS = 500;
  // The longest that a broker allows by default.
  private static final int TRANSACTION_TIMEOUT_MILLIS = 900_000;
  private static final long COMPACTED_KEYS = 100 * KafkaFeed.LIVE_PARTITIONS;

  /** While the log folder has the file {@code stuck}, an open transaction blocks one partition. */
  void stuck(Producer<Long, Long> producer) throws Exception {
    try (Producer<Long, Long> blocker = transactionalProducer()) {
      boolean open = false;
      for (long number = 0; arrives(number); number++) {
        if (open != log.marked("stuck")) {
          open = !open;
          if (open) {
            blocker.beginTransaction();
            blocker.send(
                new ProducerRecord<>(KafkaFeed.TOPIC, STUCK_PARTITION, null, NEVER_COMMITTED));
            blocker.flush();
          } else {
            blocker.abortTransaction();
          }
        }
        producer.send(KafkaFeed.record(number, null, number));
      }
    }
  }

  /**
   * Every partition ends with a marker. With {@code gaps}, each transaction is followed by an
   * aborted one of the same size, so under half of the offsets are records.
   */
  void transactional(boolean gaps) throws Exception {
    try (Producer<Long, Long> producer = transactionalProducer()) {
      for (long first = 0; arrives(first); ) {
        Thread.sleep(TRANSACTION_MILLIS);
        long end = schedule.arrivedBy(System.currentTimeMillis());
        producer.beginTransaction();
        for (long number = first; number < end; number++) {
          producer.send(KafkaFeed.record(number, null, number));
        }
        producer.commitTransaction();
        if (gaps) {
          producer.beginTransaction();
          for (long number = first; number < end; number++) {
            producer.send(KafkaFeed.record(number, null, NEVER_COMMITTED));
          }
          // An abort drops what has not been sent, which would leave no gap.
          producer.flush();
          producer.abortTransaction();
        }
        first = end;
      }
    }
  }

  /** Repeats a few keys, in segments that the broker may compact after a second. */
  void compacted(Producer<Long, Long> producer) throws Exception {
    List<AlterConfigOp> changes =
        List.of(
            set("cleanup.policy", "compact"),
            set("segment.ms", "1000"),
            set("min.cleanable.dirty.ratio", "0.01"));
    ConfigResource topic = new ConfigResource(ConfigResource.Type.TOPIC, KafkaFeed.TOPIC);
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", kafka))) {
      admin.incrementalAlterConfigs(Map.of(topic, changes)).all().get();
    }
    for (long number = 0; arrives(number); number++) {
      producer.send(KafkaFeed.record(number, number % COMPACTED_KEYS, number));
    }
  }

  /** Waits for the record, unless the schedule ends before it. */
  private boolean arrives(long number) throws Exception {
    log.moment("end").ifPresent(schedule::cutOffAt);
    if (number >= schedule.total()) {
      return false;
    }
    schedule.await(number);
    return true;
  }

  private Producer<Long, Long> transactionalProducer() {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", kafka,
            "transactional.id", "feed",
            "transaction.timeout.ms", TRANSACTION_TIMEOUT_MILLIS);
    Producer<Long, Long> producer =
        new KafkaProducer<>(settings, new LongSerializer(), new LongSerializer());
    producer.initTransactions();
    return producer;
  }

  private static AlterConfigOp set(String key, String value) {
    return new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET);
  }
}
