package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.field;
import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.storm.PausableSpout.Holdup;
import dev.tidegate.storm.Step.Phase;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.storm.generated.NodeInfo;
import org.apache.storm.task.WorkerTopologyContext;
import org.msgpack.value.Value;
import org.msgpack.value.ValueFactory;

/** This worker's part in a move: it pauses its spouts as {@link Mover} says, and tells how far it is. */
final class WorkerAgent {
  static final Lease LEASE = new Lease(System::nanoTime);
  private static final List<PausableSpout> SPOUTS = new CopyOnWriteArrayList<>();
  /** Null unless the topology is pausable. */
  private static volatile WorkerTopologyContext context;

  private WorkerAgent() {}

  static void runsIn(WorkerTopologyContext worker) {
    context = worker;
  }

  static void opened(PausableSpout spout) {
    SPOUTS.add(spout);
  }

  /** A move may have started this worker, so its spouts wait for Nimbus's word. */
  static void awaitNimbus() {
    LEASE.renew(new Step(0, Phase.START));
  }

  /** {@code notice} lists every move in the cluster. */
  static Value obey(Value notice) {
    Value own = context == null ? ValueFactory.newNil() : field(field(notice, "moves"), context.getStormId());
    if (own.isNilValue()) {
      LEASE.end();
      return own;
    }
    Phase phase = Phase.valueOf(field(own, "phase").asStringValue().asString());
    Lease.Pause pause = LEASE.renew(new Step(field(own, "move").asIntegerValue().asLong(), phase));
    Optional<Holdup> holdup =
        unprepared().or(() -> unconnected(phase, field(own, "routes"))).or(() -> ofSpouts(pause));
    return fields(
        "topology", context.getStormId(),
        "move", pause.step.move(),
        "phase", phase.name(),
        "sent", field(notice, "sent"),
        "worker", WorkerReporter.ID,
        "node", context.getAssignmentId(),
        "port", context.getThisWorkerPort(),
        "holdup", holdup.map(Holdup::what).orElse(null),
        "hopeless", holdup.filter(Holdup::hopeless).isPresent());
  }

  private static Optional<Holdup> unprepared() {
    return context.getThisWorkerTasks().stream()
        .filter(task -> task > 0 && !WorkerReporter.isPrepared(task))
        .findFirst()
        .map(task -> new Holdup("\"" + context.getComponentId(task) + "\" is still starting", false));
  }

  /** {@code routes} has the slot of each task, by its number. */
  private static Optional<Holdup> unconnected(Phase phase, Value routes) {
    if (phase != Phase.CONNECT) {
      return Optional.empty();
    }
    // Storm opens its connections before it takes the routes, so they are read in the other order.
    boolean routed =
        context.getTaskToNodePort().get().entrySet().stream().allMatch(it -> agrees(it, routes.asArrayValue().list()));
    return routed && Transport.isConnected()
        ? Optional.empty()
        : Optional.of(new Holdup("a worker is not connected to its peers", false));
  }

  private static boolean agrees(Map.Entry<Integer, NodeInfo> route, List<Value> routes) {
    NodeInfo slot = route.getValue();
    return routes.get(route.getKey()).equals(ValueFactory.newString(slot.get_node() + ":" + slot.get_port_iterator().next()));
  }

  private static Optional<Holdup> ofSpouts(Lease.Pause pause) {
    return SPOUTS.stream().flatMap(it -> it.holdup(pause).stream()).max(Comparator.comparing(Holdup::hopeless));
  }
}
