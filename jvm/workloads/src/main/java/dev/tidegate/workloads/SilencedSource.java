package dev.tidegate.workloads;

import java.io.IOException;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.core.io.InputStatus;

/**
 * Nothing arrives for subtask 1 while the watermark is to stall, so it shows no backlog either.
 * What it missed arrives afterwards.
 */
final class SilencedSource extends ScheduledSource {
  private static final long serialVersionUID = 1L;
  private static final int SILENT_SUBTASK = 1;

  private final Schedule schedule;
  private final RunLog log;

  SilencedSource(Schedule schedule, RunLog log) {
    super(schedule, log, false);
    this.schedule = schedule;
    this.log = log;
  }

  @Override
  public SourceReader<Long, Partition> createReader(SourceReaderContext context) {
    if (context.getIndexOfSubtask() != SILENT_SUBTASK) {
      return super.createReader(context);
    }
    return new ScheduledReader(schedule, log, context.metricGroup(), false) {
      private boolean silent;

      @Override
      public InputStatus pollNext(ReaderOutput<Long> output) throws IOException {
        if (silent != log.marked(StalledWatermark.MARKER)) {
          silent = !silent;
          // Each subtask has its own copy of the schedule.
          schedule.cutOffAt(silent ? System.currentTimeMillis() : Long.MAX_VALUE);
        }
        return super.pollNext(output);
      }
    };
  }
}
