package dev.tidegate.bus;

import io.nats.client.Connection;
import io.nats.client.Dispatcher;
import io.nats.client.Message;
import io.nats.client.Nats;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.msgpack.value.Value;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Stays subscribed to some subjects, through any absence of Tidegate. It has threads of its own, so
 * no record ever waits for the bus, and nothing on the bus can fail the engine.
 */
public final class Subscriber {
  private static final Logger LOG = LoggerFactory.getLogger(Subscriber.class);
  private static final Duration RETRY_AFTER = Duration.ofSeconds(2);
  private static final Duration CHECK_EVERY = Duration.ofMillis(200);

  /** Is given one message at a time. */
  public interface Handler {
    void answer(Connection connection, Message message) throws IOException;
  }

  private final BusSettings settings;
  private final String client;
  private final String meanwhile;
  private final List<String> subjects;
  private final Handler handler;
  private final Thread thread = new Thread(this::run, "tidegate-link");
  private volatile boolean closed;
  private volatile Connection latest;

  /** {@code meanwhile} completes the warning "Tidegate cannot be reached, so". */
  public Subscriber(
      BusSettings settings,
      String client,
      String meanwhile,
      List<String> subjects,
      Handler handler) {
    this.settings = settings;
    this.client = client;
    this.meanwhile = meanwhile;
    this.subjects = subjects;
    this.handler = handler;
  }

  /** Does nothing the second time. */
  public synchronized void start() {
    if (thread.getState() == Thread.State.NEW) {
      thread.setDaemon(true);
      thread.start();
    }
  }

  /** Drops the message while the bus is away. */
  public void publish(String subject, String replyTo, Value body) throws IOException {
    Connection connection = latest;
    if (connection != null && connection.getStatus() == Connection.Status.CONNECTED) {
      connection.publish(subject, replyTo, Envelope.wrap(body));
    }
  }

  public void stop() throws InterruptedException {
    closed = true;
    thread.interrupt();
    // Closing needs the job's classes, which Flink unloads once its tasks have ended.
    thread.join(200);
  }

  private void run() {
    String reported = null;
    try {
      while (!closed) {
        try {
          Connection connection = Nats.connect(settings.options(client));
          reported = null;
          serve(connection);
        } catch (IOException | RuntimeException e) {
          String problem = e.toString();
          if (!problem.equals(reported) && !closed) {
            LOG.warn("Tidegate cannot be reached, so {}: {}", meanwhile, problem);
          }
          reported = problem;
        }
        Thread.sleep(closed ? 0 : RETRY_AFTER.toMillis());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void serve(Connection connection) throws IOException, InterruptedException {
    try {
      Dispatcher dispatcher = connection.createDispatcher(message -> handle(connection, message));
      subjects.forEach(dispatcher::subscribe);
      latest = connection;
      while (!closed) {
        if (connection.getStatus() != Connection.Status.CONNECTED) {
          throw new IOException("the connection was lost");
        }
        Thread.sleep(CHECK_EVERY.toMillis());
      }
    } finally {
      // The client gives up closing, and leaves its threads behind, if this one is interrupted.
      Thread.interrupted();
      connection.close();
    }
  }

  private void handle(Connection connection, Message message) {
    // The server's own answer to a request that no one listens for.
    if (message.isStatusMessage()) {
      return;
    }
    try {
      handler.answer(connection, message);
    } catch (IOException | RuntimeException e) {
      LOG.warn("Ignored a message on {}: {}", message.getSubject(), e.toString());
    }
  }
}
