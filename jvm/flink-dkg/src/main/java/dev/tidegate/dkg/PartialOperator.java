package dev.tidegate.dkg;

import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple1;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Aggregates whatever records the routers send it. All that it holds goes to the merge ahead of each
 * checkpoint's barrier, so a checkpoint has it as keyed state, which Flink knows how to rescale.
 */
abstract class PartialOperator<T, K, A> extends AbstractStreamOperator<Partial<K, A>>
    implements OneInputStreamOperator<Tuple1<T>, Partial<K, A>> {
  private static final long serialVersionUID = 1L;
  /** Bounds accumulators that grow with their records, such as sets. */
  private static final int RECORDS_PER_PARTIAL = 100;

  final KeySelector<T, K> selector;
  final AggregateFunction<T, A, ?> function;
  private final int mostPartials;

  private transient long recordsHeld;
  private transient WatermarkAnnouncer announcer;

  PartialOperator(KeySelector<T, K> selector, AggregateFunction<T, A, ?> function, int most) {
    this.selector = selector;
    this.function = function;
    mostPartials = most;
  }

  abstract void add(T value, StreamRecord<Tuple1<T>> record) throws Exception;

  abstract int partialsHeld();

  /** Sends on at least what belongs before the watermark. */
  abstract void passWatermark(long watermark) throws Exception;

  abstract void sendAll() throws Exception;

  @Override
  public void open() throws Exception {
    getMetricGroup().gauge("partialsHeld", this::partialsHeld);
    announcer = new WatermarkAnnouncer(getContainingTask().getEnvironment(), getOperatorConfig());
  }

  @Override
  public final void processElement(StreamRecord<Tuple1<T>> record) throws Exception {
    add(record.getValue().f0, record);
    if (partialsHeld() >= mostPartials
        || ++recordsHeld >= (long) mostPartials * RECORDS_PER_PARTIAL) {
      flush();
    }
  }

  final void flush() throws Exception {
    sendAll();
    recordsHeld = 0;
  }

  @Override
  public final void processWatermark(Watermark watermark) throws Exception {
    passWatermark(watermark.getTimestamp());
    announcer.announce(watermark.getTimestamp());
    super.processWatermark(watermark);
  }

  @Override
  public final void processWatermarkStatus(WatermarkStatus status) throws Exception {
    if (status.isIdle()) {
      flush();
    }
    super.processWatermarkStatus(status);
  }

  @Override
  public final void prepareSnapshotPreBarrier(long checkpoint) throws Exception {
    flush();
  }

  @Override
  public final void finish() throws Exception {
    flush();
  }
}
