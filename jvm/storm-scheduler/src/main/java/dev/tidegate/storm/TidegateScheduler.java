package dev.tidegate.storm;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.apache.storm.metric.StormMetricsRegistry;
import org.apache.storm.scheduler.Cluster;
import org.apache.storm.scheduler.DefaultScheduler;
import org.apache.storm.scheduler.EvenScheduler;
import org.apache.storm.scheduler.ExecutorDetails;
import org.apache.storm.scheduler.IScheduler;
import org.apache.storm.scheduler.Topologies;
import org.apache.storm.scheduler.TopologyDetails;
import org.apache.storm.scheduler.WorkerSlot;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Storm's default scheduler, except that a topology which is being assigned from scratch follows
 * Tidegate's plan, if it has one that can be followed.
 */
public final class TidegateScheduler implements IScheduler {
  private static final Logger LOG = LoggerFactory.getLogger(TidegateScheduler.class);

  private final IScheduler fallback = new DefaultScheduler();
  private NimbusAgent agent;

  @Override
  public void prepare(Map<String, Object> conf, StormMetricsRegistry metrics) {
    fallback.prepare(conf, metrics);
    agent = new NimbusAgent(conf);
  }

  /** An exception from here would end Nimbus, so none that is Tidegate's gets out. */
  @Override
  public void schedule(Topologies topologies, Cluster cluster) {
    for (TopologyDetails topology : topologies) {
      Plan plan = agent.plan(topology.getId());
      if (plan != null && cluster.getAssignedNumWorkers(topology) == 0) {
        follow(plan, topology, cluster);
      }
    }
    fallback.schedule(topologies, cluster);
    try {
      agent.saw(new View(topologies, cluster));
    } catch (RuntimeException e) {
      LOG.warn("Cannot describe the cluster to Tidegate", e);
    }
  }

  private void follow(Plan plan, TopologyDetails topology, Cluster cluster) {
    try {
      // Someone else has asked for another number of workers.
      if (plan.workers().size() != topology.getNumWorkers()) {
        throw new IllegalArgumentException("it is not for " + topology.getNumWorkers() + " workers");
      }
      String id = topology.getId();
      Function<String, Set<Integer>> ports = node -> View.freePorts(cluster, node);
      Map<ExecutorDetails, WorkerSlot> before = agent.lastAssignment(id);
      BiConsumer<WorkerSlot, List<ExecutorDetails>> assign = (slot, own) -> cluster.assign(slot, id, own);
      try {
        plan.assign(topology.getExecutors(), ports, before).forEach(assign);
      } catch (IllegalArgumentException e) {
        // The workers that were to keep running may hold state that a restart would lose.
        plan.unchanged(topology.getExecutors(), ports, before).forEach(assign);
        EvenScheduler.scheduleTopologiesEvenly(new Topologies(topology), cluster);
        giveUp(topology, e);
      }
    } catch (RuntimeException e) {
      giveUp(topology, e);
      cluster.freeSlots(List.copyOf(cluster.getUsedSlotsByTopologyId(topology.getId())));
    }
  }

  private void giveUp(TopologyDetails topology, RuntimeException cause) {
    LOG.warn("Storm places {} itself, since Tidegate's plan fails: {}", topology.getId(), cause.toString());
    agent.forget(topology.getId());
  }

  @Override
  public Map<?, ?> config() {
    return fallback.config();
  }

  @Override
  public void cleanup() {
    agent.close();
  }
}
