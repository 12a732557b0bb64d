package dev.tidegate.workloads;

import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.functions.ProcessFunction;
import org.apache.flink.util.Collector;
import org.apache.flink.util.OutputTag;

/** A vertex with two network outputs, of which only the one to {@code work} is slow. */
final class FanOut {
  private static final OutputTag<Long> SIDE = new OutputTag<>("side", Types.LONG);

  private FanOut() {}

  static void toBoth(Parts parts) {
    DataStream<Long> numbers = parts.arrivals().map(number -> number).name("split");
    parts.workOn(numbers.rebalance());
    parts.write(numbers.rebalance(), "copies");
  }

  /** One record in {@code --one-in} goes to the slow branch, and the others to the fast one. */
  static void bySideOutput(Parts parts) {
    Split split = new Split((long) parts.options().number("one-in", 10));
    SingleOutputStreamOperator<Long> numbers = parts.arrivals().process(split).name("split");
    parts.workOn(numbers.getSideOutput(SIDE).rebalance());
    parts.write(numbers.rebalance(), "copies");
  }

  private static final class Split extends ProcessFunction<Long, Long> {
    private static final long serialVersionUID = 1L;

    private final long oneIn;

    Split(long oneIn) {
      this.oneIn = oneIn;
    }

    @Override
    public void processElement(Long number, Context context, Collector<Long> out) {
      if (number % oneIn == 0) {
        context.output(SIDE, number);
      } else {
        out.collect(number);
      }
    }
  }
}
