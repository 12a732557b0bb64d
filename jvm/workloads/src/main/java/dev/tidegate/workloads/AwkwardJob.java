package dev.tidegate.workloads;


/** Small jobs that are unsafe or useless to rescale, or hard to read. {@code --case} picks one. */
public final class AwkwardJob {
  private AwkwardJob() {}

  public static void main(String[] args) throws Exception {
    Options options = new Options(args);
    String name = options.text("case");
    Parts parts = Parts.begin(options);
    add(name, parts);
    String jobName = options.text("name", name);
    // Last, so that it overrides what the case has set.
    for (String setting : options.text("set", "").split(";")) {
      if (!setting.isEmpty()) {
        parts.set(setting);
      }
    }
    options.refuseUnread();
    parts.env().executeAsync(jobName);
  }

  private static void add(String name, Parts parts) {
    switch (name) {
      case "plain" -> parts.workOn(parts.arrivals().rebalance());
      case "legacy-source" -> LegacySource.add(parts);
      case "iterator-source" -> SourceCases.iterator(parts);
      case "socket-source" -> SourceCases.socket(parts);
      case "no-replay" -> SourceCases.noReplay(parts);
      case "bounded-side" -> SourceCases.boundedSide(parts);
      case "pinned-sink" -> EdgeCases.pinnedSink(parts);
      case "custom-partitioner" -> EdgeCases.customPartitioner(parts);
      case "global" -> parts.workOn(parts.arrivals().global());
      case "rescale" -> parts.workOn(parts.arrivals().rescale());
      case "reinterpreted" -> EdgeCases.reinterpreted(parts);
      case "unaligned" -> EdgeCases.unaligned(parts);
      case "fan-out" -> FanOut.toBoth(parts);
      case "side-output" -> FanOut.bySideOutput(parts);
      case "capped-lookup" -> CappedLookup.add(parts);
      case "failing-checkpoints" -> FailingCheckpoints.add(parts);
      case "stalled-watermark" -> StalledWatermark.ofOneInput(parts);
      case "silent-subtask" -> StalledWatermark.ofOneSubtask(parts);
      case "crash-loop" -> CrashLoop.add(parts);
      default -> throw new IllegalArgumentException("there is no case " + name);
    }
  }
}
