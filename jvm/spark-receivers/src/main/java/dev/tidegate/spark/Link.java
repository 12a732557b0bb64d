package dev.tidegate.spark;

import dev.tidegate.bus.BusSettings;
import dev.tidegate.bus.Envelope;
import dev.tidegate.bus.Msgpack;
import dev.tidegate.bus.Subscriber;
import io.nats.client.Connection;
import io.nats.client.Message;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.msgpack.value.Value;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.Tuple2;

/** Answers Tidegate's surveys, reads and resizes. */
final class Link {
  private static final Logger LOG = LoggerFactory.getLogger(Link.class);
  private static final String PREFIX = "spark.";
  private static final String RESIZE = "tidegate.app.resize.";

  private final BusSettings settings;
  private final Roster roster;
  private final Supplier<AppReport> report;
  private final Subscriber subscriber;

  Link(SparkConf conf, String id, Roster roster, Supplier<AppReport> report) {
    Map<String, String> configuration = new HashMap<>();
    for (Tuple2<String, String> setting : conf.getAllWithPrefix(PREFIX)) {
      configuration.put(setting._1(), setting._2());
    }
    this.settings = new BusSettings(configuration);
    this.roster = roster;
    this.report = report;
    this.subscriber =
        new Subscriber(
            settings,
            "spark-receivers",
            "the receivers stay as they are",
            List.of("tidegate.app.survey", "tidegate.app.read." + id, RESIZE + id),
            this::answer);
  }

  void start() {
    if (settings.isSet()) {
      subscriber.start();
    } else {
      LOG.warn("{} is not set, so Tidegate cannot size the receivers.", PREFIX + BusSettings.URL);
    }
  }

  void stop() throws InterruptedException {
    subscriber.stop();
  }

  private void answer(Connection connection, Message message) throws IOException {
    if (message.getSubject().startsWith(RESIZE)) {
      Value body = Envelope.open(message.getData());
      roster.want(Msgpack.field(body, "receivers").asIntegerValue().asLong());
    }
    if (message.getReplyTo() != null) {
      connection.publish(message.getReplyTo(), report.get().encode());
    }
  }
}
