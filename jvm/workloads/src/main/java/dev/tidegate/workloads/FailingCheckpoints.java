package dev.tidegate.workloads;

import java.util.List;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.datastream.DataStream;

/** Passes records on, and holds a {@link FaultyState} so that a tester can spoil checkpoints. */
final class FailingCheckpoints extends RichMapFunction<Long, Long> implements CheckpointedFunction {
  private static final long serialVersionUID = 1L;

  private final RunLog log;

  private FailingCheckpoints(RunLog log) {
    this.log = log;
  }

  static void add(Parts parts) {
    parts.set("execution.checkpointing.tolerable-failed-checkpoints=" + Integer.MAX_VALUE);
    parts.set("execution.checkpointing.timeout=15s");
    DataStream<Long> numbers = parts.arrivals().rebalance();
    parts.workOn(numbers.map(new FailingCheckpoints(parts.log())).name("store").uid("store"));
  }

  @Override
  public Long map(Long number) {
    return number;
  }

  @Override
  public void initializeState(FunctionInitializationContext context) throws Exception {
    context
        .getOperatorStateStore()
        .getListState(new ListStateDescriptor<>("faulty", FaultyState.class))
        .update(List.of(new FaultyState(log.folder())));
  }

  @Override
  public void snapshotState(FunctionSnapshotContext context) {}
}
