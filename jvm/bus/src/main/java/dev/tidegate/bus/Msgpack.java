package dev.tidegate.bus;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.msgpack.value.Value;
import org.msgpack.value.ValueFactory;

/** Builds and reads the maps that stand for the structs in {@code proto-schemas}. */
public final class Msgpack {
  private Msgpack() {}

  /** Takes names and values in turn. Every number is cut to an integer, and null becomes nil. */
  public static Value fields(Object... pairs) {
    return ValueFactory.newMap(Stream.of(pairs).map(Msgpack::valueOf).toArray(Value[]::new));
  }

  /** A field of a map, or nil if it has none of that name. */
  public static Value field(Value map, String name) {
    return map.asMapValue().map().getOrDefault(valueOf(name), ValueFactory.newNil());
  }

  private static Value valueOf(Object it) {
    if (it instanceof Value value) {
      return value;
    } else if (it instanceof String text) {
      return ValueFactory.newString(text);
    } else if (it instanceof Boolean flag) {
      return ValueFactory.newBoolean(flag);
    } else if (it instanceof Number number) {
      return ValueFactory.newInteger(number.longValue());
    } else if (it instanceof List<?> list) {
      return ValueFactory.newArray(list.stream().map(Msgpack::valueOf).toList());
    } else if (it instanceof Map<?, ?> map) {
      return fields(
          map.entrySet().stream()
              .flatMap(entry -> Stream.<Object>of(entry.getKey(), entry.getValue()))
              .toArray());
    }
    return ValueFactory.newNil();
  }
}
