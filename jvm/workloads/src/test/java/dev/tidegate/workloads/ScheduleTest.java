package dev.tidegate.workloads;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class ScheduleTest {
  private final Schedule schedule = new Schedule(1_000, "100:10,100-300:10", 1);

  @Test
  void arrivalsAreTheAreaUnderTheRate() {
    assertEquals(0, schedule.arrivedBy(0));
    assertEquals(1_000, schedule.arrivedBy(11_000));
    assertEquals(1_750, schedule.arrivedBy(16_000));
    assertEquals(3_000, schedule.arrivedBy(99_000));
  }

  @Test
  void aScheduleRepeatsUntilItIsCutOff() {
    Schedule repeating = new Schedule(0, "10:1,30:1", 3);
    assertEquals(120, repeating.total());
    repeating.cutOffAt(3_000);
    assertEquals(50, repeating.total());
    assertEquals(50, repeating.arrivedBy(9_000));
  }

  @Test
  void aRecordArrivesWhenTheCountPassesIt() {
    assertEquals(1_010, schedule.arrivalOf(0));
    assertEquals(11_000, schedule.arrivalOf(999));
  }

  @Test
  void thePartitionsShareTheBacklog() {
    long unread = LongStream.range(0, Partition.COUNT).map(i -> new Partition(i).unread(37)).sum();
    assertEquals(37, unread);
  }

  @Test
  void aMalformedPhaseIsNamed() {
    Exception error =
        assertThrows(IllegalArgumentException.class, () -> new Schedule(0, "5:1,x", 1));
    assertTrue(error.getMessage().contains("\"x\""));
  }
}
