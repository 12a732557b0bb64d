package dev.tidegate.bus;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.nats.client.Options;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BusSettingsTest {
  private static final String ADDRESS = "nats://127.0.0.1:4333";

  @TempDir Path folder;

  /** The names are those after {@code tidegate.nats.}. */
  private static Options options(Map<String, Object> settings) throws IOException {
    Map<String, String> configuration =
        new HashMap<>(Map.of(BusSettings.URL, ADDRESS, "tidegate.data-dir", "not read"));
    settings.forEach((name, value) -> configuration.put("tidegate.nats." + name, value.toString()));
    return new BusSettings(configuration).options("test");
  }

  private static String refusal(String name, Object value) {
    return assertThrows(IOException.class, () -> options(Map.of(name, value))).getMessage();
  }

  private Path file(String text) throws IOException {
    return Files.writeString(Files.createTempFile(folder, "secret", ""), text);
  }

  @Test
  void keysOfTheEnginesConfigurationBecomeTheClientsProperties() throws IOException {
    Options options = options(Map.of("username", "job", "password-file", file("hunter2")));
    assertEquals(List.of(URI.create(ADDRESS)), options.getServers());
    assertEquals("job", new String(options.getUsernameChars()));
    assertEquals("hunter2", new String(options.getPasswordChars()));
  }

  @Test
  void aSecretLosesItsFinalNewlineAndKeepsItsSpaces() throws IOException {
    for (String text : List.of(" a b ", " a b \n", "\uFEFF a b \r\n")) {
      assertEquals(" a b ", new String(options(Map.of("token-file", file(text))).getTokenChars()));
    }
  }

  @Test
  void aStoreIsOpenedWithThePasswordInItsFile() throws Exception {
    KeyStore keys = KeyStore.getInstance("JKS");
    keys.load(null, null);
    Path store = folder.resolve("store.jks");
    try (OutputStream out = Files.newOutputStream(store)) {
      keys.store(out, "hunter2".toCharArray());
    }
    for (String name : List.of("keyStore", "trustStore")) {
      String key = name + "Password-file";
      assertNotNull(options(Map.of(name, store, key, file("hunter2\n"))).getSslContext());
      Map<String, Object> wrong = Map.of(name, store, key, file("hunter3"));
      assertThrows(IllegalStateException.class, () -> options(wrong));
    }
  }

  @Test
  void aSecretInTheConfigurationIsRefusedAndNotRepeated() {
    for (String name : List.of("token", "password", "keyStorePassword", "trustStorePassword")) {
      String said = refusal(name, "hunter2");
      assertTrue(said.endsWith(name + "-file") && !said.contains("hunter2"), said);
    }
    for (String name : List.of("url", "servers")) {
      for (String url : List.of("nats://hunter2@host", "a:1,job:hunter2@b:1")) {
        String said = refusal(name, url);
        assertTrue(said.contains("token-file") && !said.contains("hunter2"), said);
      }
    }
  }

  @Test
  void aMissingOrEmptyFileIsRefusedByItsPath() throws IOException {
    for (String name : List.of("token-file", "password-file", "credential.path", "keyStore")) {
      for (Path path : List.of(folder.resolve("absent"), folder, file(""), file("\n"))) {
        assertTrue(refusal(name, path).contains(path.toString()), name + " " + path);
      }
    }
  }

  @Test
  void withoutAnAddressNoServerIsTried() {
    assertFalse(new BusSettings(Map.of("tidegate.nats.token-file", "token")).isSet());
  }
}
