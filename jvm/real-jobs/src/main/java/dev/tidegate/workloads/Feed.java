package dev.tidegate.workloads;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.apache.kafka.clients.producer.Producer;

/**
 * Plays the {@code --schedules}, separated by semicolons, into the topics of the {@code --jobs}, in a
 * burst every {@code --tick-ms}. It ends early once the file {@code --until} exists.
 */
public final class Feed {
  private Feed() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    Topics topics = new Topics(options.text("kafka"));
    List<Pipeline> pipelines = Pipeline.parseAll(options.text("jobs"));
    String[] phases = options.text("schedules").split(";");
    Path until = Path.of(options.text("until"));
    long tickMillis = Long.parseLong(options.text("tick-ms"));
    options.refuseUnread();
    try (Producer<String, String> producer = topics.producer()) {
      List<Shop> shops = pipelines.stream().map(it -> new Shop(it, topics, producer)).toList();
      long start = System.currentTimeMillis();
      List<Schedule> schedules = Arrays.stream(phases).map(it -> new Schedule(start, it, 1)).toList();
      // Whoever started the feed waits for this line.
      System.out.println(start);
      play(shops, schedules, tickMillis, until);
      shops.forEach(shop -> shop.close(System.currentTimeMillis()));
      shops.forEach(Shop::flush);
    }
  }

  private static void play(List<Shop> shops, List<Schedule> schedules, long tickMillis, Path until)
      throws InterruptedException {
    long end = schedules.stream().mapToLong(Schedule::endMillis).max().orElseThrow();
    long[] written = new long[shops.size()];
    for (long now = 0; now < end && !Files.exists(until); ) {
      Thread.sleep(tickMillis - System.currentTimeMillis() % tickMillis);
      // The judge counts on timestamps that never go back, and a clock can.
      now = Math.max(now, System.currentTimeMillis());
      for (int job = 0; job < shops.size(); job++) {
        for (long due = schedules.get(job).arrivedBy(now); written[job] < due; written[job]++) {
          shops.get(job).write(now);
        }
      }
      shops.forEach(Shop::flush);
    }
  }
}
