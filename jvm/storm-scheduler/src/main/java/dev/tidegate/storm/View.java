package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.fields;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.Config;
import org.apache.storm.generated.Grouping;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.SchedulerAssignment;
import org.apache.storm.scheduler.SupervisorDetails;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.spout.CheckpointSpout;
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

  Value describe(TopologyDetails topology, String status, Map<String, Integer> requested) {
    Map<String, Object> conf = topology.getConf();
    Set<String> spouts = topology.getTopology().get_spouts().keySet();
    Object provider = conf.get(Config.TOPOLOGY_STATE_PROVIDER);
    boolean stateful = spouts.contains(CheckpointSpout.CHECKPOINT_COMPONENT_ID);
    return fields(
        "id", topology.getId(),
        "name", topology.getName(),
        "status", status,
        "launched_s", topology.getLaunchTime(),
        "stateless", !stateful && Boolean.parseBoolean(String.valueOf(conf.get("tidegate.stateless"))),
        "persistent", stateful && provider != null && !provider.toString().contains("InMemory"),
        "inputs", inputs(topology),
        "spouts", List.copyOf(spouts),
        "executors", executors(topology),
        "requested", requested);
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
