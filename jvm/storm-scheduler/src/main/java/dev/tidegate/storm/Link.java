package dev.tidegate.storm;

import dev.tidegate.bus.BusSettings;
import dev.tidegate.bus.Envelope;
import dev.tidegate.bus.Subscriber;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.msgpack.value.Value;
import org.slf4j.LoggerFactory;

/** The connection to Tidegate of Nimbus, or of one worker. */
final class Link {
  private static final String CLUSTER = "tidegate.cluster";

  private Link() {}

  /**
   * Answers each kind of request with its function, and not at all where that returns nil. It is
   * empty unless Storm's settings name a bus and a cluster.
   */
  static Optional<Subscriber> serve(
      Map<String, Object> conf, String meanwhile, Map<String, Function<Value, Value>> handlers) {
    Map<String, String> own = new HashMap<>();
    conf.forEach((key, value) -> own.put(key, String.valueOf(value)));
    own.keySet().removeIf(key -> !key.startsWith("tidegate."));
    BusSettings settings = new BusSettings(own);
    String cluster = own.getOrDefault(CLUSTER, "");
    if (!settings.isSet() || !cluster.matches("[A-Za-z0-9_-]+")) {
      LoggerFactory.getLogger(Link.class)
          .warn("Tidegate needs {}, and a {} of letters and digits", BusSettings.URL, CLUSTER);
      return Optional.empty();
    }
    List<String> subjects =
        handlers.keySet().stream().map(kind -> "tidegate.storm." + kind + "." + cluster).toList();
    Subscriber subscriber =
        new Subscriber(
            settings,
            "storm " + cluster,
            meanwhile,
            subjects,
            (connection, message) -> {
              String kind = message.getSubject().split("\\.")[2];
              Value answer = handlers.get(kind).apply(Envelope.open(message.getData()));
              if (!answer.isNilValue()) {
                connection.publish(message.getReplyTo(), Envelope.wrap(answer));
              }
            });
    subscriber.start();
    return Optional.of(subscriber);
  }
}
