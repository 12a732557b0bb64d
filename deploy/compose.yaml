# `make up`, or ./up, builds the image, writes tokens to .env, and starts this. See docs/deployment.md.
name: tidegate

x-kept-running: &kept-running
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "3" }

x-checked: &checked
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 60s

x-service: &service
  <<: *kept-running
  image: ${IMAGE_TIDEGATE:-tidegate}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  env_file: [{ path: "${SERVICE_VARIABLES:-.env}", required: false }]
  environment: &service-environment
    TIDEGATE_CONFIG: /etc/tidegate.toml
    TIDEGATE_FLINK: ${TIDEGATE_FLINK-http://demo-flink:8081}
    TIDEGATE_MODE:
    TIDEGATE_LAG_OBJECTIVE:
    TIDEGATE_NATS: nats://nats:4222${BUS_CLUSTER:+,nats://nats-2:4222,nats://nats-3:4222}
    TIDEGATE_NATS_TOKEN: ${TIDEGATE_NATS_TOKEN:?run make up, which writes one to .env}
    TIDEGATE_NATS_CA_FILE: ${BUS_TLS:+/run/secrets/nats-ca.pem}
    TIDEGATE_NATS_REPLICAS: ${BUS_CLUSTER:+3}
    OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://jaeger:4318}
  volumes:
    - ${SETTINGS_FILE:-./tidegate.toml}:/etc/tidegate.toml:ro
    - ${SECRETS_DIR:-./secrets}:/run/secrets:ro
    # Each replica locks a folder of its own in here.
    - stores:/data
  extra_hosts: [host.docker.internal:host-gateway]
  healthcheck:
    <<: *checked
    test: [CMD, tidegate, healthy]
  depends_on: [nats]

x-nats-environment: &nats-environment
  # The server reads these as configuration, hence the inner quotes.
  NATS_TOKEN: '"${TIDEGATE_NATS_TOKEN}"'
  NATS_ROUTES: >-
    ["nats://route:${TIDEGATE_NATS_TOKEN}@nats:6222", "nats://route:${TIDEGATE_NATS_TOKEN}@nats-2:6222",
    "nats://route:${TIDEGATE_NATS_TOKEN}@nats-3:6222"]

x-nats-settings: &nats-settings ./nats:/etc/nats:ro
x-nats-secrets: &nats-secrets ${SECRETS_DIR:-./secrets}:/run/secrets:ro

x-nats: &nats
  <<: *kept-running
  image: ${IMAGE_NATS:-nats:2.15-alpine}
  command: [--config, "/etc/nats/${BUS_CLUSTER:+cluster-}${BUS_TLS:+tls-}server.conf"]
  healthcheck:
    <<: *checked
    interval: 5s
    test: [CMD, sh, /etc/nats/check]

x-flink: &flink
  <<: *kept-running
  profiles: [demo]
  image: ${IMAGE_FLINK:-flink:2.2.0-java17}
  entrypoint:
    - java
    - -Xmx512m
    - -XX:+UseSerialGC
    - -XX:TieredStopAtLevel=1
    - --add-opens=java.base/java.lang=ALL-UNNAMED
    - --add-opens=java.base/java.util=ALL-UNNAMED
    - -cp
    - /opt/flink/lib/*
  environment: { FLINK_CONF_DIR: /etc/flink }
  volumes:
    - ${FLINK_SETTINGS_FILE:-./flink.yaml}:/etc/flink/config.yaml:ro
    - ../jvm/workloads/target/workloads.jar:/workloads.jar:ro
    - demo:/demo

x-kafka: &kafka
  <<: *kept-running
  profiles: [kafka]
  image: ${IMAGE_KAFKA:-apache/kafka:4.2.1}

services:
  metrics-collector: { <<: *service, command: [serve, metrics-collector] }
  discriminator: { <<: *service, command: [serve, discriminator] }
  scaler: { <<: *service, command: [serve, scaler] }
  partitioner: { <<: *service, command: [serve, partitioner] }
  receiver-allocator: { <<: *service, command: [serve, receiver-allocator] }
  tier-manager: { <<: *service, command: [serve, tier-manager] }
  placer: { <<: *service, command: [serve, placer] }
  energy-accountant: { <<: *service, command: [serve, energy-accountant] }
  reconfig-controller: { <<: *service, command: [serve, reconfig-controller] }
  console:
    <<: *service
    command: [serve, console]
    environment:
      <<: *service-environment
      TIDEGATE_LISTEN: 0.0.0.0:8790
      TIDEGATE_CONSOLE_TOKEN:
      TIDEGATE_CONSOLE_TRACE_URL: ${TIDEGATE_CONSOLE_TRACE_URL:-http://127.0.0.1:${JAEGER_PORT:-16686}/trace/{trace_id}}
    ports: ["127.0.0.1:${CONSOLE_PORT:-8790}:8790"]

  nats:
    <<: *nats
    environment: { <<: *nats-environment, NATS_NAME: nats }
    volumes: [*nats-settings, *nats-secrets, "nats:/data"]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
  nats-2:
    <<: *nats
    profiles: [cluster]
    environment: { <<: *nats-environment, NATS_NAME: nats-2 }
    volumes: [*nats-settings, *nats-secrets, "nats-2:/data"]
  nats-3:
    <<: *nats
    profiles: [cluster]
    environment: { <<: *nats-environment, NATS_NAME: nats-3 }
    volumes: [*nats-settings, *nats-secrets, "nats-3:/data"]

  jaeger:
    <<: *kept-running
    image: ${IMAGE_JAEGER:-jaegertracing/jaeger:2.12.0}
    environment: { JAEGER_LISTEN_HOST: 0.0.0.0 }
    ports: ["127.0.0.1:${JAEGER_PORT:-16686}:16686"]
    healthcheck:
      <<: *checked
      test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:13133/status"]

  # A new volume belongs to root, and the image runs as `flink`.
  demo-volume:
    <<: *flink
    restart: "no"
    user: root
    network_mode: none
    entrypoint: [find, /demo, -maxdepth, "0", "!", -user, flink, -exec, chown, -R, "flink:flink", "{}", ";"]
  demo-flink:
    <<: *flink
    depends_on: { demo-volume: { condition: service_completed_successfully } }
    command: [org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint, --configDir, /etc/flink]
    ports: ["127.0.0.1:${FLINK_PORT:-8081}:8081"]
    healthcheck:
      <<: *checked
      interval: 3s
      test: [CMD, wget, -qO/dev/null, "http://127.0.0.1:8081/overview"]
  demo-taskmanager:
    <<: *flink
    command: [org.apache.flink.runtime.taskexecutor.TaskManagerRunner, --configDir, /etc/flink]
    depends_on: { demo-flink: { condition: service_healthy } }
  # It stays attached to its job, so that a later `docker compose up` submits no second one.
  demo-job:
    <<: *flink
    restart: "no"
    command: >-
      org.apache.flink.client.cli.CliFrontend run --class dev.tidegate.workloads.LinearJob /workloads.jar
      --name tidegate-demo --log /demo/log --attached true
      ${DEMO_LOAD:---schedule 400:90,2000:120 --repeat 17}
    depends_on: [demo-taskmanager]

  demo-kafka:
    <<: *kafka
    entrypoint: [sh, /etc/kafka/start]
    command: []
    # File by file, because the image mounts a volume of its own under /etc/kafka.
    volumes:
      - ./kafka/start:/etc/kafka/start:ro
      - ./kafka/server.properties:/etc/kafka/server.properties:ro
      - demo-kafka:/var/lib/kafka/data
    healthcheck:
      <<: *checked
      interval: 3s
      test: [CMD, sh, -c, "nc 127.0.0.1 9092 </dev/null"]
  demo-kafka-load:
    <<: *kafka
    entrypoint: [java, -Xmx256m, -XX:TieredStopAtLevel=1, -cp, "/opt/kafka/libs/*:/workload.jar"]
    command: [dev.tidegate.workloads.TierLoad, --kafka, "demo-kafka:9092", --folder, /tmp, --megabytes, "8"]
    volumes: ["../jvm/kafka-workload/target/kafka-workload.jar:/workload.jar:ro"]
    depends_on: { demo-kafka: { condition: service_healthy } }

volumes:
  stores:
  nats:
  nats-2:
  nats-3:
  demo:
  demo-kafka:
