package dev.tidegate.workloads;

import java.io.Serializable;
import java.util.Iterator;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.CoFlatMapFunction;
import org.apache.flink.util.Collector;

/** Sources that cannot be widened, cannot replay, or finish early. */
final class SourceCases {
  private static final long SIDE_RECORDS = 10;

  private SourceCases() {}

  /** Flink wraps the iterator in its own legacy source, so this one loads on 1.20 too. */
  @SuppressWarnings("deprecation")
  static void iterator(Parts parts) {
    Arrivals arrivals = new Arrivals(parts.schedule());
    parts.workOn(parts.env().fromCollection(arrivals, Types.LONG).name("legacy").uid("legacy"));
  }

  /** Reads a number from each line that the server at {@code --port} sends. */
  static void socket(Parts parts) {
    int port = Integer.parseInt(parts.options().text("port"));
    long retryForEver = -1;
    DataStream<String> lines =
        parts.env().socketTextStream("127.0.0.1", port, "\n", retryForEver).uid("socket");
    parts.workOn(lines.rebalance().map(Long::valueOf, Types.LONG).name("parse"));
  }

  static void noReplay(Parts parts) {
    boolean rewinds = parts.options().flag("rewind");
    ForgetfulSource source = new ForgetfulSource(parts.schedule(), parts.log(), rewinds);
    parts.workOn(parts.read("arrivals", source, WatermarkStrategy.noWatermarks()));
  }

  /** The side's numbers are negative, so that those of a union can be told apart in the results. */
  static void boundedSide(Parts parts) {
    DataStream<Long> side = parts.env().fromSequence(-SIDE_RECORDS, -1).name("side").uid("side");
    DataStream<Long> main = parts.arrivals().rebalance();
    parts.workOn(
        parts.options().flag("union")
            ? main.union(side.rebalance())
            : main.connect(side.broadcast()).flatMap(new MainOnly()).name("match"));
  }

  /** Every record from the first, as it arrives. */
  private static final class Arrivals implements Iterator<Long>, Serializable {
    private static final long serialVersionUID = 1L;

    private final Schedule schedule;
    private long next;

    Arrivals(Schedule schedule) {
      this.schedule = schedule;
    }

    @Override
    public boolean hasNext() {
      try {
        schedule.await(next);
        return true;
      } catch (InterruptedException cancelled) {
        Thread.currentThread().interrupt();
        return false;
      }
    }

    @Override
    public Long next() {
      return next++;
    }
  }

  private static final class MainOnly implements CoFlatMapFunction<Long, Long, Long> {
    private static final long serialVersionUID = 1L;

    @Override
    public void flatMap1(Long number, Collector<Long> out) {
      out.collect(number);
    }

    @Override
    public void flatMap2(Long side, Collector<Long> out) {}
  }
}
