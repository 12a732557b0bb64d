package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.field;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.msgpack.value.Value;

/** A topology's workers. It goes by task, so it still holds when the executors are divided anew. */
record Plan(List<Worker> workers) {
  record Worker(String node, Set<Integer> tasks) {}

  static Plan read(Value workers) {
    Function<Value, Worker> worker =
        it ->
            new Worker(
                field(it, "node").asStringValue().asString(),
                field(it, "tasks").asArrayValue().list().stream()
                    .map(task -> task.asIntegerValue().asInt())
                    .collect(Collectors.toSet()));
    return new Plan(workers.asArrayValue().list().stream().map(worker).toList());
  }

  /**
   * Gives each worker one of its node's free ports. A worker that would have the executors that it
   * had {@code before} keeps its port, and with it its process.
   *
   * @throws IllegalArgumentException if the plan cannot be followed
   */
  Map<WorkerSlot, List<ExecutorDetails>> assign(
      Collection<ExecutorDetails> executors,
      Function<String, Set<Integer>> freePorts,
      Map<ExecutorDetails, WorkerSlot> before) {
    Map<WorkerSlot, List<ExecutorDetails>> assignment = unchanged(executors, freePorts, before);
    group(executors)
        .forEach(
            (worker, own) -> {
              if (assignment.containsValue(own)) {
                return;
              }
              // Storm can take half a minute to notice that a peer has restarted on the same port.
              Comparator<WorkerSlot> unusedFirst = Comparator.comparing(before::containsValue);
              WorkerSlot slot =
                  freePorts.apply(worker.node()).stream()
                      .map(port -> new WorkerSlot(worker.node(), port))
                      .filter(it -> !assignment.containsKey(it))
                      .min(unusedFirst.thenComparing(WorkerSlot::getPort))
                      .orElseThrow(
                          () -> new IllegalArgumentException("no live supervisor " + worker.node() + " has a free slot"));
              assignment.put(slot, own);
            });
    return assignment;
  }

  /** The workers that the plan leaves as they were {@code before}, and whose ports are still free. */
  Map<WorkerSlot, List<ExecutorDetails>> unchanged(
      Collection<ExecutorDetails> executors,
      Function<String, Set<Integer>> freePorts,
      Map<ExecutorDetails, WorkerSlot> before) {
    Map<WorkerSlot, List<ExecutorDetails>> unchanged = new HashMap<>();
    group(executors)
        .forEach(
            (worker, own) -> {
              WorkerSlot old = before.get(own.get(0));
              if (old != null
                  && old.getNodeId().equals(worker.node())
                  && own.stream().allMatch(it -> old.equals(before.get(it)))
                  && Collections.frequency(before.values(), old) == own.size()
                  && freePorts.apply(worker.node()).contains(old.getPort())) {
                unchanged.put(old, own);
              }
            });
    return unchanged;
  }

  private Map<Worker, List<ExecutorDetails>> group(Collection<ExecutorDetails> executors) {
    Map<Worker, List<ExecutorDetails>> groups = new HashMap<>();
    for (ExecutorDetails executor : executors) {
      List<Worker> homes =
          workers.stream().filter(it -> it.tasks().contains(executor.getStartTask())).toList();
      if (homes.size() != 1) {
        throw new IllegalArgumentException(
            "the plan gives task " + executor.getStartTask() + " " + homes.size() + " places");
      }
      groups.computeIfAbsent(homes.get(0), it -> new ArrayList<>()).add(executor);
    }
    if (groups.size() != workers.size()) {
      throw new IllegalArgumentException("the plan leaves a worker without an executor");
    }
    return groups;
  }
}
