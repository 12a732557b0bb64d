package dev.tidegate.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.junit.jupiter.api.Test;

class PlanTest {
  private static final ExecutorDetails FIRST = new ExecutorDetails(1, 2);
  private static final ExecutorDetails SECOND = new ExecutorDetails(3, 3);

  private static Plan.Worker on(String node, Integer... tasks) {
    return new Plan.Worker(node, Set.of(tasks));
  }

  private static Map<WorkerSlot, List<ExecutorDetails>> assign(Plan.Worker... workers) {
    return new Plan(List.of(workers))
        .assign(
            List.of(FIRST, SECOND),
            node -> node.equals("a") ? Set.of(6700, 6701) : Set.of(),
            Map.of(SECOND, new WorkerSlot("a", 6700)));
  }

  @Test
  void anUnchangedWorkerKeepsItsPort() {
    assertEquals(
        Map.of(new WorkerSlot("a", 6701), List.of(FIRST), new WorkerSlot("a", 6700), List.of(SECOND)),
        assign(on("a", 1, 2), on("a", 3)));
  }

  @Test
  void aWorkerThatRestartsTakesAnotherPort() {
    assertEquals(Set.of(new WorkerSlot("a", 6701)), assign(on("a", 1, 2, 3)).keySet());
  }

  @Test
  void aPlanThatCannotBeFollowedIsRefused() {
    assertThrows(IllegalArgumentException.class, () -> assign(on("a", 1, 2)));
    assertThrows(IllegalArgumentException.class, () -> assign(on("a", 1, 2, 3), on("a", 3)));
    assertThrows(IllegalArgumentException.class, () -> assign(on("a", 1, 2, 3), on("a", 9)));
    assertThrows(IllegalArgumentException.class, () -> assign(on("a", 1, 2), on("gone", 3)));
  }
}
