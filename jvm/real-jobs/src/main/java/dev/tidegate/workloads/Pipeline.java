package dev.tidegate.workloads;

import java.util.Arrays;
import java.util.List;
import java.util.Locale;

/** One of the six real jobs under a name, which is also the prefix of its topics. */
record Pipeline(String name, Kind kind) {
  /** Of each input topic. Record {@code n} of a topic is at offset {@code n / 12} of partition {@code n % 12}. */
  static final int PARTITIONS = 12;

  enum Kind {
    FILTER,
    TOP_N,
    JOIN,
    INTERVAL_JOIN,
    DEDUP,
    TRANSACTIONAL
  }

  /** Reads {@code NAME:KIND}, such as {@code best-sellers:top-n}. */
  static Pipeline parse(String text) {
    String[] parts = text.split(":");
    if (parts.length != 2) {
      throw new IllegalArgumentException("\"" + text + "\" is not a job; write NAME:KIND");
    }
    return new Pipeline(parts[0], Kind.valueOf(parts[1].toUpperCase(Locale.ROOT).replace('-', '_')));
  }

  static List<Pipeline> parseAll(String text) {
    return Arrays.stream(text.split(",")).map(Pipeline::parse).toList();
  }

  String orders() {
    return name + "-orders";
  }

  String payments() {
    return name + "-payments";
  }

  String results() {
    return name + "-results";
  }

  List<String> inputs() {
    boolean joins = kind == Kind.JOIN || kind == Kind.INTERVAL_JOIN;
    return joins ? List.of(orders(), payments()) : List.of(orders());
  }
}
