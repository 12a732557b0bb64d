package dev.tidegate.dkg;

import java.util.Collection;
import java.util.List;
import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingProcessingTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.WindowAssigner;
import org.apache.flink.streaming.api.windowing.triggers.EventTimeTrigger;
import org.apache.flink.streaming.api.windowing.triggers.Trigger;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.InstantiationUtil;

/** Which windows can be split, and how the merge finds a partial's window. */
final class Windows {
  private static final List<Class<?>> SPLITTABLE =
      List.of(
          TumblingEventTimeWindows.class,
          SlidingEventTimeWindows.class,
          TumblingProcessingTimeWindows.class,
          SlidingProcessingTimeWindows.class);

  private Windows() {}

  static void check(WindowAssigner<Object, TimeWindow> assigner) {
    if (!SPLITTABLE.contains(assigner.getClass())) {
      throw new IllegalArgumentException(
          "DKG takes Flink's tumbling and sliding windows, and not " + assigner + ". Use keyBy.");
    }
    if (assigner.isEventTime() && !firstWindows(assigner, 0).equals(firstWindows(assigner, 1))) {
      throw new IllegalArgumentException(
          "With a WindowStagger each instance has windows of its own, so the parts of a key could"
              + " not be merged. Remove the stagger, or use keyBy.");
    }
  }

  /** An assigner fixes its stagger at its first record, hence the copy. */
  private static Collection<TimeWindow> firstWindows(
      WindowAssigner<Object, TimeWindow> assigner, long now) {
    return InstantiationUtil.cloneUnchecked(assigner).assignWindows(now, 0, clockAt(now));
  }

  static WindowAssigner.WindowAssignerContext clockAt(long now) {
    return new WindowAssigner.WindowAssignerContext() {
      @Override
      public long getCurrentProcessingTime() {
        return now;
      }
    };
  }

  /** Assigns a partial to the one window that it was made for. */
  static final class Carried extends WindowAssigner<Object, TimeWindow> {
    private static final long serialVersionUID = 1L;

    @Override
    public Collection<TimeWindow> assignWindows(
        Object partial, long timestamp, WindowAssignerContext context) {
      return List.of(((Partial<?, ?>) partial).window());
    }

    @Override
    public Trigger<Object, TimeWindow> getDefaultTrigger() {
      return EventTimeTrigger.create();
    }

    @Override
    public TypeSerializer<TimeWindow> getWindowSerializer(ExecutionConfig config) {
      return new TimeWindow.Serializer();
    }

    @Override
    public boolean isEventTime() {
      return true;
    }
  }
}
