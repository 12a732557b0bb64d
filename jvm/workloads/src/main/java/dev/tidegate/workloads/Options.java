package dev.tidegate.workloads;

import java.util.HashMap;
import java.util.Map;

/** Command-line options of the form {@code --name value}. */
final class Options {
  private final Map<String, String> unread = new HashMap<>();

  Options(String... args) {
    for (int i = 0; i < args.length; i += 2) {
      if (!args[i].startsWith("--") || i + 1 == args.length) {
        throw new IllegalArgumentException("expected --name value, found " + args[i]);
      }
      unread.put(args[i].substring(2), args[i + 1]);
    }
  }

  String text(String name) {
    String value = unread.remove(name);
    if (value == null) {
      throw new IllegalArgumentException("--" + name + " is required");
    }
    return value;
  }

  String text(String name, String fallback) {
    return unread.containsKey(name) ? text(name) : fallback;
  }

  double number(String name, double fallback) {
    return Double.parseDouble(text(name, Double.toString(fallback)));
  }

  boolean flag(String name) {
    return Boolean.parseBoolean(text(name, "false"));
  }

  void refuseUnread() {
    if (!unread.isEmpty()) {
      throw new IllegalArgumentException("unknown options: " + unread.keySet());
    }
  }
}
