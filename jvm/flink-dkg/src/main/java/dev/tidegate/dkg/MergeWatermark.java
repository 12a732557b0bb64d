package dev.tidegate.dkg;

import java.util.HashMap;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.io.network.partition.consumer.InputGate;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.util.function.ThrowingConsumer;

/**
 * Keeps the merge's watermark at or behind that of every partial instance, so that a record which
 * an instance took is never late at the merge.
 *
 * <p>Flink's input watermark is not enough. It leaves out instances that are idle or have only just
 * returned, and after an unaligned checkpoint it includes watermarks of the run before. Waiting for
 * an idle instance stalls nothing, because all instances get the same watermarks from the routers.
 */
final class MergeWatermark {
  private final ThrowingConsumer<Watermark, Exception> advance;
  private final ThrowingConsumer<LatencyMarker, Exception> forward;
  private final Map<OperatorID, Long> announced = new HashMap<>();
  /** How many instances are at each watermark. */
  private final NavigableMap<Long, Integer> instancesAt = new TreeMap<>();

  private long input = Long.MIN_VALUE;
  private long current = Long.MIN_VALUE;

  /** {@code advance} gets the merge's watermarks, and {@code forward} Flink's own latency markers. */
  MergeWatermark(
      Environment environment,
      ThrowingConsumer<Watermark, Exception> advance,
      ThrowingConsumer<LatencyMarker, Exception> forward) {
    this.advance = advance;
    this.forward = forward;
    InputGate gate = environment.getInputGate(0);
    for (int channel = 0; channel < gate.getNumberOfInputChannels(); channel++) {
      announced.put(WatermarkAnnouncer.senderOf(gate.getChannel(channel).getPartitionId()), Long.MIN_VALUE);
    }
    instancesAt.put(Long.MIN_VALUE, announced.size());
  }

  void onWatermark(Watermark watermark) throws Exception {
    input = watermark.getTimestamp();
    advanceTo(instancesAt.firstKey());
  }

  void onMarker(LatencyMarker marker) throws Exception {
    if (!WatermarkAnnouncer.isAnnouncement(marker)) {
      forward.accept(marker);
      return;
    }
    // Null for a sender of an earlier run.
    Long before = announced.replace(marker.getOperatorId(), marker.getMarkedTime());
    if (before != null) {
      instancesAt.merge(marker.getMarkedTime(), 1, Integer::sum);
      instancesAt.compute(before, (any, count) -> count == 1 ? null : count - 1);
      advanceTo(instancesAt.firstKey());
    }
  }

  /** No announcements come in batch mode, or from instances that had finished before a restore. */
  void onEndOfInput() throws Exception {
    advanceTo(Long.MAX_VALUE);
  }

  private void advanceTo(long slowestInstance) throws Exception {
    long next = Math.min(input, slowestInstance);
    if (next > current) {
      current = next;
      advance.accept(new Watermark(next));
    }
  }
}
