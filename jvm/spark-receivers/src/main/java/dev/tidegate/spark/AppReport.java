package dev.tidegate.spark;

import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.bus.Envelope;
import java.io.IOException;
import java.util.OptionalLong;
import org.msgpack.value.Value;

/** What the driver tells Tidegate. Its schema is in {@code proto-schemas}. */
record AppReport(
    Identity app,
    long upMillis,
    int cores,
    OptionalLong backlog,
    Roster.View roster,
    int bufferSize,
    Batches.Totals batches) {

  record Identity(String id, String cluster, String name, long startedMillis) {}

  byte[] encode() throws IOException {
    return Envelope.wrap(
        fields(
            "id", app.id(),
            "cluster", app.cluster(),
            "name", app.name(),
            "started_ms", app.startedMillis(),
            "up_ms", upMillis,
            "running", roster.running(),
            "wanted", roster.wanted(),
            "most", roster.most(),
            "cores", cores,
            "backlog", backlog.isEmpty() ? null : backlog.getAsLong(),
            "receivers", roster.receivers().stream().map(this::valueOf).toList(),
            "batches", valueOf(batches)));
  }

  private Value valueOf(Roster.Live receiver) {
    Heartbeat.Counters counters = receiver.counters();
    return fields(
        "id", receiver.id(),
        "executor", receiver.executor(),
        "draining", receiver.draining(),
        "up_ms", counters.upMillis(),
        "stored", counters.stored(),
        "storing_ms", counters.storingMillis(),
        "buffered", Math.min(counters.buffered(), bufferSize),
        "buffer_size", bufferSize);
  }

  private static Value valueOf(Batches.Totals totals) {
    return fields(
        "interval_ms", totals.intervalMillis(),
        "processed", totals.processed(),
        "busy_ms", totals.busyMillis(),
        "waiting", totals.waiting());
  }
}
