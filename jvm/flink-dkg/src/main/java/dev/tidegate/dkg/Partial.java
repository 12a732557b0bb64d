package dev.tidegate.dkg;

import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple5;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;

/** One instance's part of a key's aggregate. It is public only so that Flink can create it. */
@SuppressWarnings("unchecked") // Raised by the copy method that every tuple has.
public final class Partial<K, A> extends Tuple5<K, A, Long, Long, Boolean> {
  private static final long serialVersionUID = 1L;

  /** For Flink's serializer. */
  public Partial() {}

  /** For an aggregate that has no window in event time. */
  Partial(K key, A accumulator) {
    super(key, accumulator, 0L, 0L, false);
  }

  /**
   * Makes this another partial, and keeps the boxes of its window's bounds if it can. {@code late}
   * says that the watermark had passed the window when the record came.
   */
  Partial<K, A> become(K key, A accumulator, TimeWindow window, boolean late) {
    if (f2 == null || f2 != window.getStart() || f3 != window.getEnd()) {
      f2 = window.getStart();
      f3 = window.getEnd();
    }
    f0 = key;
    f1 = accumulator;
    f4 = late;
    return this;
  }

  static <K, A> TypeInformation<Partial<K, A>> type(
      TypeInformation<K> key, TypeInformation<A> accumulator) {
    Class<Partial<K, A>> type = (Class<Partial<K, A>>) (Class<?>) Partial.class;
    return new TupleTypeInfo<>(type, key, accumulator, Types.LONG, Types.LONG, Types.BOOLEAN);
  }

  K key() {
    return f0;
  }

  A accumulator() {
    return f1;
  }

  TimeWindow window() {
    return new TimeWindow(f2, f3);
  }

  boolean isLate() {
    return f4;
  }
}
