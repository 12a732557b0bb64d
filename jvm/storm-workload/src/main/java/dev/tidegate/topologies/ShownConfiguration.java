package dev.tidegate.topologies;

import org.apache.storm.generated.Nimbus;
import org.apache.storm.generated.TopologySummary;
import org.apache.storm.utils.NimbusClient;
import org.apache.storm.utils.Utils;

/** Prints the configurations that Nimbus gives any client, which are those in Storm's UI. */
public final class ShownConfiguration {
  private ShownConfiguration() {}

  public static void main(String[] args) throws Exception {
    try (NimbusClient client = NimbusClient.Builder.withConf(Utils.readStormConfig()).build()) {
      Nimbus.Iface nimbus = client.getClient();
      System.out.println(nimbus.getNimbusConf());
      for (TopologySummary topology : nimbus.getTopologySummaries()) {
        System.out.println(nimbus.getTopologyConf(topology.get_id()));
        System.out.println(nimbus.getTopologyPageInfo(topology.get_id(), ":all-time", true));
      }
    }
  }
}
