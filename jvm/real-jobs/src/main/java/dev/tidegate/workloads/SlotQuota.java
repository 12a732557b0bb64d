package dev.tidegate.workloads;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/**
 * Gives each slot a share of a core, so that real work scales with parallelism on a small machine.
 * It is a metrics reporter because Flink tells those of an operator's metrics on the task's own
 * thread. The tasks of one job with one subtask index share a cgroup (v1) below {@code folder}.
 */
public final class SlotQuota implements MetricReporterFactory, MetricReporter {
  private static final long PERIOD_MICROS = 50_000;
  /** A task restores its state and loads its classes first, which would take minutes within the quota. */
  private static final long FREE_RECORDS = 100;
  /** A task that is not yet confined does a second of its slot's work in about this time. */
  private static final long CONFINE_EVERY_MILLIS = 20;

  private record Task(String thread, String slot) {}

  private final Map<Counter, Task> starting = new ConcurrentHashMap<>();
  private final Map<Path, Set<String>> confined = new HashMap<>();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private Path folder;
  private long quotaMicros;

  @Override
  public MetricReporter createMetricReporter(Properties properties) {
    return new SlotQuota();
  }

  @Override
  public void open(MetricConfig config) {
    folder = Path.of(config.getProperty("folder"));
    // YAML makes it a number, which the typed getters take for a missing value.
    quotaMicros = Math.round(PERIOD_MICROS * Double.parseDouble(config.get("cores").toString()));
    timer.scheduleWithFixedDelay(this::confineStarted, 0, CONFINE_EVERY_MILLIS, TimeUnit.MILLISECONDS);
    timer.scheduleWithFixedDelay(this::releaseOthers, 0, 1, TimeUnit.SECONDS);
  }

  @Override
  public void close() {
    timer.shutdownNow();
  }

  @Override
  public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
    if (!name.equals("numRecordsIn") || !(metric instanceof Counter records)) {
      return;
    }
    Map<String, String> scope = group.getAllVariables();
    if (scope.containsKey("<operator_id>")) {
      try {
        String thread = Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString();
        starting.put(records, new Task(thread, scope.get("<job_id>") + "-" + scope.get("<subtask_index>")));
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  @Override
  public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {
    starting.remove(metric);
  }

  private void confineStarted() {
    starting.forEach(
        (records, task) -> {
          if (records.getCount() >= FREE_RECORDS) {
            starting.values().removeIf(task::equals);
            confine(task);
          }
        });
  }

  private void confine(Task task) {
    Path group = folder.resolve(task.slot());
    try {
      if (!Files.exists(group)) {
        Files.createDirectory(group);
        Files.writeString(group.resolve("cpu.cfs_period_us"), Long.toString(PERIOD_MICROS));
        Files.writeString(group.resolve("cpu.cfs_quota_us"), Long.toString(quotaMicros));
      }
      Files.writeString(group.resolve("tasks"), task.thread());
      confined.computeIfAbsent(group, it -> new HashSet<>()).add(task.thread());
    } catch (IOException error) {
      System.err.println("Thread " + task.thread() + " has ended, or runs without a quota: " + error);
    }
  }

  /** A thread is born in its parent's cgroup, and some that a task starts serve every job, as RocksDB's do. */
  private void releaseOthers() {
    confined.forEach(
        (group, tasks) -> {
          try {
            Set<String> members = new HashSet<>(Files.readAllLines(group.resolve("tasks")));
            tasks.retainAll(members);
            members.removeAll(tasks);
            for (String thread : members) {
              Files.writeString(folder.resolveSibling("tasks"), thread);
            }
          } catch (IOException error) {
            System.err.println("A thread of " + group + " was not released, and may have ended: " + error);
          }
        });
  }
}
