package dev.tidegate.dkg;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamElement;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/** An endless source of the records, watermarks and idleness that a test dictates, in that order. */
final class Script {
  private static final Queue<StreamElement> UNPLAYED = new ConcurrentLinkedQueue<>();

  private Script() {}

  static DataStream<Tuple2<String, Long>> on(StreamExecutionEnvironment env) {
    UNPLAYED.clear();
    DataStream<Tuple2<String, Long>> silence = Silence.on(env);
    return silence.transform("script", silence.getType(), new Player()).uid("script").setParallelism(1);
  }

  static void record(String key, long time) {
    UNPLAYED.add(new StreamRecord<>(Tuple2.of(key, time), time));
  }

  static void watermark(long time) {
    UNPLAYED.add(new Watermark(time));
  }

  static void idle() {
    UNPLAYED.add(WatermarkStatus.IDLE);
  }

  static void active() {
    UNPLAYED.add(WatermarkStatus.ACTIVE);
  }

  private static final class Player extends AbstractStreamOperator<Tuple2<String, Long>>
      implements OneInputStreamOperator<Tuple2<String, Long>, Tuple2<String, Long>> {
    private static final long serialVersionUID = 1L;

    @Override
    public void open() {
      getProcessingTimeService().scheduleWithFixedDelay(now -> play(), 0, 10);
    }

    private void play() {
      for (StreamElement next = UNPLAYED.poll(); next != null; next = UNPLAYED.poll()) {
        if (next.isWatermark()) {
          output.emitWatermark(next.asWatermark());
        } else if (next.isWatermarkStatus()) {
          output.emitWatermarkStatus(next.asWatermarkStatus());
        } else {
          output.collect(next.asRecord());
        }
      }
    }

    @Override
    public void processElement(StreamRecord<Tuple2<String, Long>> record) {
      output.collect(record);
    }
  }
}
