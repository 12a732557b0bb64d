package dev.tidegate.workloads;

import java.util.List;
import org.apache.kafka.clients.producer.Producer;

/** Creates the topics of the {@code --jobs}, each with its {@code --records} spread over the last {@code --seconds}. */
public final class Backfill {
  private Backfill() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    Topics topics = new Topics(options.text("kafka"));
    List<Pipeline> pipelines = Pipeline.parseAll(options.text("jobs"));
    String[] sizes = options.text("records").split(",");
    long span = Math.round(1000 * options.number("seconds", 0));
    options.refuseUnread();
    try (Producer<String, String> producer = topics.producer()) {
      for (int job = 0; job < pipelines.size(); job++) {
        topics.create(pipelines.get(job));
        Shop shop = new Shop(pipelines.get(job), topics, producer);
        long records = Long.parseLong(sizes[job]);
        long first = System.currentTimeMillis() - span;
        for (long record = 0; record < records; record++) {
          shop.write(first + span * record / records);
        }
        shop.flush();
      }
    }
  }
}
