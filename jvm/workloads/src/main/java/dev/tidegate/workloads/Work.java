package dev.tidegate.workloads;

import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;

/** A stateless step that takes time, and logs each of its starts. */
final class Work extends RichMapFunction<Long, Long> {
  private static final long serialVersionUID = 1L;

  private final ServiceTime time;
  private final RunLog log;

  Work(ServiceTime time, RunLog log) {
    this.time = time;
    this.log = log;
  }

  @Override
  public void open(OpenContext context) {
    log.started("work", getRuntimeContext().getTaskInfo());
  }

  @Override
  public Long map(Long number) {
    time.spend();
    return number;
  }
}
