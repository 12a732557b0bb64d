package dev.tidegate.bus;

import io.nats.client.ErrorListener;
import io.nats.client.Options;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;

/**
 * How to reach Tidegate's bus, from an engine's configuration. Engines show that in their pages,
 * APIs and logs, so it may only name the files that hold secrets.
 */
public record BusSettings(Map<String, String> configuration) {
  public static final String URL = "tidegate.nats.url";
  private static final String DATA_DIR = "tidegate.data-dir";
  private static final String PREFIX = "tidegate.nats.";
  private static final String FILE_SUFFIX = "-file";

  /** The client's properties that are secrets. Each is read from the file that NAME-file names. */
  private static final List<String> SECRETS =
      List.of("token", "password", "keyStorePassword", "trustStorePassword");

  /** Its properties that hold URLs, which can have a login. */
  private static final List<String> ADDRESSES = List.of("url", "servers");

  /** Its properties that name files, which it reads itself without saying which one failed. */
  private static final List<String> FILES = List.of("credential.path", "keyStore", "trustStore");

  public boolean isSet() {
    return configuration.containsKey(URL) || configuration.containsKey(DATA_DIR);
  }

  /**
   * Read anew for each connection, because secrets are rotated, and {@code tidegate up} takes a new
   * port at each start.
   */
  Options options(String client) throws IOException {
    Properties properties = clientProperties();
    Optional<char[]> token = secret("token");
    if (!configuration.containsKey(URL)) {
      Path folder = Path.of(configuration.get(DATA_DIR), "nats");
      properties.put(Options.PROP_URL, SecretFile.read(folder.resolve("url")));
      token = Optional.of(SecretFile.read(folder.resolve("token")).toCharArray());
    }
    Options.Builder builder = new Options.Builder(properties);
    // Given as properties, these would lose the spaces at their ends.
    token.ifPresent(builder::token);
    char[] username = configuration.getOrDefault(PREFIX + "username", "").toCharArray();
    secret("password").ifPresent(password -> builder.userInfo(username, password));
    secret("keyStorePassword").ifPresent(builder::keystorePassword);
    secret("trustStorePassword").ifPresent(builder::truststorePassword);
    return builder
        .connectionName(client)
        .pingInterval(Duration.ofSeconds(5))
        .noReconnect()
        // Subscriber reports what goes wrong, once, where the client would at every attempt.
        .errorListener(new ErrorListener() {})
        .build();
  }

  private Properties clientProperties() throws IOException {
    Properties properties = new Properties();
    for (Map.Entry<String, String> setting : configuration.entrySet()) {
      if (setting.getKey().startsWith(PREFIX)) {
        String name = setting.getKey().substring(PREFIX.length());
        refuseIfSecret(name, setting.getValue());
        if (FILES.contains(name)) {
          SecretFile.read(Path.of(setting.getValue()));
        }
        properties.put("io.nats.client." + name, setting.getValue());
      }
    }
    return properties;
  }

  private static void refuseIfSecret(String name, String value) throws IOException {
    String cure;
    if (SECRETS.contains(name)) {
      cure = PREFIX + name + FILE_SUFFIX;
    } else if (ADDRESSES.contains(name) && value.contains("@")) {
      cure = PREFIX + "token" + FILE_SUFFIX + " or " + PREFIX + "password" + FILE_SUFFIX;
    } else {
      return;
    }
    throw new IOException(
        PREFIX
            + name
            + " is refused: it holds a secret, which the engine may show to its users. Remove the"
            + " secret, put a new one in a file, and name that file in "
            + cure);
  }

  private Optional<char[]> secret(String name) throws IOException {
    String path = configuration.get(PREFIX + name + FILE_SUFFIX);
    return path == null
        ? Optional.empty()
        : Optional.of(SecretFile.read(Path.of(path)).toCharArray());
  }
}
