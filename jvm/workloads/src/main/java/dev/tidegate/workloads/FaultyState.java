package dev.tidegate.workloads;

import java.io.IOException;
import java.io.InterruptedIOException;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.types.CopyableValue;

/**
 * The path of a {@link RunLog}, which is hard to write to a checkpoint while that folder has the
 * file {@code decline}, {@code hang} or {@code slow}. Flink writes state off the task's thread, so
 * records flow on, as they do when checkpoint storage fails.
 */
public final class FaultyState implements CopyableValue<FaultyState> {
  private static final long serialVersionUID = 1L;
  private static final long SLOW_MILLIS = 10_000;
  private static final long POLL_MILLIS = 100;
  private static final int VARIABLE_LENGTH = -1;

  private String folder;

  /** Flink makes its copies by reflection. */
  public FaultyState() {}

  FaultyState(String folder) {
    this.folder = folder;
  }

  @Override
  public void write(DataOutputView out) throws IOException {
    RunLog log = new RunLog(folder);
    if (log.marked("decline")) {
      throw new IOException("the checkpoint store refuses writes");
    }
    try {
      if (log.marked("slow")) {
        Thread.sleep(SLOW_MILLIS);
      }
      while (log.marked("hang")) {
        Thread.sleep(POLL_MILLIS);
      }
    } catch (InterruptedException aborted) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("the checkpoint was aborted");
    }
    out.writeUTF(folder);
  }

  @Override
  public void read(DataInputView in) throws IOException {
    folder = in.readUTF();
  }

  @Override
  public int getBinaryLength() {
    return VARIABLE_LENGTH;
  }

  @Override
  public void copyTo(FaultyState target) {
    target.folder = folder;
  }

  @Override
  public FaultyState copy() {
    return new FaultyState(folder);
  }

  @Override
  public void copy(DataInputView in, DataOutputView out) throws IOException {
    out.writeUTF(in.readUTF());
  }
}
