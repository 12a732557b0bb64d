package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.field;

import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.storm.generated.RebalanceOptions;
import org.msgpack.value.Value;

/** Tidegate's request for a move: new numbers of executors, a plan, or both. */
record Request(String topology, Duration drain, Map<String, Integer> executors, Plan plan) {
  static Request read(Value request) {
    Map<String, Integer> executors = new HashMap<>();
    field(request, "executors")
        .asMapValue()
        .map()
        .forEach(
            (name, count) ->
                executors.put(name.asStringValue().asString(), count.asIntegerValue().asInt()));
    return new Request(
        field(request, "topology").asStringValue().asString(),
        Duration.ofSeconds(field(request, "drain_s").asIntegerValue().asInt()),
        executors,
        Plan.read(field(request, "workers")));
  }

  boolean hasPlan() {
    return !plan.workers().isEmpty();
  }

  /** @throws IllegalArgumentException if it cannot be followed in this cluster */
  void check(View cluster) {
    var details = cluster.topologies.get(topology);
    if (details == null) {
      throw new IllegalArgumentException("there is no topology " + topology);
    }
    executors.forEach(
        (name, count) -> {
          if (count < 1 || !details.getExecutorToComponent().containsValue(name)) {
            throw new IllegalArgumentException("\"" + name + "\" cannot have " + count + " executors");
          }
        });
    if (hasPlan()) {
      plan.assign(details.getExecutors(), node -> cluster.portsFor(topology, node), cluster.assignment(topology));
    }
  }

  RebalanceOptions options() {
    RebalanceOptions options = new RebalanceOptions();
    // Storm's wait would pause the topology until a Nimbus ends it.
    options.set_wait_secs(0);
    options.set_num_executors(executors);
    if (hasPlan()) {
      // Storm reshuffles a topology that has fewer workers than it asks for.
      options.set_num_workers(plan.workers().size());
    }
    return options;
  }
}
