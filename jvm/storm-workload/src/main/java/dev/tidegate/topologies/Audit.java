package dev.tidegate.topologies;

import java.util.HashMap;
import java.util.Map;
import java.util.stream.LongStream;
import redis.clients.jedis.Jedis;

/** Ends a stateful word count, and compares what it counted with what its messages held. */
final class Audit {
  /** More than the spouts have pending, so that none has passed the end. */
  private static final long LAST_MESSAGES = 1000;
  /** A spout looks for the end four times a second. */
  private static final long SPOUTS_STOP_MILLIS = 1000;

  private Audit() {}

  static String of(Settings settings) throws InterruptedException {
    try (Jedis redis = settings.redis()) {
      redis.set(settings.key("end"), "0");
      Thread.sleep(SPOUTS_STOP_MILLIS);
      long end = positions(redis, settings).max().orElseThrow() + LAST_MESSAGES;
      redis.set(settings.key("end"), Long.toString(end));
      while (positions(redis, settings).min().orElseThrow() < end) {
        Thread.sleep(200);
      }
      Map<String, Long> expected = new HashMap<>();
      for (long number = 0; number < end; number++) {
        for (String word : Sentences.of(number, settings.messageBytes()).split(" ")) {
          expected.merge(word, 1L, Long::sum);
        }
      }
      Map<String, String> counts = redis.hgetAll(settings.key("counts"));
      long under = 0;
      long over = 0;
      for (Map.Entry<String, Long> it : expected.entrySet()) {
        long difference = Long.parseLong(counts.getOrDefault(it.getKey(), "0")) - it.getValue();
        under += Math.max(0, -difference);
        over += Math.max(0, difference);
      }
      long words = end * Sentences.WORDS;
      return "{\"words\":%d,\"unseen\":%d,\"undercounted\":%d,\"overcounted\":%d}"
          .formatted(words, words - redis.bitcount(settings.key("seen")), under, over);
    }
  }

  private static LongStream positions(Jedis redis, Settings settings) {
    return redis.hvals(settings.key("positions")).stream().mapToLong(Long::parseLong);
  }
}
