package dev.tidegate.workloads;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;

/** A replayable, partitioned queue that fills on a schedule. */
class ScheduledSource implements Source<Long, Partition, List<Partition>> {
  private static final long serialVersionUID = 1L;

  private final Schedule schedule;
  private final RunLog log;
  private final boolean bounded;

  ScheduledSource(Schedule schedule, RunLog log, boolean bounded) {
    this.schedule = schedule;
    this.log = log;
    this.bounded = bounded;
  }

  @Override
  public Boundedness getBoundedness() {
    return bounded ? Boundedness.BOUNDED : Boundedness.CONTINUOUS_UNBOUNDED;
  }

  @Override
  public SourceReader<Long, Partition> createReader(SourceReaderContext context) {
    log.started("source", context.getIndexOfSubtask(), context.currentParallelism());
    return new ScheduledReader(schedule, log, context.metricGroup(), bounded);
  }

  @Override
  public SplitEnumerator<Partition, List<Partition>> createEnumerator(
      SplitEnumeratorContext<Partition> context) {
    return restoreEnumerator(
        context, LongStream.range(0, Partition.COUNT).mapToObj(Partition::new).toList());
  }

  @Override
  public SplitEnumerator<Partition, List<Partition>> restoreEnumerator(
      SplitEnumeratorContext<Partition> context, List<Partition> unassigned) {
    return new Dealer(context, new ArrayList<>(unassigned));
  }

  @Override
  public SimpleVersionedSerializer<Partition> getSplitSerializer() {
    return new Partition.Serializer();
  }

  @Override
  public SimpleVersionedSerializer<List<Partition>> getEnumeratorCheckpointSerializer() {
    return new Partition.ListSerializer();
  }

  /** Deals the partitions out once. On a rescale Flink itself redistributes the readers' state. */
  private record Dealer(SplitEnumeratorContext<Partition> context, List<Partition> unassigned)
      implements SplitEnumerator<Partition, List<Partition>> {
    @Override
    public void addReader(int reader) {
      for (Partition partition : List.copyOf(unassigned)) {
        if (partition.index() % context.currentParallelism() == reader) {
          context.assignSplit(partition, reader);
          unassigned.remove(partition);
        }
      }
      context.signalNoMoreSplits(reader);
    }

    @Override
    public void addSplitsBack(List<Partition> partitions, int reader) {
      unassigned.addAll(partitions);
    }

    @Override
    public List<Partition> snapshotState(long checkpoint) {
      return List.copyOf(unassigned);
    }

    @Override
    public void handleSplitRequest(int reader, String host) {}

    @Override
    public void start() {}

    @Override
    public void close() {}
  }
}
