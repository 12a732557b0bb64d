package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.field;
import static dev.tidegate.bus.Msgpack.fields;

import dev.tidegate.storm.Step.Phase;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.storm.scheduler.WorkerSlot;
import org.apache.storm.thrift.TException;
import org.msgpack.value.Value;
import org.msgpack.value.ValueFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Carries out moves from inside Nimbus, so that one which has begun needs no Tidegate. It keeps
 * telling all workers which moves there are. That renews the pause of some, and ends that of the rest.
 */
final class Mover implements Runnable {
  private static final Logger LOG = LoggerFactory.getLogger(Mover.class);
  private static final Duration IDLE_ROUND = Duration.ofSeconds(1);
  private static final Duration BUSY_ROUND = Duration.ofMillis(250);
  /** Longer than Tidegate waits before it repeats a request. */
  private static final Duration REFUSAL_KEPT = Duration.ofMinutes(1);

  private record Underway(Request request, Move move) {}

  private record CalledOff(Request request, String why, long at) {}

  private final NimbusAgent nimbus;
  /** These two are by topology id. */
  private final Map<String, Underway> underway = new ConcurrentHashMap<>();
  private final Map<String, CalledOff> calledOff = new ConcurrentHashMap<>();

  Mover(NimbusAgent nimbus) {
    this.nimbus = nimbus;
  }

  /** @throws IllegalArgumentException if it repeats a request that was just called off, with the reason */
  void begin(Request request, Move.Traits traits) {
    CalledOff earlier = calledOff.remove(request.topology());
    if (earlier != null && earlier.request().equals(request)) {
      throw new IllegalArgumentException(earlier.why());
    }
    Move move = new Move(ThreadLocalRandom.current().nextLong(), traits, request.drain(), System.nanoTime());
    underway.put(request.topology(), new Underway(request, move));
  }

  /** By topology id. */
  Map<String, Request> requests() {
    Map<String, Request> requests = new HashMap<>();
    underway.forEach((id, it) -> requests.put(id, it.request()));
    return requests;
  }

  Value heard(Value answer) {
    Underway it = underway.get(text(answer, "topology"));
    if (it != null) {
      it.move()
          .heard(
              new Move.Answer(
                  new Step(number(answer, "move"), Phase.valueOf(text(answer, "phase"))),
                  number(answer, "sent"),
                  number(answer, "worker"),
                  new WorkerSlot(text(answer, "node"), number(answer, "port")),
                  field(answer, "holdup").isNilValue() ? null : text(answer, "holdup"),
                  field(answer, "hopeless").asBooleanValue().getBoolean()));
    }
    return ValueFactory.newNil();
  }

  private static String text(Value map, String name) {
    return field(map, name).asStringValue().asString();
  }

  private static long number(Value map, String name) {
    return field(map, name).asIntegerValue().asLong();
  }

  @Override
  public void run() {
    try {
      while (true) {
        try {
          round();
        } catch (IOException | TException | RuntimeException e) {
          // No pause is renewed in this round, so the input resumes if the fault lasts.
          LOG.warn("A move cannot go on: {}", e.toString());
        }
        Thread.sleep((underway.isEmpty() ? IDLE_ROUND : BUSY_ROUND).toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void round() throws IOException, TException {
    calledOff.values().removeIf(it -> System.nanoTime() - it.at() > REFUSAL_KEPT.toNanos());
    List<Underway> moves = List.copyOf(underway.values());
    if (!moves.isEmpty()) {
      // The states are read first, so that a topology whose rebalance has ended shows its new places.
      Map<String, String> states = nimbus.states();
      moves.forEach(it -> advance(it, states.getOrDefault(it.request().topology(), "KILLED")));
    } else if (nimbus.freshView().isEmpty()) {
      // A standby must not end the pauses of the leader's moves.
      return;
    }
    Map<String, Value> steps = new HashMap<>();
    underway.forEach((id, it) -> steps.put(id, describe(id, it.move().step())));
    nimbus.tellWorkers(fields("sent", System.nanoTime(), "moves", steps));
  }

  private Value describe(String topology, Step step) {
    List<String> routes = step.phase() == Phase.CONNECT ? nimbus.lastView().routes(topology) : List.of();
    return fields("move", step.move(), "phase", step.phase().name(), "routes", routes);
  }

  private void advance(Underway it, String state) {
    String id = it.request().topology();
    boolean reassigning = state.equals("REBALANCING") && it.move().step().phase() == Phase.REASSIGN;
    if (!state.equals("ACTIVE") && !reassigning) {
      callOff(it, "someone has made the topology " + state);
      return;
    }
    Move.Next next = it.move().next(nimbus.lastView().workers(id), reassigning, System.nanoTime());
    if (next instanceof Move.Rebalance) {
      try {
        nimbus.rebalance(it.request());
      } catch (TException | RuntimeException e) {
        callOff(it, Optional.ofNullable(e.getMessage()).orElse(e.toString()));
      }
    } else if (next instanceof Move.CallOff off) {
      callOff(it, off.why());
    } else if (next instanceof Move.Resume resume) {
      resume.holdup().ifPresent(why -> LOG.warn("{} resumes, and may repeat tuples, since {}", id, why));
      underway.remove(id);
    }
  }

  private void callOff(Underway it, String why) {
    String id = it.request().topology();
    LOG.warn("The move of {} is called off: {}", id, why);
    calledOff.put(id, new CalledOff(it.request(), why, System.nanoTime()));
    underway.remove(id);
  }
}
