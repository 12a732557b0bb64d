package dev.tidegate.workloads;

import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Writes a job's events, going on from those that its topics have. Two topics take turns. */
final class Shop {
  private static final long CLOSING_AHEAD_MILLIS = 2_000L * Queries.WINDOW_SECONDS;

  private final Pipeline pipeline;
  private final Producer<String, String> producer;
  private final AtomicReference<Exception> failure = new AtomicReference<>();
  private long written;

  Shop(Pipeline pipeline, Topics topics, Producer<String, String> producer) {
    this.pipeline = pipeline;
    this.producer = producer;
    written = pipeline.inputs().stream().mapToLong(topics::size).sum();
  }

  void write(long millis) {
    write(millis, millis);
  }

  /**
   * Ends a top-N's input with one order in each partition whose event time is past every window of
   * the others, so that those windows fire. Nothing may be written after it.
   */
  void close(long millis) {
    if (pipeline.kind() == Pipeline.Kind.TOP_N) {
      for (int partition = 0; partition < Pipeline.PARTITIONS; partition++) {
        write(millis, millis + CLOSING_AHEAD_MILLIS);
      }
    }
  }

  void flush() {
    producer.flush();
    if (failure.get() != null) {
      throw new IllegalStateException("a record of " + pipeline.name() + " was not written", failure.get());
    }
  }

  private void write(long timestamp, long eventTime) {
    List<String> inputs = pipeline.inputs();
    String topic = inputs.get((int) (written % inputs.size()));
    long number = written++ / inputs.size();
    String json;
    if (topic.equals(pipeline.payments())) {
      json = Payment.numbered(number).json(eventTime);
    } else {
      json = (pipeline.kind() == Pipeline.Kind.DEDUP ? Order.withRepeats(number) : Order.numbered(number)).json(eventTime);
    }
    producer.send(
        new ProducerRecord<>(topic, Order.regionOf(number), timestamp, null, json),
        (sent, error) -> failure.compareAndSet(null, error));
  }
}
