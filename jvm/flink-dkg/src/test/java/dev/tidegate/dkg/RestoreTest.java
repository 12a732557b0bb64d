package dev.tidegate.dkg;

import static dev.tidegate.dkg.Fixtures.LATE;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.tidegate.dkg.Fixtures.CountAndSum;
import dev.tidegate.dkg.Fixtures.Label;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Every record is counted across a restore, from this version's state and from that of 0.1.0. */
@Timeout(180)
class RestoreTest {
  private static final List<String> KEYS = IntStream.range(0, 12).mapToObj(it -> "k" + it).toList();
  private static final long[] BEFORE = {10, 110, 120, 130, 1010, 1020};
  private static final long[] IN_FLIGHT = {140, 150, 1030};
  /** 210 is behind the watermark at the snapshot, which Flink forgets in a restore. */
  private static final long[] AFTER = {210, 1040, 1050};

  private static final long END = 10_000;

  @TempDir Path folder;
  private MiniCluster cluster;
  private List<Probe> probes;

  /** Writes the snapshots in {@code resources/0.1.0} to a folder, if run with that release's jar. */
  public static void main(String[] args) throws Exception {
    RestoreTest test = new RestoreTest();
    test.folder = Files.createTempDirectory("dkg");
    test.start();
    for (String kind : List.of("savepoint", "unaligned")) {
      Path copy = Files.createDirectories(Path.of(args[0], kind)).resolve("_metadata");
      Files.copy(test.snapshot(kind).resolve("_metadata"), copy, StandardCopyOption.REPLACE_EXISTING);
    }
    test.stop();
  }

  @BeforeEach
  void start() throws Exception {
    Configuration loopback = Configuration.fromMap(Map.of("rest.bind-port", "0"));
    cluster =
        new MiniCluster(
            new MiniClusterConfiguration.Builder()
                .setConfiguration(loopback)
                .setCommonBindAddress("127.0.0.1")
                .setNumSlotsPerTaskManager(8)
                .build());
    cluster.start();
  }

  @AfterEach
  void stop() throws Exception {
    cluster.close();
  }

  /** Windows without and with allowed lateness, and a running aggregate. */
  private JobID submit(int parallelism, SavepointRestoreSettings restore) throws Exception {
    Map<String, String> settings =
        Map.of(
            "execution.checkpointing.interval", "1000h",
            "execution.checkpointing.unaligned.enabled", "true",
            "execution.checkpointing.dir", folder.toUri().toString(),
            "execution.checkpointing.externalized-checkpoint-retention", "RETAIN_ON_CANCELLATION",
            "execution.checkpointing.data-inline-threshold", "1mb");
    StreamExecutionEnvironment env = new StreamExecutionEnvironment(Configuration.fromMap(settings));
    DataStream<Tuple2<String, Long>> source = Script.on(env.setParallelism(parallelism));
    probes = new ArrayList<>();
    for (int lateness : List.of(0, 150)) {
      String name = "lateness " + lateness;
      DataStream<String> results =
          Fixtures.shuffled(name, source)
              .window(TumblingEventTimeWindows.of(Duration.ofMillis(100)))
              .allowedLateness(Duration.ofMillis(lateness))
              .sideOutputLateData(LATE)
              .aggregate(new CountAndSum(), new Label());
      probes.add(new Probe(name, results));
    }
    probes.add(new Probe("running", Fixtures.shuffled("running", source).aggregate(new CountAndSum())));
    JobGraph graph = env.getStreamGraph().getJobGraph();
    graph.setSavepointRestoreSettings(restore);
    return cluster.submitJob(graph).get().getJobID();
  }

  private static void play(long... times) {
    LongStream.of(times).forEach(time -> KEYS.forEach(key -> Script.record(key, time)));
  }

  /**
   * The first window has fired. In the unaligned checkpoint, partials, a watermark and the news of
   * idleness are on their way to the merge. In the savepoint, that watermark has not been emitted.
   */
  private Path snapshot(String kind) throws Exception {
    JobID job = submit(3, SavepointRestoreSettings.none());
    boolean unaligned = kind.equals("unaligned");
    probes.forEach(probe -> probe.block(unaligned));
    play(BEFORE);
    Script.watermark(100);
    for (Probe probe : probes) {
      probe.recordsAt(100);
    }
    play(IN_FLIGHT);
    if (unaligned) {
      Script.watermark(500);
    }
    Script.idle();
    CompletableFuture<String> path;
    if (unaligned) {
      // Nothing shows from outside that a buffer, or the barrier, has reached a blocked task.
      Thread.sleep(2000);
      path = cluster.triggerCheckpoint(job);
      Thread.sleep(2000);
      probes.forEach(probe -> probe.block(false));
    } else {
      Probe.until(() -> probes.stream().allMatch(Probe::isIdle));
      path = cluster.triggerSavepoint(job, folder.toUri().toString(), false, SavepointFormatType.CANONICAL);
    }
    Path snapshot = Path.of(URI.create(path.get()));
    probes.forEach(probe -> assertEquals(Set.of(100L), probe.watermarksAtBarriers()));
    cluster.cancelJob(job).get();
    cluster.requestJobResult(job).get();
    return snapshot;
  }

  @ParameterizedTest
  @CsvSource({
    "0.1.0, savepoint, 2", "0.1.0, unaligned, 3", "0.1.0, unaligned, 5",
    "this, savepoint, 5", "this, unaligned, 3", "this, unaligned, 2"
  })
  void everyRecordIsCounted(String version, String kind, int parallelism) throws Exception {
    Path snapshot =
        version.equals("this")
            ? snapshot(kind)
            : Path.of(getClass().getResource("/" + version + "/" + kind).toURI());
    submit(parallelism, SavepointRestoreSettings.forPath(snapshot.toUri().toString(), false));
    play(AFTER);
    Script.watermark(END);

    Map<String, String> windows = new TreeMap<>();
    Map<String, String> totals = new TreeMap<>();
    for (String key : KEYS) {
      Map<String, long[]> sums = new HashMap<>();
      long[] total = new long[2];
      for (long[] times : List.of(BEFORE, IN_FLIGHT, AFTER)) {
        for (long time : times) {
          String window = key + " " + (time / 100 + 1) * 100;
          new CountAndSum().add(Tuple2.of(key, time), sums.computeIfAbsent(window, any -> new long[2]));
          new CountAndSum().add(Tuple2.of(key, time), total);
        }
      }
      sums.remove(key + " 100");
      sums.forEach((window, sum) -> windows.put(window, List.of(sum[0]) + "" + sum[1]));
      totals.put(key, "(" + key + "," + total[0] + " " + total[1] + ")");
    }
    assertEquals(windows, Fixtures.firings(probes.get(0).recordsAt(END)));
    assertEquals(windows, Fixtures.firings(probes.get(1).recordsAt(END)));
    List<String> running = probes.get(2).recordsAt(END);
    assertEquals(List.copyOf(totals.values()), totals.values().stream().filter(running::contains).toList());
  }
}
