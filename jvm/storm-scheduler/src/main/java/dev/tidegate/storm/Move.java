package dev.tidegate.storm;

import dev.tidegate.storm.Step.Phase;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.WorkerSlot;

/**
 * When a move goes from one phase to the next, by what its workers answer. It does no I/O. Times are
 * those of {@link System#nanoTime} in Nimbus.
 */
final class Move {
  /** An answer counts for this long, so that most of the worker's lease is still to run. */
  static final Duration ANSWER_HOLDS = Lease.TERM.dividedBy(4);
  /** Storm gives a worker two minutes to launch. After this the input resumes, ready or not. */
  static final Duration RESTART_TIMEOUT = Duration.ofMinutes(3);

  /** {@code sent} is the time of the notice that it answers. {@code holdup} is null once the worker is ready. */
  record Answer(Step step, long sent, long worker, WorkerSlot slot, String holdup, boolean hopeless) {}

  /** The workers of a topology that is not pausable never answer. */
  record Traits(boolean pausable, boolean idempotent) {}

  sealed interface Next {}

  record Wait() implements Next {}

  record Rebalance() implements Next {}

  /** Nothing has moved, and the input resumes. */
  record CallOff(String why) implements Next {}

  /** The input resumes. If there is a holdup, it does so too soon. */
  record Resume(Optional<String> holdup) implements Next {}

  private final Traits traits;
  private final Duration drainTimeout;
  /** The latest of each worker process. */
  private final Map<Long, Answer> answers = new HashMap<>();
  /** The executors that each process had before the rebalance. */
  private final Map<Long, Set<ExecutorDetails>> before = new HashMap<>();
  /** The processes that the new assignment ends. */
  private final Set<Long> retired = new HashSet<>();
  private Step step;
  private long deadline;

  Move(long id, Traits traits, Duration drainTimeout, long now) {
    this.traits = traits;
    this.drainTimeout = drainTimeout;
    step = new Step(id, Phase.DRAIN);
    deadline = now + drainTimeout.toNanos();
  }

  synchronized Step step() {
    return step;
  }

  synchronized void heard(Answer answer) {
    if (answer.step().move() == step.move()) {
      answers.put(answer.worker(), answer);
    }
  }

  /** {@code workers} is the assignment as Nimbus has it now, and {@code rebalancing} is Storm's own state. */
  synchronized Next next(Map<WorkerSlot, Set<ExecutorDetails>> workers, boolean rebalancing, long now) {
    Optional<String> holdup =
        rebalancing ? Optional.of("Nimbus is rebalancing it") : holdup(workers.keySet(), now);
    boolean late = now - deadline > 0;
    Next stay = late ? new Resume(holdup) : new Wait();
    return switch (step.phase()) {
      case DRAIN -> holdup.isEmpty() ? enter(Phase.CHECKPOINT) : undrained(holdup.get(), late, workers, now);
      case CHECKPOINT -> holdup.isEmpty() ? rebalance(workers, now) : undrained(holdup.get(), late, workers, now);
      case REASSIGN -> rebalancing ? stay : traits.pausable() ? start(workers) : new Resume(Optional.empty());
      case START -> holdup.isEmpty() ? enter(Phase.CONNECT) : stay;
      case CONNECT -> holdup.isEmpty() ? enter(Phase.RESTORE) : stay;
      case RESTORE -> holdup.isEmpty() ? new Resume(holdup) : stay;
    };
  }

  private Next undrained(String holdup, boolean late, Map<WorkerSlot, Set<ExecutorDetails>> workers, long now) {
    boolean hopeless = answers.values().stream().anyMatch(it -> counts(it, now) && it.hopeless());
    if (traits.pausable() && !late && !hopeless) {
      return new Wait();
    }
    String within = hopeless ? "" : " within " + drainTimeout.toSeconds() + " s";
    return traits.idempotent()
        ? rebalance(workers, now)
        : new CallOff("the topology did not drain" + within + ", so nothing was moved: " + holdup);
  }

  private Next rebalance(Map<WorkerSlot, Set<ExecutorDetails>> workers, long now) {
    answers.values().forEach(it -> before.put(it.worker(), workers.getOrDefault(it.slot(), Set.of())));
    deadline = now + RESTART_TIMEOUT.toNanos();
    enter(Phase.REASSIGN);
    return new Rebalance();
  }

  /** A new worker can have the slot and the tasks of an old one, so only its process tells it apart. */
  private Next start(Map<WorkerSlot, Set<ExecutorDetails>> workers) {
    before.forEach(
        (worker, executors) -> {
          if (!executors.equals(workers.get(answers.get(worker).slot()))) {
            retired.add(worker);
          }
        });
    return enter(Phase.START);
  }

  private Next enter(Phase phase) {
    step = new Step(step.move(), phase);
    return new Wait();
  }

  private Optional<String> holdup(Set<WorkerSlot> slots, long now) {
    Set<WorkerSlot> silent = new HashSet<>(slots);
    Optional<String> holdup = Optional.empty();
    for (Answer it : answers.values()) {
      if (retired.contains(it.worker())) {
        holdup = isFresh(it, now) ? Optional.of("an old worker still runs") : holdup;
      } else if (counts(it, now)) {
        if (it.hopeless()) {
          return Optional.of(it.holdup());
        }
        silent.remove(it.slot());
        holdup = holdup.or(() -> Optional.ofNullable(it.holdup()));
      }
    }
    if (!silent.isEmpty()) {
      return Optional.of("the worker at " + silent.iterator().next() + " does not answer on the bus");
    }
    return slots.isEmpty() ? Optional.of("it has no workers") : holdup;
  }

  private boolean counts(Answer answer, long now) {
    return answer.step().equals(step) && isFresh(answer, now);
  }

  private static boolean isFresh(Answer answer, long now) {
    return now - answer.sent() < ANSWER_HOLDS.toNanos();
  }
}
