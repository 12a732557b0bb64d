package dev.tidegate.bus;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** A file that holds one secret. An error names its path, and none of its content. */
final class SecretFile {
  private SecretFile() {}

  /** The text, without the byte order mark and the final newline that an editor may add. */
  static String read(Path path) throws IOException {
    String text;
    try {
      text = new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
    } catch (IOException e) {
      throw new IOException("cannot read " + path + " (" + e.getClass().getSimpleName() + ")", e);
    }
    if (text.isBlank()) {
      throw new IOException(path + " is empty");
    }
    return text.replaceAll("\\A\uFEFF|\r?\n\\z", "");
  }
}
