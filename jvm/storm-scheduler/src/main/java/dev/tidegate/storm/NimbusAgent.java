package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.field;
import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.bus.Subscriber;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.DaemonConfig;
import org.apache.storm.generated.AuthorizationException;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.RebalanceOptions;
import org.apache.storm.generated.TopologySummary;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.thrift.TException;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.ObjectReader;
import org.msgpack.core.MessageTypeException;
import org.msgpack.value.Value;
import org.msgpack.value.ValueFactory;

/** Answers Tidegate from inside Nimbus: what the cluster is like, and requests to rebalance. */
final class NimbusAgent {
  private final Map<String, Object> conf;
  private final Optional<Subscriber> link;
  /** These two are by topology id. */
  private final Map<String, Plan> plans = new ConcurrentHashMap<>();
  private final Map<String, Map<String, Integer>> requested = new ConcurrentHashMap<>();
  private volatile View view;

  NimbusAgent(Map<String, Object> conf) {
    this.conf = conf;
    link =
        Link.serve(
            conf,
            "Storm schedules as it would without it",
            Map.of("read", request -> read(), "rebalance", this::rebalance));
  }

  Plan plan(String topology) {
    return plans.get(topology);
  }

  void forget(String topology) {
    plans.remove(topology);
  }

  Map<ExecutorDetails, WorkerSlot> lastAssignment(String topology) {
    return view == null ? Map.of() : view.assignment(topology);
  }

  void saw(View latest) {
    view = latest;
    plans.keySet().retainAll(latest.topologies.keySet());
    requested.keySet().retainAll(latest.topologies.keySet());
  }

  /** Only the leader schedules, so only it has a fresh view, and only it answers. */
  private Optional<View> freshView() {
    int round = ObjectReader.getInt(conf.get(DaemonConfig.NIMBUS_MONITOR_FREQ_SECS), 10);
    long oldest = Duration.ofSeconds(2L * round + 5).toNanos();
    return Optional.ofNullable(view).filter(it -> System.nanoTime() - it.takenAt < oldest);
  }

  private Value read() {
    if (freshView().isEmpty()) {
      return ValueFactory.newNil();
    }
    // The states are read first, so that a topology whose rebalance has ended shows its new places.
    Map<String, String> states;
    try {
      states = states();
    } catch (TException e) {
      throw new IllegalStateException(e);
    }
    View seen = view;
    List<Value> topologies = new ArrayList<>();
    seen.topologies.forEach(
        (id, topology) -> {
          String state = states.getOrDefault(id, "KILLED");
          if (!state.equals("REBALANCING")) {
            requested.remove(id);
          }
          topologies.add(seen.describe(topology, state, requested.getOrDefault(id, Map.of())));
        });
    return fields("supervisors", seen.supervisors, "topologies", topologies);
  }

  private Map<String, String> states() throws TException {
    Map<String, String> states = new HashMap<>();
    try (NimbusClient client = NimbusClient.Builder.withConf(conf).build()) {
      for (TopologySummary it : client.getClient().getTopologySummaries()) {
        states.put(it.get_id(), it.get_status());
      }
    }
    return states;
  }

  /** An error is a refusal if asking again cannot help. */
  private Value rebalance(Value request) {
    Optional<View> seen = freshView();
    if (seen.isEmpty()) {
      return ValueFactory.newNil();
    }
    try {
      rebalance(request, seen.get());
      return fields("error", null, "refused", false);
    } catch (InvalidTopologyException | AuthorizationException | MessageTypeException e) {
      return fields("error", e.toString(), "refused", true);
    } catch (IllegalArgumentException e) {
      return fields("error", e.getMessage(), "refused", true);
    } catch (TException | RuntimeException e) {
      return fields("error", e.toString(), "refused", false);
    }
  }

  private void rebalance(Value request, View seen) throws TException {
    String id = field(request, "topology").asStringValue().asString();
    TopologyDetails topology = seen.topologies.get(id);
    if (topology == null) {
      throw new IllegalArgumentException("there is no topology " + id);
    }
    Map<String, Integer> executors = new HashMap<>();
    field(request, "executors")
        .asMapValue()
        .map()
        .forEach(
            (name, count) ->
                executors.put(name.asStringValue().asString(), count.asIntegerValue().asInt()));
    Plan plan = Plan.read(field(request, "workers"));
    RebalanceOptions options = new RebalanceOptions();
    options.set_wait_secs(field(request, "drain_s").asIntegerValue().asInt());
    options.set_num_executors(executors);
    if (!plan.workers().isEmpty()) {
      // A trial, so that a plan which cannot be followed is refused before any worker stops.
      plan.assign(topology.getExecutors(), node -> seen.portsFor(id, node), seen.assignment(id));
      // Storm reshuffles a topology that has fewer workers than it asks for.
      options.set_num_workers(plan.workers().size());
    }
    String state = states().get(id);
    if (!"ACTIVE".equals(state)) {
      throw new IllegalStateException("the topology is " + state);
    }
    if (!plan.workers().isEmpty()) {
      plans.put(id, plan);
    }
    try (NimbusClient client = NimbusClient.Builder.withConf(conf).build()) {
      client.getClient().rebalance(topology.getName(), options);
    } catch (TException | RuntimeException e) {
      // Or it would steer the next rebalance, whoever asks for that.
      plans.remove(id);
      throw e;
    }
    requested.put(id, executors);
  }

  void close() {
    try {
      if (link.isPresent()) {
        link.get().stop();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
