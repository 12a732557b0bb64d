package dev.tidegate.topologies;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.StormSubmitter;
import org.apache.storm.spout.CheckPointState;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseWindowedBolt.Count;
import org.apache.storm.tuple.Fields;

/** Submits a topology, or audits it. The options are listed in docs/workloads.md. */
public final class Topologies {
  private Topologies() {}

  public static void main(String[] args) throws Exception {
    Map<String, String> options = new HashMap<>();
    for (String argument : args) {
      String[] pair = argument.split("=", 2);
      options.put(pair[0], pair[1]);
    }
    Settings settings = Settings.of(options);
    if (options.containsKey("audit")) {
      System.out.println(Audit.of(settings));
    } else {
      submit(settings, options);
    }
  }

  private static void submit(Settings settings, Map<String, String> options) throws Exception {
    int width = Integer.parseInt(options.getOrDefault("executors", "4"));
    int tasks = Integer.parseInt(options.getOrDefault("tasks", Integer.toString(width)));
    int workers = Integer.parseInt(options.getOrDefault("workers", "4"));
    String state = options.getOrDefault("state", "none");
    Config conf = new Config();
    conf.setNumWorkers(workers);
    conf.setNumAckers(Integer.parseInt(options.getOrDefault("ackers", Integer.toString(workers))));
    conf.setMaxSpoutPending(Integer.parseInt(options.getOrDefault("pending", "200")));
    conf.put("tidegate.stateless", state.equals("none"));
    conf.put("tidegate.idempotent", options.containsKey("idempotent"));
    if (options.containsKey("timeout")) {
      conf.setMessageTimeoutSecs(Integer.parseInt(options.get("timeout")));
    }
    // Storm does not register the classes of its own checkpoints.
    conf.registerSerialization(CheckPointState.Action.class);
    conf.put(
        Config.TOPOLOGY_STATE_KRYO_REGISTER,
        List.of(CheckPointState.class.getName(), CheckPointState.State.class.getName()));
    if (state.equals("redis")) {
      conf.put(Config.TOPOLOGY_STATE_PROVIDER, "org.apache.storm.redis.state.RedisKeyValueStateProvider");
      conf.put(
          Config.TOPOLOGY_STATE_PROVIDER_CONFIG,
          "{\"jedisPoolConfig\":{\"host\":\"%s\",\"port\":%d,\"timeout\":30000}}"
              .formatted(settings.redisHost(), settings.redisPort()));
    }

    TopologyBuilder builder = new TopologyBuilder();
    int spouts = Integer.parseInt(options.getOrDefault("spouts", "2"));
    builder.setSpout("messages", new NumberedSpout(settings), spouts);
    String kind = options.get("kind");
    switch (kind) {
      case "sol" -> {
        builder.setBolt("first", new Bolts.Relay(settings), width).setNumTasks(tasks).shuffleGrouping("messages");
        builder.setBolt("second", new Bolts.Relay(settings), width).setNumTasks(tasks).shuffleGrouping("first");
      }
      case "rolling-sort" ->
          builder.setBolt("sort", new Bolts.Sort(settings), width).setNumTasks(tasks).shuffleGrouping("messages");
      case "word-count", "rolling-count" -> {
        builder
            .setBolt("split", new Bolts.Split(settings), width)
            .setNumTasks(tasks)
            .addConfiguration("tidegate.stateless", true)
            .shuffleGrouping("messages");
        int steps = kind.equals("word-count") ? 0 : 10;
        (state.equals("none")
                ? builder.setBolt("count", new Bolts.Count(settings, steps), width)
                : builder.setBolt("count", new Bolts.AuditedCount(settings), width))
            .setNumTasks(tasks)
            .fieldsGrouping("split", new Fields("text"));
      }
      default -> throw new IllegalArgumentException("unknown kind: " + kind);
    }
    switch (options.getOrDefault("extra", "none")) {
      case "none" -> {}
      case "tally" -> builder.setBolt("tally", new Bolts.Count(settings, 0), 1).shuffleGrouping("messages");
      case "window" ->
          builder.setBolt("window", new Bolts.Window().withTumblingWindow(Count.of(7)), 1).shuffleGrouping("messages");
      default -> throw new IllegalArgumentException("unknown extra: " + options.get("extra"));
    }
    StormSubmitter.submitTopology(settings.name(), conf, builder.createTopology());
  }
}
