package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.fields;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.LongSupplier;
import org.apache.storm.hooks.BaseTaskHook;
import org.apache.storm.hooks.info.BoltExecuteInfo;
import org.apache.storm.hooks.info.EmitInfo;
import org.apache.storm.hooks.info.SpoutAckInfo;
import org.apache.storm.serialization.KryoValuesSerializer;
import org.apache.storm.task.TopologyContext;
import org.msgpack.value.Value;

/**
 * Counts what one task executes and sends to each other task. Name it in {@code
 * topology.auto.task.hooks}.
 *
 * <p>A spout can report its backlog with {@code context.setTaskData("tidegate.backlog", supplier)},
 * where the supplier is a {@link LongSupplier} that another thread may call.
 */
public final class TaskHook extends BaseTaskHook {
  private static final int EXECUTED = 0;
  private static final int EMITTED = 1;
  private static final int ACKED = 2;
  private static final int TIMED = 3;
  private static final int TIMED_MS = 4;
  /** One tuple in this many is serialized, to learn its size. */
  private static final int WEIGHED_EVERY = 64;
  /** The task, the stream and the anchors that travel with each tuple. */
  private static final int HEADER_BYTES = 26;

  /** Only the executor's thread writes this and {@code sent}, so it needs no atomic addition. */
  private final AtomicLongArray counters = new AtomicLongArray(5);
  /** Bytes, by the receiving task. */
  private AtomicLongArray sent;
  private final Map<String, Weight> weights = new HashMap<>();
  private Map<String, Object> conf;
  private TopologyContext context;
  private KryoValuesSerializer serializer;
  private volatile long thread = -1;
  private volatile boolean unserializable;
  private volatile boolean unanchored;
  private volatile LongSupplier backlog;

  private static final class Weight {
    long seen;
    long bytes;
  }

  /** Such as {@code __ack_init} and {@code $checkpoint}. */
  static boolean isStormsOwn(String stream) {
    return stream.startsWith("__") || stream.startsWith("$");
  }

  @Override
  public void prepare(Map<String, Object> conf, TopologyContext context) {
    this.conf = conf;
    this.context = context;
    sent = new AtomicLongArray(context.getTaskToComponent().size() + 1);
    if (context.getThisTaskId() > 0) {
      WorkerReporter.add(conf, context, this);
    }
  }

  @Override
  public void cleanup() {
    WorkerReporter.remove(this);
  }

  @Override
  public void emit(EmitInfo info) {
    long bytes = weigh(info.stream, info.values);
    for (Integer task : info.outTasks) {
      if (task != null && task > 0 && task < sent.length()) {
        add(sent, task, bytes);
      }
    }
    add(counters, EMITTED, isStormsOwn(info.stream) ? 0 : 1);
  }

  @Override
  public void boltExecute(BoltExecuteInfo info) {
    if (isStormsOwn(info.tuple.getSourceStreamId())) {
      return;
    }
    noteThread();
    add(counters, EXECUTED, 1);
    if (!unanchored && info.tuple.getMessageId().getAnchorsToIds().isEmpty()) {
      unanchored = true;
    }
    // Storm marks an execution that it did not time with -1.
    if (info.executeLatencyMs != null && info.executeLatencyMs >= 0) {
      add(counters, TIMED, 1);
      add(counters, TIMED_MS, info.executeLatencyMs);
    }
  }

  @Override
  public void spoutAck(SpoutAckInfo info) {
    add(counters, ACKED, 1);
  }

  private static void add(AtomicLongArray array, int at, long amount) {
    array.setRelease(at, array.getPlain(at) + amount);
  }

  /** Hooks are prepared on another thread than the one that runs their task. */
  private void noteThread() {
    if (thread < 0) {
      thread = Thread.currentThread().getId();
      backlog = context.getTaskData("tidegate.backlog") instanceof LongSupplier it ? it : null;
    }
  }

  private long weigh(String stream, List<Object> values) {
    noteThread();
    Weight weight = weights.computeIfAbsent(stream, it -> new Weight());
    if (weight.seen++ % WEIGHED_EVERY == 0 && !unserializable) {
      try {
        serializer = serializer == null ? new KryoValuesSerializer(conf) : serializer;
        weight.bytes = HEADER_BYTES + serializer.serialize(values).length;
      } catch (RuntimeException e) {
        unserializable = true;
      }
    }
    return weight.bytes;
  }

  /** Whether this is that task's hook, and its {@code open} or {@code prepare} has returned. */
  boolean isPrepared(int task) {
    if (context.getThisTaskId() != task) {
      return false;
    }
    try {
      // Storm has no method that tells.
      Field prepared = TopologyContext.class.getDeclaredField("openOrPrepareWasCalled");
      prepared.setAccessible(true);
      return ((AtomicBoolean) prepared.get(context)).get();
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException("this release of Storm is not supported", e);
    }
  }

  Value report() {
    List<Integer> to = new ArrayList<>();
    List<Long> bytes = new ArrayList<>();
    for (int task = 1; task < sent.length(); task++) {
      if (sent.get(task) > 0) {
        to.add(task);
        bytes.add(sent.get(task));
      }
    }
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long id = thread;
    return fields(
        "task", context.getThisTaskId(),
        "cpu_us", id < 0 ? 0 : Math.max(0, threads.getThreadCpuTime(id) / 1000),
        "allocated_bytes", id < 0 ? 0 : Math.max(0, threads.getThreadAllocatedBytes(id)),
        "executed", counters.get(EXECUTED),
        "emitted", counters.get(EMITTED),
        "acked", counters.get(ACKED),
        "timed", counters.get(TIMED),
        "timed_ms", counters.get(TIMED_MS),
        "backlog", backlog == null ? null : (Object) Math.max(0, backlog.getAsLong()),
        "unserializable", unserializable,
        "unanchored", unanchored,
        "sent_to", to,
        "sent_bytes", bytes);
  }
}
