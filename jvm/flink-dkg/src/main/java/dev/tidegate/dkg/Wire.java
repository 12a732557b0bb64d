package dev.tidegate.dkg;

import static dev.tidegate.bus.Msgpack.field;
import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.bus.Envelope;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.msgpack.value.Value;

/** The msgpack form of routings and reports. Their schemas are in {@code proto-schemas}. */
final class Wire {
  private Wire() {}

  static byte[] encode(Routing routing) throws IOException {
    return Envelope.wrap(valueOf(routing));
  }

  static byte[] encode(Report report) throws IOException {
    return Envelope.wrap(
        fields(
            "sender", report.sender(),
            "senders", report.senders(),
            "routing", valueOf(report.routing()),
            "stride", report.stride(),
            "loads", Arrays.stream(report.loads()).mapToObj(Math::round).toList(),
            "keys", report.keys().stream().map(Wire::valueOf).toList()));
  }

  static Routing decodeRouting(byte[] bytes) throws IOException {
    try {
      Value body = Envelope.open(bytes);
      Map<String, Integer> fanOuts = new LinkedHashMap<>();
      for (Value hot : field(body, "hot").asArrayValue()) {
        int instances = field(hot, "instances").asIntegerValue().asInt();
        fanOuts.put(field(hot, "id").asStringValue().asString(), Math.max(1, instances));
      }
      return new Routing(
          field(body, "version").asIntegerValue().asLong(),
          Routing.Method.named(field(body, "method").asStringValue().asString()),
          field(body, "parallelism").asIntegerValue().asInt(),
          fanOuts);
    } catch (RuntimeException e) {
      throw new IOException("not a routing that this version of flink-dkg knows: " + e, e);
    }
  }

  private static Value valueOf(Routing routing) {
    return fields(
        "version", routing.version(),
        "method", routing.method().label(),
        "parallelism", routing.parallelism(),
        "hot", routing.fanOuts().entrySet().stream().map(Wire::valueOf).toList());
  }

  private static Value valueOf(Map.Entry<String, Integer> fanOut) {
    return fields("id", fanOut.getKey(), "instances", fanOut.getValue());
  }

  private static Value valueOf(Report.Key key) {
    return fields("id", key.id(), "name", key.name(), "count", Math.round(key.count()));
  }
}
