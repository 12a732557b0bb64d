package dev.tidegate.storm;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.storm.Config;
import org.apache.storm.generated.Bolt;
import org.apache.storm.generated.ComponentCommon;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.generated.StormTopology;
import org.apache.storm.spout.CheckpointSpout;
import org.apache.storm.state.InMemoryKeyValueStateProvider;
import org.apache.storm.topology.StatefulBoltExecutor;
import org.apache.storm.topology.WindowedBoltExecutor;
import org.apache.storm.utils.Utils;

/** What a restart does to one bolt, or to the spout that keeps the number of the last checkpoint. */
record Component(String name, State state, boolean windowed) {
  /** As {@code StateKept} in {@code proto-schemas}. */
  enum State {
    STATELESS,
    PERSISTENT,
    IN_MEMORY,
    UNKNOWN_PROVIDER,
    UNKNOWN
  }

  private static final Set<String> PERSISTENT_PROVIDERS =
      Set.of(
          "org.apache.storm.redis.state.RedisKeyValueStateProvider",
          "org.apache.storm.hbase.state.HBaseKeyValueStateProvider");

  static List<Component> allOf(StormTopology topology, Map<String, Object> conf) {
    List<Component> all = new ArrayList<>();
    new TreeMap<>(topology.get_bolts()).forEach((name, bolt) -> all.add(of(name, bolt, conf)));
    String checkpoints = CheckpointSpout.CHECKPOINT_COMPONENT_ID;
    if (topology.get_spouts().containsKey(checkpoints)) {
      ComponentCommon common = topology.get_spouts().get(checkpoints).get_common();
      all.add(new Component(checkpoints, ofProvider(overlay(conf, common)), false));
    }
    return all;
  }

  static boolean declares(Map<String, Object> conf, String what) {
    return Boolean.parseBoolean(String.valueOf(conf.get("tidegate." + what)));
  }

  /** A bolt that uses Storm's state is not stateless, whatever is declared. */
  private static Component of(String name, Bolt bolt, Map<String, Object> topologyConf) {
    Map<String, Object> conf = overlay(topologyConf, bolt.get_common());
    List<String> classes = classesIn(bolt.get_bolt_object());
    State state =
        classes.contains(StatefulBoltExecutor.class.getName())
            ? ofProvider(conf)
            : declares(conf, "stateless") ? State.STATELESS : State.UNKNOWN;
    return new Component(name, state, classes.contains(WindowedBoltExecutor.class.getName()));
  }

  private static State ofProvider(Map<String, Object> conf) {
    Object provider = conf.get(Config.TOPOLOGY_STATE_PROVIDER);
    if (provider == null || provider.equals(InMemoryKeyValueStateProvider.class.getName())) {
      return State.IN_MEMORY;
    }
    return PERSISTENT_PROVIDERS.contains(provider.toString()) || declares(conf, "persistent")
        ? State.PERSISTENT
        : State.UNKNOWN_PROVIDER;
  }

  private static Map<String, Object> overlay(Map<String, Object> conf, ComponentCommon component) {
    Map<String, Object> merged = new HashMap<>(conf);
    Map<String, Object> own = Utils.parseJson(component.get_json_conf());
    // What is declared of the topology's provider says nothing of another.
    Object provider = own.get(Config.TOPOLOGY_STATE_PROVIDER);
    if (provider != null && !provider.equals(conf.get(Config.TOPOLOGY_STATE_PROVIDER))) {
      merged.remove("tidegate.persistent");
    }
    merged.putAll(own);
    return merged;
  }

  /**
   * The classes and superclasses that a serialized bolt is made of. None is loaded: Nimbus lacks the
   * topology's jar, and must not run its code. Java reads an object of a missing class to its end.
   */
  private static List<String> classesIn(ComponentObject bolt) {
    List<String> names = new ArrayList<>();
    if (!bolt.is_set_serialized_java()) {
      return names;
    }
    try (ObjectInputStream in =
        new ObjectInputStream(new ByteArrayInputStream(bolt.get_serialized_java())) {
          @Override
          protected Class<?> resolveClass(ObjectStreamClass it) throws ClassNotFoundException {
            names.add(it.getName());
            throw new ClassNotFoundException(it.getName());
          }

          @Override
          protected Class<?> resolveProxyClass(String[] interfaces) throws ClassNotFoundException {
            throw new ClassNotFoundException("a proxy");
          }
        }) {
      in.readObject();
      return names;
    } catch (ClassNotFoundException | IOException | RuntimeException | StackOverflowError e) {
      // Storm's wrappers are outermost, so their names come first even if the rest cannot be read.
      return names;
    }
  }
}
