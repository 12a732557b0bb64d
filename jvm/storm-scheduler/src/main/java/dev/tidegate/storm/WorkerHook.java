package dev.tidegate.storm;

import java.util.Map;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.hooks.BaseWorkerHook;
import org.apache.storm.spout.CheckpointSpout;
import org.apache.storm.task.WorkerUserContext;
import org.apache.storm.utils.Utils;

/** Wraps the spouts in a worker's own copy of the topology, before Storm makes tasks of them. */
public final class WorkerHook extends BaseWorkerHook {
  private static final long serialVersionUID = 1;

  @Override
  public void start(Map<String, Object> conf, WorkerUserContext context) {
    context
        .getRawTopology()
        .get_spouts()
        .forEach(
            (name, spec) -> {
              PausableSpout wrapped =
                  name.equals(CheckpointSpout.CHECKPOINT_COMPONENT_ID)
                      ? new PausableCheckpoints(spec.get_spout_object())
                      : new PausableInput(spec.get_spout_object());
              spec.set_spout_object(ComponentObject.serialized_java(Utils.javaSerialize(wrapped)));
            });
    WorkerAgent.runsIn(context);
  }
}
