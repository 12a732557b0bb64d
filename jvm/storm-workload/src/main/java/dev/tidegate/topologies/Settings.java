package dev.tidegate.topologies;

import java.io.Serializable;
import java.util.Map;
import redis.clients.jedis.Jedis;

/**
 * What a topology's spout, bolts and audit must agree on.
 *
 * @param start when messages begin to arrive, in milliseconds since 1970
 * @param rate messages a second in all; 0 sends as fast as they are acknowledged
 * @param serviceMicros the parked time of a {@link Bolts.Step}, for each tuple
 */
record Settings(
    String name,
    String redisHost,
    int redisPort,
    long start,
    double rate,
    long serviceMicros,
    int messageBytes)
    implements Serializable {
  static Settings of(Map<String, String> options) {
    String[] redis = options.get("redis").split(":");
    return new Settings(
        options.get("name"),
        redis[0],
        Integer.parseInt(redis[1]),
        System.currentTimeMillis(),
        Double.parseDouble(options.getOrDefault("rate", "0")),
        Long.parseLong(options.getOrDefault("service-micros", "0")),
        Integer.parseInt(options.getOrDefault("message-bytes", "1000")));
  }

  Jedis redis() {
    return new Jedis(redisHost, redisPort, 30_000);
  }

  String key(String what) {
    return name + ":" + what;
  }
}
