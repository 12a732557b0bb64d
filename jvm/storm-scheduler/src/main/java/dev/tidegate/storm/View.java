package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.fields;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.storm.generated.Grouping;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.msgpack.value.Value;

/** The cluster as one round of scheduling left it. */
final class View {
  final long takenAt = System.nanoTime();
  final Map<String, TopologyDetails> topologies = new HashMap<>();
  final List<Value> supervisors = new ArrayList<>();
  private final Map<String, Map<ExecutorDetails, WorkerSlot>> assignments = new HashMap<>();
  private final Map<String, Set<Integer>> freePorts = new HashMap<>();

  View(Topologies all, Cluster cluster) {
    for (TopologyDetails topology : all) {
      SchedulerAssignment assignment = cluster.getAssignmentById(topology.getId());
      topologies.put(topology.getId(), topology);
      assignments.put(
          topology.getId(), assignment == null ? Map.of() : Map.copyOf(assignment.getExecutorToSlot()));
    }
    for (SupervisorDetails it : cluster.getSupervisors().values()) {
      freePorts.put(it.getId(), freePorts(cluster, it.getId()));
      supervisors.add(
          fields(
              "id", it.getId(),
              "host", it.getHost(),
              "slots", cluster.getUsedPorts(it).size() + freePorts.get(it.getId()).size(),
              "cpu_percent", it.getTotalCpu(),
              "memory_mb", it.getTotalMemory()));
    }
  }

  static Set<Integer> freePorts(Cluster cluster, String node) {
    SupervisorDetails supervisor = cluster.getSupervisorById(node);
    return supervisor == null || cluster.isBlackListed(node)
        ? Set.of()
        : Set.copyOf(cluster.getAvailablePorts(supervisor));
  }

  Map<ExecutorDetails, WorkerSlot> assignment(String topology) {
    return assignments.getOrDefault(topology, Map.of());
  }

  /** The free ones, and its own. */
  Set<Integer> portsFor(String topology, String node) {
    Set<Integer> ports = new HashSet<>(freePorts.getOrDefault(node, Set.of()));
    assignment(topology).values().stream()
        .filter(slot -> slot.getNodeId().equals(node))
        .forEach(slot -> ports.add(slot.getPort()));
    return ports;
  }

  /** The executors in each of its slots. */
  Map<WorkerSlot, Set<ExecutorDetails>> workers(String topology) {
    Map<WorkerSlot, Set<ExecutorDetails>> workers = new HashMap<>();
    assignment(topology).forEach((executor, slot) -> workers.computeIfAbsent(slot, it -> new HashSet<>()).add(executor));
    return workers;
  }

  /** The slot of each task as {@code node:port}, by its number. It is empty for a task that has none. */
  List<String> routes(String topology) {
    Set<ExecutorDetails> executors = topologies.get(topology).getExecutors();
    int last = executors.stream().mapToInt(ExecutorDetails::getEndTask).max().orElse(0);
    List<String> routes = new ArrayList<>(Collections.nCopies(last + 1, ""));
    assignment(topology)
        .forEach(
            (executor, slot) -> {
              for (int task = executor.getStartTask(); task <= executor.getEndTask(); task++) {
                routes.set(task, slot.getNodeId() + ":" + slot.getPort());
              }
            });
    return routes;
  }

  Value describe(
      TopologyDetails topology, String status, Map<String, Integer> requested, List<Component> components) {
    Map<String, Object> conf = topology.getConf();
    Set<String> spouts = topology.getTopology().get_spouts().keySet();
    return fields(
        "id", topology.getId(),
        "name", topology.getName(),
        "status", status,
        "launched_s", topology.getLaunchTime(),
        "pausable", TidegateValidator.isPausable(conf, topology.getTopology()),
        "idempotent", Component.declares(conf, "idempotent"),
        "components", components.stream().map(View::describe).toList(),
        "inputs", inputs(topology),
        "spouts", List.copyOf(spouts),
        "executors", executors(topology),
        "requested", requested);
  }

  private static Value describe(Component it) {
    return fields("name", it.name(), "state", it.state().name().toLowerCase(Locale.ROOT), "windowed", it.windowed());
  }

  private static List<Value> inputs(TopologyDetails topology) {
    List<Value> inputs = new ArrayList<>();
    topology
        .getTopology()
        .get_bolts()
        .forEach(
            (name, bolt) ->
                bolt.get_common()
                    .get_inputs()
                    .forEach(
                        (from, grouping) -> {
                          if (!TaskHook.isStormsOwn(from.get_streamId())) {
                            inputs.add(
                                fields(
                                    "from", from.get_componentId(),
                                    "to", name,
                                    "routing", routing(grouping)));
                          }
                        }));
    return inputs;
  }

  private static String routing(Grouping grouping) {
    return grouping.is_set_fields() ? "keyed" : grouping.is_set_all() ? "broadcast" : "spread";
  }

  private List<Value> executors(TopologyDetails topology) {
    List<Value> executors = new ArrayList<>();
    topology
        .getExecutorToComponent()
        .forEach(
            (executor, component) -> {
              WorkerSlot slot = assignment(topology.getId()).get(executor);
              executors.add(
                  fields(
                      "component", component,
                      "first_task", executor.getStartTask(),
                      "last_task", executor.getEndTask(),
                      "supervisor", slot == null ? null : slot.getNodeId(),
                      "port", slot == null ? 0 : slot.getPort()));
            });
    return executors;
  }
}
