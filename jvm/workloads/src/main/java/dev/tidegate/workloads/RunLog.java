package dev.tidegate.workloads;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Function;
import org.apache.flink.api.common.TaskInfo;

/** The folder in which a job writes down what it did, independently of Flink's metrics. */
record RunLog(String folder) implements Serializable {
  /** A record reached the sink, with its key's count and checksum at that point. */
  record Receipt(long millis, long number, long count, long checksum) {}

  /** An operator began to run. */
  record Start(long millis, String operator, int parallelism) {}

  /** Clears what an earlier run left, and notes when this one's schedule starts. */
  void begin(long startMillis) throws IOException {
    Path directory = Files.createDirectories(Path.of(folder));
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(
            directory, "{*.receipts,*.starts,*.results,*.copies,*.meter,end}")) {
      for (Path file : files) {
        Files.delete(file);
      }
    }
    Files.writeString(directory.resolve("start"), Long.toString(startMillis));
  }

  /** The time in the file {@code start}, or in {@code end}, which a tester writes to stop the load. */
  Optional<Long> moment(String name) throws IOException {
    Path file = Path.of(folder, name);
    String text = Files.exists(file) ? Files.readString(file).strip() : "";
    return text.isEmpty() ? Optional.empty() : Optional.of(Long.parseLong(text));
  }

  /** Whether a tester has made the file {@code name}, to switch a fault on. */
  boolean marked(String name) {
    return Files.exists(Path.of(folder, name));
  }

  void started(String operator, TaskInfo task) {
    started(operator, task.getIndexOfThisSubtask(), task.getNumberOfParallelSubtasks());
  }

  void started(String operator, int instance, int parallelism) {
    if (instance == 0) {
      long now = System.currentTimeMillis();
      append(UUID.randomUUID(), "starts", now + "," + operator + "," + parallelism);
    }
  }

  /** Adds a line that must outlast a killed process. Each {@code writer} has a file of its own. */
  void append(UUID writer, String kind, String line) {
    try {
      Files.writeString(
          Path.of(folder, writer + "." + kind),
          line + "\n",
          StandardOpenOption.CREATE,
          StandardOpenOption.APPEND);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  List<Receipt> receipts() throws IOException {
    List<Receipt> receipts =
        read(
            "receipts",
            cells ->
                new Receipt(
                    Long.parseLong(cells[0]),
                    Long.parseLong(cells[1]),
                    Long.parseLong(cells[2]),
                    Long.parseLong(cells[3])));
    receipts.sort(Comparator.comparingLong(Receipt::millis));
    return receipts;
  }

  List<Start> starts() throws IOException {
    List<Start> starts =
        read(
            "starts",
            cells -> new Start(Long.parseLong(cells[0]), cells[1], Integer.parseInt(cells[2])));
    starts.sort(Comparator.comparingLong(Start::millis));
    return starts;
  }

  Writer newFile(String kind) throws IOException {
    Path directory = Files.createDirectories(Path.of(folder));
    return Files.newBufferedWriter(directory.resolve(UUID.randomUUID() + "." + kind));
  }

  <T> List<T> read(String kind, Function<String[], T> parse) throws IOException {
    List<T> rows = new ArrayList<>();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(Path.of(folder), "*." + kind)) {
      for (Path file : files) {
        String text = Files.readString(file);
        // The writer may be in the middle of its last line, or have been killed there.
        String whole = text.substring(0, text.lastIndexOf('\n') + 1);
        whole.lines().forEach(line -> rows.add(parse.apply(line.split(","))));
      }
    }
    return rows;
  }
}
