package dev.tidegate.storm;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.storm.Config;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.ObjectReader;

/** One of the topology's own spouts. It has drained once all that it emitted is acknowledged. */
final class PausableInput extends PausableSpout {
  private static final long serialVersionUID = 1;
  private static final int MOST_FAILURES_KEPT = 10_000;

  /**
   * When each message failed that has not been replayed, oldest first. After a restart a spout goes
   * back to the first of them, and so repeats the acknowledged ones that follow it.
   */
  private transient Map<Object, Long> failed;
  /** A spout that has not replayed a message for this long is taken to have given it up. */
  private transient long replaysWithinNanos;
  private transient boolean active;
  private transient boolean wasPaused;
  private transient volatile Lease.Pause drainedIn;
  private transient volatile Lease.Pause failedIn;

  PausableInput(ComponentObject definition) {
    super(definition);
  }

  @Override
  public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
    failed = new LinkedHashMap<>();
    int timeout = ObjectReader.getInt(conf.get(Config.TOPOLOGY_MESSAGE_TIMEOUT_SECS), 30);
    replaysWithinNanos = Duration.ofSeconds(timeout).toNanos();
    super.open(conf, context, out);
  }

  @Override
  public void nextTuple() {
    Lease.Pause pause = WorkerAgent.LEASE.current();
    if (pause == null) {
      wasPaused = false;
      resume();
      spout().nextTuple();
      return;
    }
    if (!wasPaused) {
      wasPaused = true;
      forgetOldFailures();
    }
    if (!failed.isEmpty()) {
      failedIn = pause;
    } else if (pending() == 0) {
      // This is where a spout such as Kafka's commits its position. It may be killed before `close`.
      deactivate();
      drainedIn = pause;
    }
  }

  @Override
  Optional<Holdup> holdup(Lease.Pause pause) {
    if (pause.step.phase().compareTo(Step.Phase.CHECKPOINT) > 0 || drainedIn == pause) {
      return Optional.empty();
    }
    boolean hasFailed = failedIn == pause;
    String tuples = hasFailed ? "failed tuples to replay" : "unacknowledged tuples";
    return Optional.of(new Holdup("spout \"" + name + "\" has " + tuples, hasFailed));
  }

  @Override
  void emitting(List<Object> values, Object id) {
    if (drainedIn != null) {
      drainedIn = null;
    }
    if (!failed.isEmpty()) {
      failed.remove(id);
    }
  }

  @Override
  public void ack(Object id) {
    spout().ack(id);
  }

  @Override
  public void fail(Object id) {
    failed.put(id, System.nanoTime());
    if (!wasPaused) {
      forgetOldFailures();
    }
    spout().fail(id);
  }

  private void forgetOldFailures() {
    long now = System.nanoTime();
    var oldest = failed.values().iterator();
    while (oldest.hasNext()
        && (now - oldest.next() > replaysWithinNanos || failed.size() > MOST_FAILURES_KEPT)) {
      oldest.remove();
    }
  }

  @Override
  public void activate() {
    if (WorkerAgent.LEASE.current() == null) {
      resume();
    }
  }

  private void resume() {
    if (!active) {
      active = true;
      spout().activate();
    }
  }

  @Override
  public void deactivate() {
    if (active) {
      active = false;
      spout().deactivate();
    }
  }
}
