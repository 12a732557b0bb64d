package dev.tidegate.topologies;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.storm.state.KeyValueState;
import org.apache.storm.task.OutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.BasicOutputCollector;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseBasicBolt;
import org.apache.storm.topology.base.BaseStatefulBolt;
import org.apache.storm.topology.base.BaseWindowedBolt;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Tuple;
import org.apache.storm.tuple.Values;
import org.apache.storm.utils.Utils;
import org.apache.storm.windowing.TupleWindow;
import redis.clients.jedis.Jedis;

/** The bolts of the four topologies. */
final class Bolts {
  private static final long WINDOW_STEP_MILLIS = 1000;

  private Bolts() {}

  /** A bolt that spends its service time parked, and emits a number and a text. */
  abstract static class Step extends BaseBasicBolt {
    private static final long serialVersionUID = 1;
    private final long serviceMicros;

    Step(Settings settings) {
      serviceMicros = settings.serviceMicros();
    }

    abstract void process(long number, String text, BasicOutputCollector out);

    @Override
    public void execute(Tuple tuple, BasicOutputCollector out) {
      LockSupport.parkNanos(serviceMicros * 1000);
      process(tuple.getLong(0), tuple.getString(1), out);
    }

    @Override
    public void declareOutputFields(OutputFieldsDeclarer declarer) {
      declarer.declare(new Fields("number", "text"));
    }
  }

  static final class Relay extends Step {
    private static final long serialVersionUID = 1;

    Relay(Settings settings) {
      super(settings);
    }

    @Override
    void process(long number, String text, BasicOutputCollector out) {
      out.emit(new Values(number, text));
    }
  }

  static final class Split extends Step {
    private static final long serialVersionUID = 1;

    Split(Settings settings) {
      super(settings);
    }

    @Override
    void process(long number, String text, BasicOutputCollector out) {
      long serial = number * Sentences.WORDS;
      for (String word : text.split(" ")) {
        out.emit(new Values(serial++, word));
      }
    }
  }

  /** Counts words over the last {@code steps} seconds, or for ever if that is 0. */
  static final class Count extends Step {
    private static final long serialVersionUID = 1;
    private final int steps;
    private transient Deque<Map<String, Long>> window;
    private long step;

    Count(Settings settings, int steps) {
      super(settings);
      this.steps = steps;
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context) {
      window = new ArrayDeque<>(List.of(new HashMap<>()));
    }

    @Override
    void process(long number, String word, BasicOutputCollector out) {
      long now = System.currentTimeMillis() / WINDOW_STEP_MILLIS;
      if (steps > 0 && now != step) {
        step = now;
        window.addLast(new HashMap<>());
        if (window.size() > steps) {
          window.removeFirst();
        }
      }
      window.getLast().merge(word, 1L, Long::sum);
      out.emit(new Values(window.stream().mapToLong(it -> it.getOrDefault(word, 0L)).sum(), word));
    }
  }

  /** Sorts each second's messages, and emits the least. */
  static final class Sort extends Step {
    private static final long serialVersionUID = 1;
    private final ArrayList<String> chunk = new ArrayList<>();
    private long step;

    Sort(Settings settings) {
      super(settings);
    }

    @Override
    void process(long number, String text, BasicOutputCollector out) {
      chunk.add(text);
      long now = System.currentTimeMillis() / WINDOW_STEP_MILLIS;
      if (now != step) {
        step = now;
        Collections.sort(chunk);
        out.emit(new Values(number, chunk.get(0)));
        chunk.clear();
      }
    }
  }

  /** Holds tuples in one of Storm's windows, and does nothing with them. */
  static final class Window extends BaseWindowedBolt {
    private static final long serialVersionUID = 1;

    @Override
    public void execute(TupleWindow window) {}
  }

  /**
   * Counts words in Storm's state, and notes in Redis each word that it saw and the count that it
   * reached. Its checkpoints wait while the key "stall" is "always", or is "paused" and a spout is.
   */
  static final class AuditedCount extends BaseStatefulBolt<KeyValueState<String, Long>> {
    private static final long serialVersionUID = 1;
    private final Settings settings;
    private transient KeyValueState<String, Long> counts;
    private transient OutputCollector collector;
    private transient Jedis redis;

    AuditedCount(Settings settings) {
      this.settings = settings;
    }

    @Override
    public void prepare(Map<String, Object> conf, TopologyContext context, OutputCollector out) {
      collector = out;
      redis = settings.redis();
    }

    @Override
    public void initState(KeyValueState<String, Long> state) {
      counts = state;
    }

    @Override
    public void prePrepare(long checkpoint) {
      while (isStalled()) {
        Utils.sleep(100);
      }
    }

    private boolean isStalled() {
      String stall = redis.get(settings.key("stall"));
      return "always".equals(stall) || "paused".equals(stall) && redis.exists(settings.key("paused"));
    }

    @Override
    public void execute(Tuple tuple) {
      String word = tuple.getString(1);
      long count = counts.get(word, 0L) + 1;
      counts.put(word, count);
      redis.setbit(settings.key("seen"), tuple.getLong(0), true);
      redis.hset(settings.key("counts"), word, Long.toString(count));
      collector.ack(tuple);
    }
  }
}
