package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.bus.Subscriber;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.storm.DaemonConfig;
import org.apache.storm.generated.AuthorizationException;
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
  private final Mover mover = new Mover(this);
  private final Thread moving = new Thread(mover, "tidegate-mover");
  /** These two are by topology id. */
  private final Map<String, Plan> plans = new ConcurrentHashMap<>();
  private final Map<String, List<Component>> components = new ConcurrentHashMap<>();
  private volatile View view;

  NimbusAgent(Map<String, Object> conf) {
    this.conf = conf;
    link =
        Link.serve(
            conf,
            "Storm schedules as it would without it",
            Map.of("read", request -> read(), "rebalance", this::accept, "paused", mover::heard));
    moving.setDaemon(true);
    link.ifPresent(it -> moving.start());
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

  /** Null until the first round of scheduling. */
  View lastView() {
    return view;
  }

  void saw(View latest) {
    view = latest;
    plans.keySet().retainAll(latest.topologies.keySet());
    components.keySet().retainAll(latest.topologies.keySet());
  }

  /** Only the leader schedules, so only it has a fresh view, and only it answers. */
  Optional<View> freshView() {
    int round = ObjectReader.getInt(conf.get(DaemonConfig.NIMBUS_MONITOR_FREQ_SECS), 10);
    long oldest = Duration.ofSeconds(2L * round + 5).toNanos();
    return Optional.ofNullable(view).filter(it -> System.nanoTime() - it.takenAt < oldest);
  }

  private Value read() {
    if (freshView().isEmpty()) {
      return ValueFactory.newNil();
    }
    // In this order, a topology whose move has ended shows its new places.
    Map<String, Request> moves = mover.requests();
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
          Request move = moves.get(id);
          topologies.add(
              seen.describe(
                  topology,
                  move != null && state.equals("ACTIVE") ? "REBALANCING" : state,
                  move == null ? Map.of() : move.executors(),
                  components.computeIfAbsent(id, it -> Component.allOf(topology.getTopology(), topology.getConf()))));
        });
    return fields("supervisors", seen.supervisors, "topologies", topologies);
  }

  Map<String, String> states() throws TException {
    Map<String, String> states = new HashMap<>();
    try (NimbusClient client = NimbusClient.Builder.withConf(conf).build()) {
      for (TopologySummary it : client.getClient().getTopologySummaries()) {
        states.put(it.get_id(), it.get_status());
      }
    }
    return states;
  }

  /** An error is a refusal if asking again cannot help. */
  private Value accept(Value request) {
    Optional<View> seen = freshView();
    if (seen.isEmpty()) {
      return ValueFactory.newNil();
    }
    try {
      accept(Request.read(request), seen.get());
      return fields("error", null, "refused", false);
    } catch (AuthorizationException | MessageTypeException e) {
      return fields("error", e.toString(), "refused", true);
    } catch (IllegalArgumentException e) {
      return fields("error", e.getMessage(), "refused", true);
    } catch (TException | RuntimeException e) {
      return fields("error", e.toString(), "refused", false);
    }
  }

  private void accept(Request request, View seen) throws TException {
    String id = request.topology();
    String state = mover.requests().containsKey(id) ? "REBALANCING" : states().get(id);
    if (state != null && !state.equals("ACTIVE")) {
      throw new IllegalStateException("the topology is " + state);
    }
    request.check(seen);
    TopologyDetails topology = seen.topologies.get(id);
    boolean idempotent = Component.declares(topology.getConf(), "idempotent");
    boolean pausable = TidegateValidator.isPausable(topology.getConf(), topology.getTopology());
    if (!pausable && !idempotent) {
      throw new IllegalArgumentException("the topology cannot be paused, and is not declared idempotent");
    }
    mover.begin(request, new Move.Traits(pausable, idempotent));
  }

  /** Has Storm assign the topology anew, unless the cluster has changed so that the request cannot be followed. */
  void rebalance(Request request) throws TException {
    View seen = freshView().orElseThrow(() -> new IllegalStateException("this Nimbus has stopped scheduling"));
    request.check(seen);
    String id = request.topology();
    Plan earlier = request.hasPlan() ? plans.put(id, request.plan()) : plans.get(id);
    try (NimbusClient client = NimbusClient.Builder.withConf(conf).build()) {
      client.getClient().rebalance(seen.topologies.get(id).getName(), request.options());
    } catch (TException | RuntimeException e) {
      // Or it would steer the next rebalance, whoever asks for that.
      plans.compute(id, (key, failed) -> earlier);
      throw e;
    }
  }

  /** Their answers go to {@link Mover#heard}. */
  void tellWorkers(Value notice) throws IOException {
    String subject = "tidegate.storm.%s." + conf.get("tidegate.cluster");
    link.orElseThrow().publish(subject.formatted("pause"), subject.formatted("paused"), notice);
  }

  void close() {
    moving.interrupt();
    try {
      if (link.isPresent()) {
        link.get().stop();
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
