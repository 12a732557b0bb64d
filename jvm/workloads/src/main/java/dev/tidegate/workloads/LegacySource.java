package dev.tidegate.workloads;

import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.legacy.SourceFunction;

/**
 * A source that is not parallel, and checkpoints its position. A second subtask gets no position,
 * so it emits every record again. It loads only on Flink 2, which moved the interface.
 */
@SuppressWarnings("deprecation")
final class LegacySource implements SourceFunction<Long>, CheckpointedFunction {
  private static final long serialVersionUID = 1L;

  private final Schedule schedule;
  private transient ListState<Long> position;
  private long next;
  private volatile boolean cancelled;

  private LegacySource(Schedule schedule) {
    this.schedule = schedule;
  }

  static void add(Parts parts) {
    parts.workOn(parts.env().addSource(new LegacySource(parts.schedule()), "legacy").uid("legacy"));
  }

  @Override
  public void run(SourceContext<Long> context) throws InterruptedException {
    while (!cancelled) {
      schedule.await(next);
      synchronized (context.getCheckpointLock()) {
        context.collect(next++);
      }
    }
  }

  @Override
  public void cancel() {
    cancelled = true;
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    position =
        context.getOperatorStateStore().getListState(new ListStateDescriptor<>("next", Types.LONG));
    position.get().forEach(restored -> next = restored);
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) throws Exception {
    position.update(List.of(next));
  }
}
