NATS_VERSION := v2.15.3
FLINK_2_VERSION := 2.2.0
FLINK_1_VERSION := 1.20.5

MVN := mvn --batch-mode --quiet --file jvm/pom.xml
NATS := .cache/bin/.nats-$(NATS_VERSION)
FLINK_2 := .cache/flink-2/.$(FLINK_2_VERSION)
FLINK_1 := .cache/flink-1/.$(FLINK_1_VERSION)
WORKLOADS := jvm/workloads/target/workloads.jar
ENGINES := $(NATS) $(FLINK_2) $(WORKLOADS)

need = @command -v $(1) >/dev/null || { echo "$(1) is missing: install $(2)" >&2; exit 1; }

.PHONY: demo test test-full lint bench-step release tools

demo: tools $(ENGINES) release
	target/release/demo

test: export PATH := $(CURDIR)/.cache/bin:$(PATH)
test: tools $(ENGINES) $(FLINK_1)
	$(MVN) test
	cargo build --locked --package tidegate
	cargo test --locked --workspace $(FEATURES) -- --test-threads 4

test-full:
	$(MAKE) test FEATURES=--all-features

lint: tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- --deny warnings
	$(MVN) test-compile
	$(call need,shellcheck,ShellCheck)
	shellcheck .ci/run

bench-step: tools $(ENGINES) release
	target/release/bench-step $(ARGS)

release: tools
	cargo build --locked --release --package tidegate --package testbed

tools:
	$(call need,cargo,Rust 1.89 or newer)
	$(call need,cc,a C compiler)
	$(call need,javac,a JDK of version 17 or newer)
	$(call need,mvn,Maven)

$(NATS):
	$(call need,go,Go to build nats-server)
	GOBIN="$(CURDIR)/$(@D)" CGO_ENABLED=0 go install github.com/nats-io/nats-server/v2@$(NATS_VERSION)
	touch $@

$(FLINK_2) $(FLINK_1): jvm/flink-local/pom.xml
	rm -rf $(@D)
	$(MVN) --projects flink-local dependency:copy-dependencies \
		-Dflink.version=$(patsubst .%,%,$(@F)) -DoutputDirectory="$(CURDIR)/$(@D)"
	touch $@

$(WORKLOADS): jvm/pom.xml jvm/workloads/pom.xml $(shell find jvm/workloads/src/main -type f)
	$(MVN) --projects workloads package -DskipTests
	touch $@
