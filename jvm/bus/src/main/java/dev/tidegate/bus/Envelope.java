package dev.tidegate.bus;

import static dev.tidegate.bus.Msgpack.field;
import static dev.tidegate.bus.Msgpack.fields;

import java.io.IOException;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;
import org.msgpack.core.MessageUnpacker;
import org.msgpack.value.Value;

/** The msgpack map that every message on the bus travels in. */
public final class Envelope {
  private static final int FORMAT = 1;

  private Envelope() {}

  public static byte[] wrap(Value body) throws IOException {
    try (MessageBufferPacker packer = MessagePack.newDefaultBufferPacker()) {
      packer.packValue(fields("format", FORMAT, "trace", null, "body", body));
      return packer.toByteArray();
    }
  }

  /** The body. Bytes that are no envelope may also raise msgpack's unchecked exceptions. */
  public static Value open(byte[] bytes) throws IOException {
    try (MessageUnpacker unpacker = MessagePack.newDefaultUnpacker(bytes)) {
      Value envelope = unpacker.unpackValue();
      long format = field(envelope, "format").asIntegerValue().asLong();
      if (format != FORMAT) {
        throw new IOException(
            "a message has format " + format + ", and this jar reads " + FORMAT + ": upgrade it");
      }
      return field(envelope, "body");
    }
  }
}
