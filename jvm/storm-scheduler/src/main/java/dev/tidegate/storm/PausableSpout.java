package dev.tidegate.storm;

import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.storm.ICredentialsListener;
import org.apache.storm.Thrift;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.JavaObject;
import org.apache.storm.generated.ShellComponent;
import org.apache.storm.spout.ISpout;
import org.apache.storm.spout.ISpoutOutputCollector;
import org.apache.storm.spout.ShellSpout;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.utils.Utils;

/** A spout that is not asked for tuples while a move pauses it, and still gets its acknowledgements. */
abstract class PausableSpout implements ISpout, ICredentialsListener, Serializable {
  private static final long serialVersionUID = 1;

  /** What a step of a move is waiting for. If that is hopeless, more waiting cannot help. */
  record Holdup(String what, boolean hopeless) {}

  /** A {@link ComponentObject}, which only Thrift can serialize. */
  private final byte[] definition;
  private transient ISpout spout;
  private transient SpoutOutputCollector collector;
  transient String name;

  PausableSpout(ComponentObject definition) {
    this.definition = Utils.thriftSerialize(definition);
  }

  /** Is called on another thread than the spout's. */
  abstract Optional<Holdup> holdup(Lease.Pause pause);

  abstract void emitting(List<Object> values, Object id);

  final ISpout spout() {
    if (spout == null) {
      Object it = Utils.getSetComponentObject(Utils.thriftDeserialize(ComponentObject.class, definition));
      spout =
          it instanceof ShellComponent shell
              ? new ShellSpout(shell)
              : (ISpout) (it instanceof JavaObject java ? Thrift.instantiateJavaObject(java) : it);
    }
    return spout;
  }

  /** The tuples of its executor that are neither acknowledged nor failed. */
  final long pending() {
    return collector.getPendingCount();
  }

  @Override
  public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
    name = context.getThisComponentId();
    collector = out;
    ISpoutOutputCollector observed =
        new SpoutOutputCollector(out) {
          @Override
          public List<Integer> emit(String stream, List<Object> values, Object id) {
            emitting(values, id);
            return super.emit(stream, values, id);
          }

          @Override
          public void emitDirect(int task, String stream, List<Object> values, Object id) {
            emitting(values, id);
            super.emitDirect(task, stream, values, id);
          }
        };
    // Not all of a collector's short forms of `emit` go through its own long one.
    spout().open(conf, context, new SpoutOutputCollector(observed));
    WorkerAgent.opened(this);
  }

  @Override
  public final void close() {
    spout().close();
  }

  @Override
  public final void setCredentials(Map<String, String> credentials) {
    if (spout() instanceof ICredentialsListener listener) {
      listener.setCredentials(credentials);
    }
  }
}
