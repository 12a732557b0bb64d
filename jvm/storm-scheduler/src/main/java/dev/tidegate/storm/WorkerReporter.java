package dev.tidegate.storm;

import static dev.tidegate.bus.Msgpack.fields;

import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.lang.management.MemoryUsage;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;
import org.apache.storm.task.TopologyContext;
import org.msgpack.value.Value;

/** Answers Tidegate's surveys for all the tasks of this process, over one connection. */
final class WorkerReporter {
  private static final List<TaskHook> HOOKS = new CopyOnWriteArrayList<>();
  static final long ID = ThreadLocalRandom.current().nextLong();
  private static boolean started;

  private WorkerReporter() {}

  static synchronized void add(Map<String, Object> conf, TopologyContext context, TaskHook hook) {
    HOOKS.add(hook);
    if (!started) {
      started = true;
      WorkerAgent.awaitNimbus();
      Map<String, Function<Value, Value>> handlers =
          Map.of("workers", request -> report(context), "pause", WorkerAgent::obey);
      if (Link.serve(conf, "this worker is not measured", handlers).isEmpty()) {
        WorkerAgent.LEASE.end();
      }
    }
  }

  static void remove(TaskHook hook) {
    HOOKS.remove(hook);
  }

  static boolean isPrepared(int task) {
    return HOOKS.stream().anyMatch(hook -> hook.isPrepared(task));
  }

  private static Value report(TopologyContext context) {
    OperatingSystemMXBean system = (OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    return fields(
        "topology", context.getStormId(),
        "id", ID,
        "port", context.getThisWorkerPort(),
        "up_ms", ManagementFactory.getRuntimeMXBean().getUptime(),
        "cpu_us", Math.max(0, system.getProcessCpuTime() / 1000),
        "live_bytes", liveBytes(),
        "heap_bytes", Runtime.getRuntime().maxMemory(),
        "tasks", HOOKS.stream().map(TaskHook::report).toList());
  }

  /** The old generation counts in full, since it may not have been collected for a long time. */
  private static long liveBytes() {
    long bytes = 0;
    for (MemoryPoolMXBean pool : ManagementFactory.getMemoryPoolMXBeans()) {
      MemoryUsage usage = pool.isUsageThresholdSupported() ? pool.getUsage() : pool.getCollectionUsage();
      bytes += pool.getType() == MemoryType.HEAP && usage != null ? usage.getUsed() : 0;
    }
    return bytes;
  }
}
