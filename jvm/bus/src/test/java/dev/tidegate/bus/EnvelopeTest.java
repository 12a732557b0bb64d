package dev.tidegate.bus;

import static dev.tidegate.bus.Msgpack.fields;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;
import org.msgpack.value.Value;

class EnvelopeTest {
  @Test
  void onlyTheKnownFormatIsOpened() throws IOException {
    Value body = fields("receivers", 3);
    assertEquals(body, Envelope.open(Envelope.wrap(body)));
    try (MessageBufferPacker packer = MessagePack.newDefaultBufferPacker()) {
      packer.packValue(fields("format", 2, "body", body));
      byte[] newer = packer.toByteArray();
      IOException error = assertThrows(IOException.class, () -> Envelope.open(newer));
      assertTrue(error.getMessage().contains("format 2"), error.getMessage());
    }
  }
}
