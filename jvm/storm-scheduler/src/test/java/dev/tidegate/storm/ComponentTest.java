package dev.tidegate.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.tidegate.storm.Component.State;
import java.util.List;
import java.util.Map;
import org.apache.storm.Config;
import org.apache.storm.state.KeyValueState;
import org.apache.storm.topology.TopologyBuilder;
import org.apache.storm.topology.base.BaseStatefulBolt;
import org.apache.storm.topology.base.BaseStatefulWindowedBolt;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.windowing.TupleWindow;
import org.junit.jupiter.api.Test;

class ComponentTest {
  private static final String PROVIDER = Config.TOPOLOGY_STATE_PROVIDER;
  private static final String REDIS = "org.apache.storm.redis.state.RedisKeyValueStateProvider";
  private static final String MEMORY = "org.apache.storm.state.InMemoryKeyValueStateProvider";

  private final TopologyBuilder builder = new TopologyBuilder();

  private static final class Stateful extends BaseStatefulBolt<KeyValueState<String, Long>> {
    private static final long serialVersionUID = 1;

    @Override
    public void initState(KeyValueState<String, Long> state) {}

    @Override
    public void execute(Tuple tuple) {}
  }

  private static final class Window extends BaseWindowedBolt {
    private static final long serialVersionUID = 1;

    @Override
    public void execute(TupleWindow window) {}
  }

  private static final class StatefulWindow extends BaseStatefulWindowedBolt<KeyValueState<String, Long>> {
    private static final long serialVersionUID = 1;

    @Override
    public void initState(KeyValueState<String, Long> state) {}

    @Override
    public void execute(TupleWindow window) {}
  }

  /** Of the bolts in order of name, and then of the checkpoint spout. */
  private List<State> states(Map<String, Object> conf) {
    return Component.allOf(builder.createTopology(), conf).stream().map(Component::state).toList();
  }

  @Test
  void aPersistentBoltSaysNothingOfTheOthers() {
    builder.setBolt("a", new Stateful());
    builder.setBolt("b", tuple -> {});
    builder.setBolt("c", tuple -> {}).addConfiguration("tidegate.stateless", true);
    builder.setBolt("d", new Stateful()).addConfiguration(PROVIDER, MEMORY);
    assertEquals(
        List.of(State.PERSISTENT, State.UNKNOWN, State.STATELESS, State.IN_MEMORY, State.PERSISTENT),
        states(Map.of(PROVIDER, REDIS)));
  }

  @Test
  void whatIsKnownOfABoltOutweighsWhatIsDeclaredOfTheTopology() {
    builder.setBolt("a", new Stateful());
    builder.setBolt("b", tuple -> {});
    builder.setBolt("c", tuple -> {}).addConfiguration("tidegate.stateless", false);
    builder.setBolt("d", new Stateful()).addConfiguration(PROVIDER, REDIS);
    assertEquals(
        List.of(State.IN_MEMORY, State.STATELESS, State.UNKNOWN, State.PERSISTENT, State.IN_MEMORY),
        states(Map.of("tidegate.stateless", true)));
  }

  @Test
  void anotherProviderIsPersistentOnlyIfThatIsDeclaredOfIt() {
    builder.setBolt("a", new Stateful());
    builder.setBolt("b", new Stateful()).addConfiguration(PROVIDER, "org.example.LocalDisk");
    assertEquals(
        List.of(State.PERSISTENT, State.UNKNOWN_PROVIDER, State.PERSISTENT),
        states(Map.of(PROVIDER, "org.example.Database", "tidegate.persistent", true)));
  }

  @Test
  void everyKindOfWindowIsFoundInsideStormsWrappers() {
    builder.setBolt("a", new Window());
    builder.setBolt("b", new StatefulWindow());
    builder.setBolt("c", new StatefulWindow().withPersistence());
    builder.setBolt("d", new Stateful());
    assertEquals(
        List.of(true, true, true, false, false),
        Component.allOf(builder.createTopology(), Map.of()).stream().map(Component::windowed).toList());
  }
}
