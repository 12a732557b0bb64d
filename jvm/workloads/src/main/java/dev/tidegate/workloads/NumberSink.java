package dev.tidegate.workloads;

import java.io.IOException;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.api.java.tuple.Tuple1;

/** A {@link LogSink} for bare numbers, which may take time over each. */
record NumberSink(RunLog log, String kind, ServiceTime time) implements Sink<Long> {
  @Override
  public SinkWriter<Long> createWriter(WriterInitContext context) throws IOException {
    return new Numbers(new LogSink<Tuple1<Long>>(log, kind).createWriter(context), time);
  }

  // The warning is that close() may throw InterruptedException, which Flink's interface allows.
  @SuppressWarnings("try")
  private record Numbers(SinkWriter<Tuple1<Long>> lines, ServiceTime time)
      implements SinkWriter<Long> {
    @Override
    public void write(Long number, Context context) throws IOException, InterruptedException {
      time.spend();
      lines.write(Tuple1.of(number), context);
    }

    @Override
    public void flush(boolean endOfInput) throws IOException, InterruptedException {
      lines.flush(endOfInput);
    }

    @Override
    public void close() throws Exception {
      lines.close();
    }
  }
}
