package dev.tidegate.storm;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.storm.messaging.ConnectionWithStatus;
import org.apache.storm.messaging.ConnectionWithStatus.Status;
import org.apache.storm.messaging.IConnection;
import org.apache.storm.messaging.netty.Context;

/**
 * Storm's own transport, which also tells whether this worker is connected to its peers. Storm drops
 * a tuple for one that it is not connected to, and the replay would repeat the rest of its tree.
 */
public final class Transport extends Context {
  private static final List<ConnectionWithStatus> CONNECTIONS = new CopyOnWriteArrayList<>();

  @Override
  public IConnection connect(String topology, String host, int port, AtomicBoolean[] backpressure) {
    IConnection connection = super.connect(topology, host, port, backpressure);
    CONNECTIONS.removeIf(it -> it.status() == Status.Closed);
    CONNECTIONS.add((ConnectionWithStatus) connection);
    return connection;
  }

  static boolean isConnected() {
    return CONNECTIONS.stream().noneMatch(it -> it.status() == Status.Connecting);
  }
}
