package dev.tidegate.workloads;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;

/** Jobs whose author has fixed how records reach subtasks. */
final class EdgeCases {
  private EdgeCases() {}

  static void pinnedSink(Parts parts) {
    parts.runAtLeastTwoWide();
    NumberSink slow = new NumberSink(parts.log(), "results", new ServiceTime(parts.workMillis()));
    parts.arrivals().sinkTo(slow).name("results").uid("results").setParallelism(1);
  }

  /** Only the first two subtasks get records, however many there are. */
  static void customPartitioner(Parts parts) {
    parts.runAtLeastTwoWide();
    parts.workOn(
        parts.arrivals().partitionCustom((key, subtasks) -> (int) (key % 2), number -> number));
  }

  /**
   * Claims that the source is partitioned by key, which holds only for one subtask. With
   * {@code --key-first} the claim follows a real {@code keyBy}, and holds at any equal widths.
   */
  static void reinterpreted(Parts parts) {
    Traffic traffic = parts.traffic();
    DataStream<Long> numbers = parts.arrivals();
    if (parts.options().flag("key-first")) {
      numbers = numbers.keyBy(traffic::keyOf, Types.INT).map(number -> number).name("keyed");
    }
    DataStreamUtils.reinterpretAsKeyedStream(numbers, traffic::keyOf, Types.INT)
        .map(new Count(new ServiceTime(parts.workMillis()), parts.log()))
        .name("count")
        .uid("count")
        .sinkTo(new LogSink<>(parts.log(), "receipts"))
        .name("receipts");
  }

  /**
   * The source has one output whose buffers are checkpointed and one that stays aligned. A release
   * with FLINK-38267 cannot restore such a vertex at another parallelism.
   */
  static void unaligned(Parts parts) {
    parts.env().getCheckpointConfig().enableUnalignedCheckpoints();
    DataStream<Long> numbers = parts.arrivals();
    parts.workOn(numbers.keyBy(parts.traffic()::keyOf, Types.INT));
    parts.write(numbers.rescale(), "copies");
  }
}
