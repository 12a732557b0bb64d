NATS_VERSION := v2.15.3
FLINK_2_VERSION := 2.2.0
FLINK_1_VERSION := 1.20.5
# SQL and the Kafka connector for the real jobs on Flink 1.20.
FLINK_1_TABLE_VERSION := 1.20.3
FLINK_1_KAFKA_VERSION := 3.4.0-1.20
# A release that has FLINK-38267.
OLD_FLINK_VERSION := 1.20.1
# A release on which moving replicas is unsafe.
OLD_KAFKA_VERSION := 4.1.1
# The Go module that holds Jaeger 2.12.
JAEGER_VERSION := v1.75.0

MVN := mvn --batch-mode --quiet --file jvm/pom.xml
NATS := .cache/bin/.nats-$(NATS_VERSION)
FLINK_2 := .cache/flink-2/.$(FLINK_2_VERSION)
FLINK_1 := .cache/flink-1/.$(FLINK_1_VERSION)
FLINK_SQL := .cache/flink-sql/.$(FLINK_2_VERSION)
REAL_2 := .cache/real-2/.$(FLINK_2_VERSION)
REAL_1 := .cache/real-1/.$(FLINK_1_VERSION)
JAEGER := .cache/jaeger/.$(JAEGER_VERSION)
SPARK := .cache/spark/jars/.fetched
KAFKA := .cache/kafka/.fetched
STORM := .cache/storm/.fetched
OLD_FLINK := .cache/flink-old/.$(OLD_FLINK_VERSION)
OLD_KAFKA := .cache/kafka-old/.$(OLD_KAFKA_VERSION)
WORKLOADS := jvm/workloads/target/workloads.jar
SPARK_WORKLOAD := jvm/spark-workload/target/spark-workload.jar
KAFKA_WORKLOAD := jvm/kafka-workload/target/kafka-workload.jar
REAL_JOBS := jvm/real-jobs/target/real-jobs.jar
STORM_PLUGIN := jvm/storm-scheduler/target/storm-scheduler.jar
STORM_WORKLOAD := jvm/storm-workload/target/storm-workload.jar
PLUGINS := jvm/flink-dkg/target/flink-dkg.jar jvm/spark-receivers/target/spark-receivers.jar $(STORM_PLUGIN)
WEB := services/console/web
ENGINES := $(NATS) $(FLINK_2) $(WORKLOADS)
REAL := $(REAL_2) $(REAL_JOBS) $(KAFKA)

COMPOSE := docker compose --file deploy/compose.yaml
HAS_DOCKER = docker info >/dev/null 2>&1 && docker compose version >/dev/null 2>&1
# Empty unless .ci/docker has put the engine in a network namespace of its own.
RUNNER = $(CARGO_TARGET_$(shell rustc --print host-tuple | tr a-z- A-Z_)_RUNNER)
need = @command -v $(1) >/dev/null || { echo "$(1) is missing: install $(2)" >&2; exit 1; }
# Installs a program that is not on PATH. The arguments are its command, and its conda-forge package.
fetch = @command -v $(1) >/dev/null || { \
	command -v micromamba >/dev/null || { echo "$(1) is missing: install it, or micromamba for make to fetch it with" >&2; exit 1; }; \
	echo "Fetching $(1) into .cache/tools"; \
	micromamba create --quiet --yes --prefix "$(CURDIR)/.cache/tools/$(1)" --channel conda-forge $(2); }
FETCHED := $(CURDIR)/.cache/tools
export PATH := $(PATH):$(FETCHED)/mvn/bin:$(FETCHED)/go/bin:$(FETCHED)/npm/bin:$(FETCHED)/redis-server/bin:$(FETCHED)/shellcheck/bin

.PHONY: demo demo-programs demo-engines test test-full lint dist up down image stand-ins test-images bench-step bench-race bench-real bench-fleet bench-skew bench-router bench-forecast bench-receivers bench-tiering bench-placement bench-faults release tools

# A debug build takes a third of the time, and Rust compiles while the engines download.
demo: tools
	$(MAKE) --no-print-directory --jobs 2 demo-programs demo-engines
	target/debug/demo

demo-programs:
	cargo build --locked --package tidegate --package testbed --bin tidegate --bin demo

# Maven's runs share their folders, so they go one at a time.
demo-engines:
	MAKEFLAGS= $(MAKE) --no-print-directory $(ENGINES) $(REAL)

