package dev.tidegate.topologies;

import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import org.apache.storm.spout.SpoutOutputCollector;
import org.apache.storm.task.TopologyContext;
import org.apache.storm.topology.OutputFieldsDeclarer;
import org.apache.storm.topology.base.BaseRichSpout;
import org.apache.storm.tuple.Fields;
import org.apache.storm.tuple.Values;
import redis.clients.jedis.Jedis;

/**
 * Reads an endless log of numbered messages, as a Kafka spout would: it replays what fails, commits
 * its position to Redis, and goes on from there after a restart. It also adds up its
 * acknowledgements and their latency there. It ends at the number in the key "end", and is in the
 * set "paused" while it is deactivated.
 */
final class NumberedSpout extends BaseRichSpout {
  private static final long serialVersionUID = 1;
  private static final long COMMIT_EVERY_NANOS = 250_000_000;

  private final Settings settings;
  private transient SpoutOutputCollector collector;
  private transient Jedis redis;
  /** When each unacknowledged message was first sent. */
  private transient TreeMap<Long, Long> pending;
  private transient Queue<Long> failed;
  private int index;
  private int stride;
  private volatile long next;
  private volatile long end = Long.MAX_VALUE;
  private boolean paused;
  private long committedAt;
  private long acked;
  private long latencyMicros;

  NumberedSpout(Settings settings) {
    this.settings = settings;
  }

  @Override
  public void open(Map<String, Object> conf, TopologyContext context, SpoutOutputCollector out) {
    collector = out;
    redis = settings.redis();
    pending = new TreeMap<>();
    failed = new ArrayDeque<>();
    index = context.getThisTaskIndex();
    stride = context.getComponentTasks(context.getThisComponentId()).size();
    String committed = redis.hget(settings.key("positions"), Integer.toString(index));
    next = committed == null ? index : Long.parseLong(committed);
    if (settings.rate() > 0) {
      LongSupplier backlog = () -> (arrived() - next) / stride;
      context.setTaskData("tidegate.backlog", backlog);
    }
  }

  private long arrived() {
    double seconds = (System.currentTimeMillis() - settings.start()) / 1000.0;
    return settings.rate() > 0 ? Math.min(end, (long) (settings.rate() * seconds)) : end;
  }

  @Override
  public void nextTuple() {
    commitIfDue();
    Long number = failed.poll();
    if (number == null && next < arrived()) {
      number = next;
      next += stride;
      pending.put(number, System.nanoTime());
    }
    if (number != null) {
      collector.emit(new Values(number, Sentences.of(number, settings.messageBytes())), number);
    }
  }

  @Override
  public void ack(Object number) {
    Long sent = pending.remove((Long) number);
    if (sent != null) {
      acked++;
      latencyMicros += (System.nanoTime() - sent) / 1000;
    }
    commitIfDue();
  }

  @Override
  public void fail(Object number) {
    failed.add((Long) number);
  }

  @Override
  public void activate() {
    paused = false;
    redis.srem(settings.key("paused"), Integer.toString(index));
  }

  @Override
  public void deactivate() {
    paused = true;
    commitIfDue();
    redis.sadd(settings.key("paused"), Integer.toString(index));
  }

  private void commitIfDue() {
    if (!paused && committedAt != 0 && System.nanoTime() - committedAt < COMMIT_EVERY_NANOS) {
      return;
    }
    committedAt = System.nanoTime();
    long position = pending.isEmpty() ? next : pending.firstKey();
    redis.hset(settings.key("positions"), Integer.toString(index), Long.toString(position));
    redis.incrBy(settings.key("acked"), acked);
    redis.incrBy(settings.key("latency-micros"), latencyMicros);
    acked = 0;
    latencyMicros = 0;
    String last = redis.get(settings.key("end"));
    end = last == null ? end : Long.parseLong(last);
  }

  @Override
  public void declareOutputFields(OutputFieldsDeclarer declarer) {
    declarer.declare(new Fields("number", "text"));
  }
}
