package dev.tidegate.dkg;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.PhysicalTransformation;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** Shows a test what has come out of a stream in a running job, and can hold the stream up. */
final class Probe {
  private static final Map<String, Probe> BY_NAME = new ConcurrentHashMap<>();

  private final int instances;
  private final List<String> records = new CopyOnWriteArrayList<>();
  private final Map<Integer, Long> watermarks = new ConcurrentHashMap<>();
  private final AtomicInteger behindWatermark = new AtomicInteger();
  private final AtomicInteger idle = new AtomicInteger();
  private final Set<Long> watermarksAtBarriers = ConcurrentHashMap.newKeySet();
  private volatile boolean blocks;

  /** It is chained to the operator that makes {@code stream}. */
  <T> Probe(String name, DataStream<T> stream) {
    instances = stream.getParallelism();
    BY_NAME.put(name, this);
    DataStream<Void> tap =
        stream.transform(name, Types.VOID, new Tap<>(name)).uid("probe " + name).setParallelism(instances);
    ((PhysicalTransformation<Void>) tap.getTransformation()).setChainingStrategy(ChainingStrategy.ALWAYS);
  }

  /** The test's own timeout ends a wait that is in vain. */
  static void until(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      Thread.sleep(10);
    }
  }

  /** Everything that came out, sorted, once each instance has had {@code watermark}. */
  List<String> recordsAt(long watermark) throws InterruptedException {
    until(() -> watermarks.values().stream().filter(it -> it >= watermark).count() == instances);
    return records.stream().sorted().toList();
  }

  int behindWatermark() {
    return behindWatermark.get();
  }

  Set<Long> watermarksAtBarriers() {
    return watermarksAtBarriers;
  }

  boolean isIdle() {
    return idle.get() == instances;
  }

  boolean isActive() {
    return idle.get() == 0;
  }

  /** While this is set, each instance stops at its next watermark. */
  void block(boolean blocks) {
    this.blocks = blocks;
  }

  private static final class Tap<T> extends AbstractStreamOperator<Void>
      implements OneInputStreamOperator<T, Void> {
    private static final long serialVersionUID = 1L;

    private final String name;
    private long watermark = Long.MIN_VALUE;

    Tap(String name) {
      this.name = name;
    }

    @Override
    public void processElement(StreamRecord<T> record) {
      BY_NAME.get(name).records.add(record.getValue().toString());
      if (record.getTimestamp() <= watermark) {
        BY_NAME.get(name).behindWatermark.incrementAndGet();
      }
    }

    @Override
    public void processWatermark(Watermark mark) throws InterruptedException {
      Probe probe = BY_NAME.get(name);
      watermark = mark.getTimestamp();
      probe.watermarks.put(getRuntimeContext().getTaskInfo().getIndexOfThisSubtask(), watermark);
      until(() -> !probe.blocks);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
      BY_NAME.get(name).watermarksAtBarriers.add(watermark);
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) {
      BY_NAME.get(name).idle.addAndGet(status.isIdle() ? 1 : -1);
    }
  }
}