test: export PATH := $(CURDIR)/.cache/bin:$(PATH)
test: tools $(ENGINES) $(FLINK_1) $(SPARK) $(SPARK_WORKLOAD) $(KAFKA) $(KAFKA_WORKLOAD) $(STORM) $(STORM_PLUGIN) $(STORM_WORKLOAD)
	$(call fetch,redis-server,redis-server)
	$(MVN) test
	cargo build --locked --workspace --all-targets $(FEATURES)
	@if $(HAS_DOCKER); then $(MAKE) test-images BINARY=target/debug/tidegate; fi
	cargo test --locked --workspace --no-fail-fast $(FEATURES) -- --test-threads 3

test-full: $(OLD_FLINK) $(OLD_KAFKA) $(REAL) $(REAL_1)
	$(MAKE) test FEATURES=--all-features

lint: tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings
	$(MVN) test-compile
	cd $(WEB) && npm ci --silent && npm run --silent lint
	$(call fetch,shellcheck,shellcheck)
	shellcheck .ci/* deploy/up deploy/build-image deploy/make-certificates deploy/nats/check deploy/kafka/start \
		deploy/stand-ins/*-entry-point deploy/stand-ins/kafka-command

up: release $(WORKLOADS) $(KAFKA_WORKLOAD)
	deploy/up target/release/tidegate

dist: release $(PLUGINS)
	@set -e; name=tidegate-$$(target/release/tidegate --version | cut -d' ' -f2)-$$(rustc --print host-tuple); \
	rm -rf target/dist; mkdir -p target/dist/$$name/bin target/dist/$$name/plugins; \
	cp target/release/tidegate target/dist/$$name/bin; \
	cp $(PLUGINS) target/dist/$$name/plugins; \
	git archive HEAD README.md CHANGELOG.md LICENSE docs deploy | tar -x -C target/dist/$$name; \
	tar -czf target/dist/$$name.tar.gz -C target/dist --owner=0 --group=0 $$name; \
	echo target/dist/$$name.tar.gz

down:
	$(COMPOSE) --profile '*' down

image: release
	$(call need,docker,Docker with the Compose plugin)
	deploy/build-image tidegate tidegate target/release/tidegate

# Images of the real NATS, Jaeger, Flink and Kafka, for the tests and for a machine that reaches no registry.
stand-ins: $(NATS) $(JAEGER) $(FLINK_2) $(KAFKA)
	$(call need,busybox,BusyBox)
	deploy/build-image nats tidegate-stand-in-nats .cache/bin/nats-server
	deploy/build-image jaeger tidegate-stand-in-jaeger .cache/jaeger/jaeger
	deploy/build-image flink tidegate-stand-in-flink .cache/flink-2
	deploy/build-image kafka tidegate-stand-in-kafka .cache/kafka

test-images: stand-ins
	deploy/build-image tidegate tidegate-under-test $(BINARY)

bench-faults: tools $(ENGINES) release
	$(MAKE) test-images BINARY=target/release/tidegate
	cargo run --locked --package integration-tests --bin bench-faults -- $(ARGS)

bench-step: tools $(ENGINES) release
	target/release/bench-step $(ARGS)

bench-race: tools $(ENGINES) $(FLINK_SQL) $(KAFKA) $(KAFKA_WORKLOAD) release
	target/release/bench-race $(if $(TIDEGATE_TEST_DATA),--trace "$(TIDEGATE_TEST_DATA)/rates/nyc_taxi.csv") $(ARGS)

bench-real: tools $(ENGINES) $(REAL) $(REAL_1) release
	target/release/bench-real $(if $(TIDEGATE_TEST_DATA),--trace "$(TIDEGATE_TEST_DATA)/rates/nyc_taxi.csv") $(ARGS)

bench-fleet: export PATH := $(CURDIR)/.cache/bin:$(PATH)
bench-fleet: tools $(NATS) release
	target/release/bench-fleet $(ARGS)

bench-skew: tools $(ENGINES) release
	target/release/bench-skew $(ARGS)

bench-router: tools
	$(MVN) --projects flink-dkg --also-make test-compile dependency:build-classpath -Dmdep.outputFile=target/classpath
	cd jvm/flink-dkg/target && java -cp "classes:test-classes:$$(cat classpath)" org.openjdk.jmh.Main -prof gc $(ARGS)

bench-forecast: release
	@test -d "$(TIDEGATE_TEST_DATA)/rates" || { echo "set TIDEGATE_TEST_DATA to a folder with rates/*.csv" >&2; exit 1; }
	@for trace in "$(TIDEGATE_TEST_DATA)"/rates/*.csv; do echo; basename "$$trace"; \
		target/release/tidegate simulate scaling "$$trace" \
			--peak-slots 60 --restart 30s --lag-objective 60s --warm-up 3d $(ARGS) || exit; done

bench-receivers: tools $(NATS) $(SPARK) $(SPARK_WORKLOAD) release
	target/release/bench-receivers $(ARGS)

bench-tiering: export PATH := $(CURDIR)/.cache/bin:$(PATH)
bench-tiering: tools $(NATS) $(KAFKA) $(KAFKA_WORKLOAD) release
	@if $(HAS_DOCKER); then deploy/build-image kafka tidegate-stand-in-kafka .cache/kafka; fi
	$(RUNNER) target/release/bench-tiering $(if $(TIDEGATE_TEST_DATA),--traces "$(TIDEGATE_TEST_DATA)/storage") $(ARGS)

bench-placement: tools $(NATS) $(FLINK_2) $(STORM) $(STORM_PLUGIN) $(STORM_WORKLOAD) release
	$(call fetch,redis-server,redis-server)
	@if $(HAS_DOCKER); then deploy/build-image flink tidegate-stand-in-flink .cache/flink-2; fi
	$(RUNNER) target/release/bench-placement $(ARGS)

release: tools
	cargo build --locked --release --package tidegate --package testbed

tools:
	$(call need,cargo,Rust 1.95 or newer)
	$(call need,cc,a C compiler)
	$(call need,javac,a JDK of version 17 or newer)
	$(call fetch,mvn,--no-deps maven=3.9)
	$(call fetch,npm,nodejs=22)

$(NATS):
	$(call fetch,go,go-nocgo=1.26)
	GOBIN="$(CURDIR)/$(@D)" CGO_ENABLED=0 go install github.com/nats-io/nats-server/v2@$(NATS_VERSION)
	touch $@

$(JAEGER):
	$(call fetch,go,go-nocgo=1.26)
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(@D) && go mod init stand-in && go get -tool github.com/jaegertracing/jaeger/cmd/jaeger@$(JAEGER_VERSION)
	cd $(@D) && CGO_ENABLED=0 go build -ldflags '-s -w' -gcflags 'all=-N -l -dwarf=false' github.com/jaegertracing/jaeger/cmd/jaeger
	touch $@

$(FLINK_SQL): PROFILE := --activate-profiles sql
$(FLINK_2) $(FLINK_1) $(FLINK_SQL) $(OLD_FLINK): jvm/flink-local/pom.xml
	rm -rf $(@D)
	$(MVN) --projects flink-local $(PROFILE) dependency:copy-dependencies \
		-Dflink.version=$(patsubst .%,%,$(@F)) -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

$(REAL_1): VERSIONS := -Dflink.table.version=$(FLINK_1_TABLE_VERSION) -Dflink.kafka.version=$(FLINK_1_KAFKA_VERSION)
$(REAL_2) $(REAL_1): jvm/real-local/pom.xml
	rm -rf $(@D)
	$(MVN) --projects real-local dependency:copy-dependencies $(VERSIONS) \
		-Dflink.version=$(patsubst .%,%,$(@F)) -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

$(SPARK): jvm/spark-local/pom.xml
$(KAFKA): jvm/kafka-local/pom.xml
$(STORM): jvm/storm-local/pom.xml
$(SPARK) $(KAFKA) $(STORM):
	rm -rf $(@D)
	$(MVN) --projects $(notdir $(<D)) dependency:copy-dependencies -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

$(OLD_KAFKA): jvm/kafka-local/pom.xml
	rm -rf $(@D)
	$(MVN) --projects kafka-local dependency:copy-dependencies \
		-Dkafka.version=$(OLD_KAFKA_VERSION) -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

$(WORKLOADS): $(wildcard jvm/pom.xml jvm/*/pom.xml) $(shell find jvm/*/src/main -type f)
	$(MVN) --projects workloads --also-make package -Dmaven.test.skip
	touch $@

$(SPARK_WORKLOAD) $(KAFKA_WORKLOAD) $(REAL_JOBS) $(PLUGINS) $(STORM_WORKLOAD): $(WORKLOADS)
	$(MVN) --projects $(basename $(@F)) --also-make package -Dmaven.test.skip
	touch $@
