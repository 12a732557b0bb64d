# Laid over deploy/compose.yaml for the fault tests. It adds ZooKeeper for Flink's high availability,
# and small disks that can be filled. It leaves out Jaeger, so the trace collector is absent.
services:
  jaeger:
    profiles: [never]
  zookeeper:
    image: ${IMAGE_FLINK}
    entrypoint: [sh, -c]
    command:
      - |
        printf 'dataDir=/tmp/zookeeper\nclientPort=2181\ntickTime=1000\nadmin.enableServer=false\n' >/tmp/zoo.cfg
        exec java -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp '/opt/flink/lib/*' \
          org.apache.flink.runtime.zookeeper.FlinkZooKeeperQuorumPeer --zkConfigFile /tmp/zoo.cfg --peerId 1
    stop_signal: SIGKILL
  demo-flink:
    depends_on: [zookeeper]
  # Keeps the memory-backed volumes mounted while the others restart, and reaches into them.
  janitor:
    image: ${IMAGE_NATS}
    entrypoint: [sleep, "86400"]
    stop_signal: SIGKILL
    volumes: ["stores:/stores", "nats:/nats"]

volumes:
  stores: &small-disk
    driver_opts: { type: tmpfs, device: tmpfs, o: size=128m }
  nats: *small-disk
