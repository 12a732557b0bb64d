package dev.tidegate.storm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.storm.generated.ComponentObject;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.utils.Utils;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class PausableInputTest {
  private PausableInput input;
  private long pending;

  /** Emits the same message again and again, and notes what it is asked. */
  private static final class Repeater extends BaseRichSpout {
    private static final long serialVersionUID = 1;
    final ArrayList<String> calls = new ArrayList<>();
    private transient SpoutOutputCollector out;

    @Override
    public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
      this.out = out;
    }

    @Override
    public void nextTuple() {
      calls.add("next");
      out.emit(List.of("text"), "id");
    }

    @Override
    public void activate() {
      calls.add("activate");
    }

    @Override
    public void deactivate() {
      calls.add("deactivate");
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {}
  }

  @BeforeEach
  void emitOne() {
    input = new PausableInput(ComponentObject.serialized_java(Utils.javaSerialize(new Repeater())));
    input = Utils.javaDeserialize(Utils.javaSerialize(input), PausableInput.class);
    input.open(
        Map.of(),
        new TopologyContext(
            null, Map.of(), Map.of(1, "words"), null, null, null, null, null, null, 1, null, null, null, null,
            null, null, null, null),
        new SpoutOutputCollector(null) {
          @Override
          public List<Integer> emit(String stream, List<Object> values, Object id) {
            pending++;
            return List.of();
          }

          @Override
          public long getPendingCount() {
            return pending;
          }
        });
    input.nextTuple();
  }

  @AfterEach
  void resume() {
    WorkerAgent.LEASE.end();
  }

  private Lease.Pause pause() {
    Lease.Pause pause = WorkerAgent.LEASE.renew(new Step(1, Step.Phase.DRAIN));
    input.nextTuple();
    return pause;
  }

  @Test
  void aSpoutIsDeactivatedOnceItsTuplesAreAcknowledged() {
    assertFalse(input.holdup(pause()).orElseThrow().hopeless());
    pending--;
    input.ack("id");
    assertTrue(input.holdup(pause()).isEmpty());
    resume();
    input.nextTuple();
    assertEquals(List.of("activate", "next", "deactivate", "activate", "next"), ((Repeater) input.spout()).calls);
  }

  @Test
  void aSpoutHasNotDrainedUntilItHasReplayedWhatFailed() {
    pending--;
    input.fail("id");
    assertTrue(input.holdup(pause()).orElseThrow().hopeless());
    resume();
    input.nextTuple();
    pending--;
    input.ack("id");
    assertTrue(input.holdup(pause()).isEmpty());
  }
}
