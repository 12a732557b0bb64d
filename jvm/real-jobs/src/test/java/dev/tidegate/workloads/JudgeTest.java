package dev.tidegate.workloads;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class JudgeTest {
  private static ObjectNode result(long id) {
    return JsonNodeFactory.instance.objectNode().put("id", id);
  }

  private static List<long[]> arrivedAt(long millis, int topics) {
    long[] arrivals = new long[3 * Pipeline.PARTITIONS];
    Arrays.fill(arrivals, millis);
    return topics == 1 ? List.of(arrivals) : List.of(arrivals, arrivals);
  }

  @Test
  void aLostResultIsNotMadeUpForByADoubledOne() {
    Expected expected = new Expected(Pipeline.Kind.FILTER, List.of(new long[100]));
    List<Order> due = LongStream.range(0, 100).mapToObj(Order::numbered).filter(it -> !it.byRobot()).toList();
    due.stream().skip(2).forEach(it -> expected.check(result(it.id()).put("cents", it.cents())));
    expected.check(result(due.get(2).id()).put("cents", due.get(2).cents()));
    expected.check(result(due.get(1).id()).put("cents", due.get(1).cents() + 1));
    assertEquals(List.of(1L, 1L, 1L), List.of(expected.lost(), expected.doubled(), expected.wrong()));
  }

  @Test
  void theLagIsOfTheOldestUnfinishedRecordThoughLaterOnesAreFinished() {
    Timeline timeline =
        Timeline.of(List.of(new long[] {500, 1_050, 1_150}), List.of(new long[] {1_250, 1_120, 1_390}), 1_000, 1_400);
    assertArrayEquals(new long[] {500, 600, 700, 150, 0}, timeline.lag());
    assertArrayEquals(new long[] {1, 2, 2, 1, 0}, timeline.backlog());
    assertArrayEquals(new long[] {1, 2, 3, 3, 3}, timeline.arrived());
  }

  @Test
  void aRecordWithoutAResultGoesWithTheOneBeforeItInItsPartition() {
    Progress progress = new Progress(Pipeline.Kind.FILTER, arrivedAt(1_000, 1));
    progress.add(result(0), 2_000);
    progress.add(result(1), 5_000);
    progress.add(result(24), 9_000);
    long[] finished = progress.finished(false).get(0);
    assertEquals(2_000, finished[12]);
    assertEquals(Long.MAX_VALUE, finished[13]);
  }

  @Test
  void anOrderThatWaitsInAJoinForItsPaymentIsFinished() {
    Progress progress = new Progress(Pipeline.Kind.JOIN, arrivedAt(1_000, 2));
    progress.add(result(0).put("order_read_at", 2_000).put("payment_read_at", 60_000), 60_300);
    List<long[]> finished = progress.finished(false);
    assertEquals(2_300, finished.get(0)[0]);
    assertEquals(60_300, finished.get(1)[Payment.DELAY]);
  }
}
