package dev.tidegate.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.tidegate.storm.Step.Phase;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.junit.jupiter.api.Test;

class MoveTest {
  private static final Duration DRAIN = Duration.ofSeconds(60);
  private static final WorkerSlot SLOT = new WorkerSlot("a", 6700);
  private static final long OLD = 1;
  private static final long NEW = 2;

  private Map<WorkerSlot, Set<ExecutorDetails>> workers = Map.of(SLOT, Set.of(new ExecutorDetails(1, 2)));
  private long now;
  private Move move = new Move(7, new Move.Traits(true, false), DRAIN, now);

  private Move.Next answer(long worker, String holdup, boolean hopeless) {
    move.heard(new Move.Answer(move.step(), now, worker, SLOT, holdup, hopeless));
    return next();
  }

  private Move.Next ready(long worker) {
    return answer(worker, null, false);
  }

  private Move.Next next() {
    return move.next(workers, false, now);
  }

  /** The worker restarts in its slot with its tasks, which are divided anew. */
  private void drainAndResize() {
    ready(OLD);
    assertInstanceOf(Move.Rebalance.class, ready(OLD));
    workers = Map.of(SLOT, Set.of(new ExecutorDetails(1, 1), new ExecutorDetails(2, 2)));
    next();
  }

  @Test
  void theInputResumesOnlyOnceTheOldWorkerHasGoneAndTheNewOneHasRestored() {
    drainAndResize();
    ready(OLD);
    ready(NEW);
    assertEquals(Phase.START, move.step().phase());
    now += Move.ANSWER_HOLDS.toNanos();
    ready(NEW);
    ready(NEW);
    assertInstanceOf(Move.Wait.class, answer(NEW, "no checkpoint is committed", false));
    assertEquals(new Move.Resume(Optional.empty()), ready(NEW));
  }

  @Test
  void theInputResumesEvenIfNoWorkerComesBack() {
    drainAndResize();
    now += Move.RESTART_TIMEOUT.toNanos() + 1;
    assertTrue(assertInstanceOf(Move.Resume.class, next()).holdup().isPresent());
  }

  @Test
  void aDrainIsNoCheckpoint() {
    ready(OLD);
    assertInstanceOf(Move.Wait.class, next());
    now += DRAIN.toNanos() + 1;
    Move.Next next = answer(OLD, "no checkpoint is committed", false);
    assertTrue(assertInstanceOf(Move.CallOff.class, next).why().endsWith("no checkpoint is committed"));
  }

  @Test
  void anAnswerWhoseLeaseMayHaveRunOutMovesNothing() {
    ready(OLD);
    move.heard(new Move.Answer(move.step(), now, OLD, SLOT, null, false));
    now += Lease.TERM.toNanos();
    assertInstanceOf(Move.Wait.class, next());
  }

  @Test
  void aFailedTupleCallsTheMoveOffUnlessTheTopologyIsIdempotent() {
    assertInstanceOf(Move.CallOff.class, answer(OLD, "failed tuples", true));
    move = new Move(8, new Move.Traits(true, true), DRAIN, now);
    assertInstanceOf(Move.Rebalance.class, answer(OLD, "failed tuples", true));
  }

  @Test
  void anIdempotentTopologyThatCannotBePausedWaitsForNoAnswer() {
    move = new Move(8, new Move.Traits(false, true), DRAIN, now);
    assertInstanceOf(Move.Rebalance.class, next());
    assertInstanceOf(Move.Wait.class, move.next(workers, true, now));
    assertInstanceOf(Move.Resume.class, next());
  }

  @Test
  void aPauseThatRanOutIsNotContinued() {
    Lease lease = new Lease(() -> now);
    Lease.Pause first = lease.renew(move.step());
    now += Lease.TERM.toNanos() - 1;
    assertSame(first, lease.renew(move.step()));
    now += Lease.TERM.toNanos();
    assertNull(lease.current());
    assertNotSame(first, lease.renew(move.step()));
  }
}
