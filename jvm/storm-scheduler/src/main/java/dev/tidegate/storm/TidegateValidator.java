package dev.tidegate.storm;

import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.generated.InvalidTopologyException;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.messaging.netty.Context;
import org.apache.storm.nimbus.DefaultTopologyValidator;
import org.apache.storm.nimbus.ITopologyValidator;
import org.apache.storm.utils.ReflectionUtils;
import org.apache.storm.utils.Utils;

/**
 * Makes each topology that is submitted pausable, by giving it {@link WorkerHook} and {@link
 * Transport}. Name it in {@code nimbus.topology.validator}, and the validator that it displaces in
 * {@code tidegate.topology.validator}.
 */
public final class TidegateValidator implements ITopologyValidator {
  private static final String DISPLACED = "tidegate.topology.validator";

  private ITopologyValidator displaced;
  private Object clusterTransport;

  @Override
  public void prepare(Map<String, Object> conf) {
    Object name = conf.getOrDefault(DISPLACED, DefaultTopologyValidator.class.getName());
    displaced = ReflectionUtils.newInstance(name.toString());
    displaced.prepare(conf);
    clusterTransport = conf.get(Config.STORM_MESSAGING_TRANSPORT);
  }

  @Override
  public void validate(String name, Map<String, Object> conf, StormTopology topology)
      throws InvalidTopologyException {
    displaced.validate(name, conf, topology);
    Object transport = conf.getOrDefault(Config.STORM_MESSAGING_TRANSPORT, clusterTransport);
    if (Context.class.getName().equals(transport) || Transport.class.getName().equals(transport)) {
      conf.put(Config.STORM_MESSAGING_TRANSPORT, Transport.class.getName());
      if (!hasHook(topology)) {
        topology.add_to_worker_hooks(hook());
      }
    }
  }

  static boolean isPausable(Map<String, Object> conf, StormTopology topology) {
    return Transport.class.getName().equals(conf.get(Config.STORM_MESSAGING_TRANSPORT))
        && hasHook(topology);
  }

  private static boolean hasHook(StormTopology topology) {
    return topology.is_set_worker_hooks() && topology.get_worker_hooks().contains(hook());
  }

  private static ByteBuffer hook() {
    return ByteBuffer.wrap(Utils.javaSerialize(new WorkerHook()));
  }
}
