TOOLS := $(abspath $(or $(FURROW_TOOLS),.tools))
BIN := $(TOOLS)/bin
FURROW := $(or $(CARGO_TARGET_DIR),target)/debug/furrow
SHELL_SCRIPTS := .ci/run $(shell find scripts examples -name '*.sh')
JAVASCRIPT := src/console/page scripts/screenshot scripts/tools/javascript/*.cjs tests/support/*.cjs
CLIPPY := cargo clippy --locked --all-targets -- -D warnings

# For `make image`.
IMAGE ?= furrow:dev
BUILDER ?= docker
BUILD_ARGS ?=

.NOTPARALLEL:
.PHONY: demo test test-rootless test-pods chaos bench lint screenshot manifests image tools-demo tools-test tools-bench

# A local control plane with the controller and an example. Needs no root.
demo: tools-demo
	cargo run --locked --bin furrow -- dev --tools '$(TOOLS)'

# Unit and integration tests. Those spend much time waiting, so two run for each core.
test test-rootless: tools-test
	cargo test --locked -- --test-threads $$(($$(nproc) * 2))

# Real pods on a one-node cluster. Needs root. ONLY=word picks tests by name.
test-pods: tools-test
	scripts/pods/test.sh $(ONLY)

# Every fault at every write of an object's life. `make test` tries a sample.
chaos: tools-test
	FURROW_CHAOS=all cargo test --locked --test integration chaos:: -- --nocapture

# The figures of docs/performance.md. ONLY=part picks parts.
bench: tools-bench
	cargo bench --locked --bench targets -- $(ONLY)

lint: tools-test
	cargo fmt --check
	$(CLIPPY)
	'$(BIN)/shellcheck' $(SHELL_SCRIPTS)
	'$(BIN)/ruff' format --no-cache --check scripts
	'$(BIN)/ruff' check --no-cache scripts
	'$(BIN)/mypy' --strict --ignore-missing-imports --cache-dir /dev/null scripts
	'$(BIN)/prettier' --print-width 120 --log-level warn --check $(JAVASCRIPT)
	'$(BIN)/eslint' --config scripts/tools/javascript/eslint.config.cjs $(JAVASCRIPT)
	'$(BIN)/tsc' --project scripts/tools/javascript

# The pictures of the console in the README and docs/console.md.
screenshot: tools-test
	cargo build --locked --bin furrow
	PATH='$(BIN)':"$$PATH" furrow-node scripts/screenshot/take.cjs '$(FURROW)' '$(TOOLS)' docs

# The chart's CRDs and deploy/install.yaml.
manifests: tools-test
	cargo build --locked --bin furrow
	PATH='$(BIN)':"$$PATH" scripts/manifests.sh '$(FURROW)' deploy

image:
	$(BUILDER) build --file runner-image/Dockerfile --tag '$(IMAGE)' $(addprefix --build-arg ,$(BUILD_ARGS)) .

tools-demo tools-test tools-bench: tools-%:
	python3 scripts/tools/fetch.py --dir '$(TOOLS)' $*
