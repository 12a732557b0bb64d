package dev.tidegate.workloads;

import java.util.List;
import java.util.stream.LongStream;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;

/**
 * A source with no state, in which every subtask reads every record. After a restart it skips its
 * backlog, as a subscriber to a live feed would, or it rewinds to the first record.
 */
final class ForgetfulSource extends ScheduledSource {
  private static final long serialVersionUID = 1L;

  private final Schedule schedule;
  private final RunLog log;
  private final boolean rewinds;

  ForgetfulSource(Schedule schedule, RunLog log, boolean rewinds) {
    super(schedule, log, false);
    this.schedule = schedule;
    this.log = log;
    this.rewinds = rewinds;
  }

  @Override
  public SourceReader<Long, Partition> createReader(SourceReaderContext context) {
    log.started("source", context.getIndexOfSubtask(), context.currentParallelism());
    return new ScheduledReader(schedule, log, context.metricGroup(), false) {
      @Override
      public void start() {
        long first = rewinds ? 0 : schedule.arrivedBy(System.currentTimeMillis());
        addSplits(
            LongStream.range(first, first + Partition.COUNT).mapToObj(Partition::new).toList());
      }

      @Override
      public List<Partition> snapshotState(long checkpoint) {
        return List.of();
      }
    };
  }

  @Override
  public SplitEnumerator<Partition, List<Partition>> createEnumerator(
      SplitEnumeratorContext<Partition> context) {
    return restoreEnumerator(context, List.of());
  }
}
