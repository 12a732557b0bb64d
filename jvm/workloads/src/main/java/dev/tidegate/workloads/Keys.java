package dev.tidegate.workloads;

import java.io.IOException;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/** The key of each record, from its number alone. docs/workloads.md has the notation. */
final class Keys implements Serializable {
  private static final long serialVersionUID = 1L;
  static final String HOT_PREFIX = "hot-";
  private static final String[] NAMES =
      IntStream.range(0, 10_000).mapToObj(key -> "key-" + key).toArray(String[]::new);

  private interface Draw extends Serializable {
    String keyOf(long number);
  }

  private record Phase(Draw draw, long records) implements Serializable {}

  private final ArrayList<Phase> phases = new ArrayList<>();
  private long cycle;

  /** Reads phases such as {@code even@5000,hot:a:0.5@20000}, which repeat. */
  Keys(String text) throws IOException {
    for (String phase : text.split(",")) {
      String[] parts = phase.split("@");
      long records = parts.length > 1 ? Long.parseLong(parts[1]) : 1L << 50;
      phases.add(new Phase(draw(parts[0].split(":", 2)), records));
      cycle += records;
    }
  }

  String keyOf(long number) {
    long left = number % cycle;
    for (Phase phase : phases) {
      if (left < phase.records()) {
        return phase.draw().keyOf(number);
      }
      left -= phase.records();
    }
    throw new IllegalStateException("the phases make up the cycle");
  }

  private static Draw draw(String[] words) throws IOException {
    return switch (words[0]) {
      case "even" -> even(words.length > 1 ? Integer.parseInt(words[1]) : NAMES.length);
      case "hot" -> hot(words[1].split(":"));
      case "zipf" -> zipf(Double.parseDouble(words[1]));
      case "file" -> inTurn(Files.readAllLines(Path.of(words[1])).toArray(String[]::new));
      default -> throw new IllegalArgumentException(words[0] + " is not even, hot, zipf or file");
    };
  }

  private static Draw even(int keys) {
    return number -> {
      int key = new SplittableRandom(number).nextInt(keys);
      return key < NAMES.length ? NAMES[key] : "key-" + key;
    };
  }

  private static Draw hot(String[] nameAndShare) {
    String key = HOT_PREFIX + nameAndShare[0];
    double share = Double.parseDouble(nameAndShare[1]);
    return number -> {
      SplittableRandom random = new SplittableRandom(number);
      return random.nextDouble() < share ? key : NAMES[random.nextInt(NAMES.length)];
    };
  }

  private static Draw zipf(double exponent) {
    double[] upTo = new double[NAMES.length];
    Arrays.setAll(upTo, rank -> Math.pow(rank + 1, -exponent));
    Arrays.parallelPrefix(upTo, Double::sum);
    return number -> {
      double drawn = new SplittableRandom(number).nextDouble(upTo[upTo.length - 1]);
      int at = Arrays.binarySearch(upTo, drawn);
      return NAMES[at < 0 ? -at - 1 : at];
    };
  }

  private static Draw inTurn(String[] keys) {
    return number -> keys[(int) (number % keys.length)];
  }
}
