package dev.tidegate.storm;

import dev.tidegate.storm.Step.Phase;
import java.util.List;
import java.util.Optional;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.spout.CheckPointState.Action;

/**
 * Storm's checkpoint spout. It runs while the input drains and while state is restored. In between
 * it rests, since a checkpoint that is lost with a worker holds up the next until it times out.
 */
final class PausableCheckpoints extends PausableSpout {
  private static final long serialVersionUID = 1;

  /** Storm has one action in flight at a time. */
  private transient Object inFlight;
  /** The pause in which the latest checkpoint began. */
  private transient Lease.Pause preparedIn;
  private transient volatile Lease.Pause committedIn;

  PausableCheckpoints(ComponentObject definition) {
    super(definition);
  }

  @Override
  public void nextTuple() {
    Lease.Pause pause = WorkerAgent.LEASE.current();
    if (pause == null || pause.step.phase() == Phase.DRAIN || awaitsCommit(pause)) {
      spout().nextTuple();
    }
  }

  private boolean awaitsCommit(Lease.Pause pause) {
    Phase phase = pause.step.phase();
    return (phase == Phase.CHECKPOINT || phase == Phase.RESTORE) && committedIn != pause;
  }

  @Override
  Optional<Holdup> holdup(Lease.Pause pause) {
    return Optional.of(new Holdup("no checkpoint is committed", false)).filter(it -> awaitsCommit(pause));
  }

  @Override
  void emitting(List<Object> values, Object id) {
    inFlight = values.get(1);
    if (inFlight != Action.COMMIT) {
      preparedIn = inFlight == Action.PREPARE ? WorkerAgent.LEASE.current() : null;
    }
  }

  @Override
  public void ack(Object id) {
    spout().ack(id);
    if (inFlight == Action.COMMIT) {
      committedIn = preparedIn;
    }
  }

  @Override
  public void fail(Object id) {
    spout().fail(id);
  }

  @Override
  public void activate() {
    spout().activate();
  }

  @Override
  public void deactivate() {
    spout().deactivate();
  }
}
