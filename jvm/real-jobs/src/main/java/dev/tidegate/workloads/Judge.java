package dev.tidegate.workloads;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.util.List;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * After the feed has ended, waits for a {@code --job} to commit its results, and prints as JSON
 * whether they are right and how far behind it was {@code --from} a moment on. It asks only the
 * broker. It gives up on results once none has come for {@code --patience} seconds.
 */
public final class Judge {
  private static final ObjectMapper JSON = new ObjectMapper();

  record Truth(long records, long results, long lost, long doubled, long wrong, Timeline timeline) {}

  private Judge() {}

  public static void main(String[] args) throws IOException {
    Options options = new Options(args);
    Topics topics = new Topics(options.text("kafka"));
    Pipeline pipeline = Pipeline.parse(options.text("job"));
    long from = Long.parseLong(options.text("from"));
    long patience = Math.round(1000 * options.number("patience", 90));
    options.refuseUnread();

    List<long[]> arrivals = pipeline.inputs().stream().map(topics::arrivals).toList();
    Expected expected = new Expected(pipeline.kind(), arrivals);
    Progress progress = new Progress(pipeline.kind(), arrivals);
    TopicPartition results = new TopicPartition(pipeline.results(), 0);
    try (Consumer<byte[], byte[]> committed = topics.consumer("read_committed");
        Consumer<byte[], byte[]> uncommitted = topics.consumer("read_uncommitted")) {
      committed.assign(List.of(results));
      long lastNews = System.currentTimeMillis();
      // A transaction that is still open may hold a second copy.
      while (System.currentTimeMillis() - lastNews < patience
          && (expected.lost() > 0 || committed.position(results) < uncommitted.endOffsets(List.of(results)).get(results))) {
        for (ConsumerRecord<byte[], byte[]> record : committed.poll(Topics.POLL)) {
          JsonNode result = JSON.readTree(record.value());
          expected.check(result);
          progress.add(result, record.timestamp());
          lastNews = System.currentTimeMillis();
        }
      }
    }
    Timeline timeline = Timeline.of(arrivals, progress.finished(expected.lost() == 0), from, System.currentTimeMillis());
    long records = arrivals.stream().mapToLong(topic -> topic.length).sum();
    JSON.writeValue(
        System.out,
        new Truth(records, expected.results(), expected.lost(), expected.doubled(), expected.wrong(), timeline));
  }
}
