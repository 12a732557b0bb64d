package dev.tidegate.workloads;

import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;

/** Keeps each key's count and checksum in state, and emits them with the record's number. */
final class Count extends RichMapFunction<Long, Tuple3<Long, Long, Long>> {
  private static final long serialVersionUID = 1L;

  private final ServiceTime work;
  private final RunLog log;
  private transient ValueState<Tuple2<Long, Long>> tally;

  Count(ServiceTime work, RunLog log) {
    this.work = work;
    this.log = log;
  }

  @Override
  public void open(OpenContext context) {
    log.started("count", getRuntimeContext().getTaskInfo());
    tally =
        getRuntimeContext()
            .getState(
                new ValueStateDescriptor<Tuple2<Long, Long>>(
                    "tally", Types.TUPLE(Types.LONG, Types.LONG)));
  }

  @Override
  public Tuple3<Long, Long, Long> map(Long number) throws IOException {
    work.spend();
    Tuple2<Long, Long> before = tally.value() == null ? Tuple2.of(0L, 0L) : tally.value();
    Tuple2<Long, Long> after = Tuple2.of(before.f0 + 1, before.f1 + Traffic.fingerprint(number));
    tally.update(after);
    return Tuple3.of(number, after.f0, after.f1);
  }
}
