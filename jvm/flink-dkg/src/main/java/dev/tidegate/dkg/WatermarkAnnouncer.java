package dev.tidegate.dkg;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.util.Arrays;
import java.util.UUID;
import org.apache.flink.api.common.typeutils.base.VoidSerializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.io.network.api.writer.RecordWriter;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.plugable.SerializationDelegate;
import org.apache.flink.streaming.api.graph.NonChainedOutput;
import org.apache.flink.streaming.api.graph.StreamConfig;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.streaming.runtime.streamrecord.StreamElement;
import org.apache.flink.streaming.runtime.streamrecord.StreamElementSerializer;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Tells every instance of the merge the watermark of one partial instance, for {@link MergeWatermark}.
 *
 * <p>An announcement is a latency marker: the one stream element that keeps its place among the
 * records, needs no key, and reaches an operator with its sender's name. An operator's output would
 * send it to one random channel, so it is written to the edge's result partition instead.
 */
final class WatermarkAnnouncer {
  /** In place of the subtask index, which Flink's own markers never have below zero. */
  private static final int ANNOUNCEMENT = -1;

  private final SerializationDelegate<StreamElement> element =
      new SerializationDelegate<>(new StreamElementSerializer<>(VoidSerializer.INSTANCE));
  private final DataOutputSerializer bytes = new DataOutputSerializer(64);
  private final ResultPartitionWriter partition;
  private final OperatorID sender;
  /** An unaligned checkpoint can replay an earlier run's "idle", which Flink never takes back. */
  private boolean mayBeTakenForIdle;

  /** {@code config} is that of the partial operator, whose main output is the edge to the merge. */
  WatermarkAnnouncer(Environment environment, StreamConfig config) {
    NonChainedOutput edge =
        config.getOperatorNonChainedOutputs(environment.getUserCodeClassLoader().asClassLoader()).stream()
            .filter(output -> output.getOutputTag() == null)
            .findAny()
            .orElseThrow();
    partition =
        Arrays.stream(environment.getAllWriters())
            .filter(it -> it.getPartitionId().getPartitionId().getIntermediateDataSetID().equals(edge.getDataSetId()))
            .findAny()
            .orElseThrow();
    sender = senderOf(partition.getPartitionId());
    // The other kinds of edge are for batch jobs, in which Flink refuses a status.
    mayBeTakenForIdle = edge.getPartitionType().mustBePipelinedConsumed();
  }

  /** Both ends of a channel know its partition's id, and that is new at every restart. */
  static OperatorID senderOf(ResultPartitionID partition) {
    UUID id = UUID.nameUUIDFromBytes(partition.toString().getBytes(UTF_8));
    return new OperatorID(id.getLeastSignificantBits(), id.getMostSignificantBits());
  }

  static boolean isAnnouncement(LatencyMarker marker) {
    return marker.getSubtaskIndex() == ANNOUNCEMENT;
  }

  /** Flink's own watermark must follow, which flushes the channels where buffers have no timeout. */
  void announce(long watermark) throws IOException {
    if (mayBeTakenForIdle) {
      broadcast(WatermarkStatus.ACTIVE);
      mayBeTakenForIdle = false;
    }
    broadcast(new LatencyMarker(watermark, sender, ANNOUNCEMENT));
  }

  private void broadcast(StreamElement value) throws IOException {
    element.setInstance(value);
    for (int channel = 0; channel < partition.getNumberOfSubpartitions(); channel++) {
      partition.emitRecord(RecordWriter.serializeRecord(bytes, element), channel);
    }
  }
}
