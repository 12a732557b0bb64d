package dev.tidegate.workloads;

import dev.tidegate.spark.ElasticReceivers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.SparkConf;
import org.apache.spark.streaming.Durations;
import org.apache.spark.streaming.api.java.JavaStreamingContext;

/**
 * Reads a queue that fills on a schedule, on two executor processes, and audits the result. The
 * options are listed in docs/workloads.md.
 */
@SuppressWarnings("deprecation") // Spark has deprecated DStreams as a whole.
public final class QueueApp {
  // Static, because a checkpoint serializes the functions that use it.
  private static Ledger ledger;

  private QueueApp() {}

  public static void main(String[] args) {
    try {
      run(new Options(args));
    } catch (Exception e) {
      e.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static void run(Options options) throws Exception {
    Path log = Files.createDirectories(Path.of(options.text("log")));
    ledger = new Ledger(options.text("schedule"), log);
    boolean logged = options.flag("wal");
    double rate = options.number("read-rate", 500);
    double processMillis = options.number("process-ms", 0);
    int receivers = (int) options.number("receivers", 1);
    int most = (int) options.number("most", 6);
    SparkConf conf =
        cluster()
            .setAppName(options.text("name", "clicks"))
            .set("spark.streaming.receiver.writeAheadLog.enable", Boolean.toString(logged));
    String dataDir = options.text("data-dir", null);
    if (dataDir != null) {
      conf.set("spark.tidegate.data-dir", dataDir);
    }
    for (String setting : options.text("conf", "").split(",")) {
      String[] pair = setting.split("=", 2);
      if (!setting.isEmpty()) {
        conf.set(pair[0], pair[1]);
      }
    }
    options.refuseUnread();

    JavaStreamingContext context = new JavaStreamingContext(conf, Durations.seconds(1));
    if (logged) {
      context.checkpoint(Files.createTempDirectory(log.toAbsolutePath(), "checkpoint").toString());
    }
    ElasticReceivers.of(context, new QueueReceiver(QueueServer.start(ledger), rate, logged))
        .initially(receivers)
        .atMost(most)
        .backlog(() -> ledger.backlog())
        .stream()
        .mapPartitions(records -> process(records, processMillis))
        .foreachRDD(batch -> ledger.output(batch.collect()));
    context.start();
    while (!ledger.isOver()) {
      Thread.sleep(100);
    }
    context.stop(true, true);
    ledger.writeAudit();
  }

  private static Iterator<Long> process(Iterator<Long> records, double millisEach)
      throws InterruptedException {
    List<Long> all = new ArrayList<>();
    records.forEachRemaining(all::add);
    Thread.sleep(Math.round(all.size() * millisEach));
    return all.iterator();
  }

  private static SparkConf cluster() {
    return new SparkConf()
        .setMaster("local-cluster[2,4,512]")
        .setJars(JavaStreamingContext.jarOfClass(QueueApp.class))
        .set("spark.executor.memory", "512m")
        .set("spark.executor.extraJavaOptions", "-XX:+UseSerialGC -XX:TieredStopAtLevel=1")
        .set("spark.driver.host", "127.0.0.1")
        .set("spark.ui.enabled", "false")
        .set("spark.master.rest.enabled", "false")
        .set("spark.log.level", "WARN")
        .set("spark.executor.syncLogLevel.enabled", "true")
        // Runs that start in the same second would share a folder under SPARK_HOME.
        .set("spark.deploy.appIdPattern", "app-%s-%04d-" + ProcessHandle.current().pid())
        // Receivers may hold every core of the executor that has a block.
        .set("spark.locality.wait", "0");
  }
}
