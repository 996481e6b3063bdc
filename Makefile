# make               build target/release/firnc
# make run           compile an example model, link it and print its answer
# make test          run the tests
# make test-corpus   the slow checks on every model folder in CASES
# make test-scale    check that huge models cost what they should, and come out right
# make test-targets  run generated code on the other CPUs and systems
# make dist          pack a tarball and a .deb, with LLVM linked in, into build/dist
# make test-install  install those and the crates, and drive every build system with them
# make fuzz          look for wrong results and crashes, for a long time
# make lint          check formatting, lints and types
# make bench         race other engines
# make bench-jax     race JAX on programs of its own kind
#
# Each installs the Debian packages that it lacks, and says so. All else goes in build/ and target/.

BUILD_PACKAGES := g++ llvm-22-dev
PYTHON_PACKAGES := python3 python3-venv
TEST_PACKAGES := clang-22 lld-22 libclang-rt-22-dev libeigen3-dev chromium graphviz qemu-user \
	g++-aarch64-linux-gnu cmake ninja-build strace time
DIST_PACKAGES := libpolly-22-dev libzstd-dev zlib1g-dev libxml2-dev dpkg-dev
INSTALL_PACKAGES := bazel-rules-cc bazel-skylib man-db
TARGET_PACKAGES := qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi \
	gcc-arm-linux-gnueabihf libc6-dev-armhf-cross gcc-riscv64-linux-gnu libc6-dev-riscv64-cross \
	wine wine64 gcc-mingw-w64-x86-64-win32

VENV := build/venv
PYTEST := $(VENV)/bin/pytest --numprocesses=auto
BUILD_TESTS := compiler/tests/build_rules
YARDSTICK := compiler/yardstick/yardstick
ZOO := $(or $(YARDSTICK_CACHE),$(HOME)/.cache/yardstick)/zoo
CASES ?= $(wildcard $(ZOO)/*/ ../shared/corpus/*/)

FUZZ_PROGRAMS ?= 100000
FUZZ_EMULATED ?= 5000
FUZZ_GRAPHS ?= 10000
FUZZ_SECONDS ?= 600
CARGO_FUZZ := build/bin/cargo-fuzz

export FIRNC := $(abspath $(or $(CARGO_TARGET_DIR),target))/release/firnc

.PHONY: build run test test-corpus test-scale test-targets dist test-install fuzz lint bench bench-jax packages test-tools

build: packages
	cargo build --release --locked --package firnc

run: build
	@mkdir -p build/digits
	cd build/digits && ../../examples/digits/run.sh

test: test-tools
	cargo test --locked --workspace
	$(or $(CARGO_TARGET_DIR),target)/debug/firnc-fuzz run --emulate --first=200 --count=30
	$(PYTEST) compiler/tests

test-corpus: test-tools
	$(PYTEST) compiler/tests/cli/test_cases.py $(addprefix --case=,$(CASES))

test-scale: test-tools
	$(VENV)/bin/pytest --capture=no compiler/tests/trust/slow_scale.py

test-targets: test-tools
	@.ci/need $(TARGET_PACKAGES)
	@node -e 'process.exit(+(parseInt(process.versions.node) < 26))' || \
		{ echo "Install Node.js 26 or later first: https://nodejs.org" >&2; exit 1; }
	FIRNC_ALL_TARGETS=1 $(PYTEST) compiler/tests/targets $(addprefix --case=,$(CASES))

dist: packages
	@.ci/need $(DIST_PACKAGES)
	cargo build --release --locked --package firnc --no-default-features --features=static-llvm
	rm -rf build/dist
	build-rules/package/dist $(FIRNC) build/dist

test-install: dist $(VENV)/installed
	@.ci/need $(TEST_PACKAGES) $(INSTALL_PACKAGES)
	$(BUILD_TESTS)/install/get-bazel build/bazel
	FIRNC_DIST=$(abspath build/dist) FIRNC_BAZELS=$(abspath build/bazel) \
		$(VENV)/bin/pytest $(BUILD_TESTS)/test_*.py $(BUILD_TESTS)/install

# A target of cargo-fuzz starts from the files in the tests that have its name as their suffix.
fuzz: test-tools
	cargo run --release --locked --package firnc-fuzz -- run --count=$(FUZZ_PROGRAMS)
	cargo run --release --locked --package firnc-fuzz -- run --emulate --count=$(FUZZ_EMULATED)
	GRAPH_SEEDS=0:$(FUZZ_GRAPHS) $(PYTEST) compiler/tests/ops/test_random_graphs.py
	cargo install --locked --root build cargo-fuzz
	$(VENV)/bin/python compiler/tests/ops/fuzz_seeds.py compiler/tensorflow/fuzz/corpus
	for folder in compiler/fuzz/parsers compiler/tensorflow/fuzz; do \
		for target in $$($(CARGO_FUZZ) list --fuzz-dir $$folder); do \
			mkdir -p $$folder/corpus/$$target; \
			find compiler -path '*/tests/*' -name "*.$$target" -exec cp {} $$folder/corpus/$$target \; ; \
			$(CARGO_FUZZ) run --fuzz-dir $$folder --sanitizer none $$target -- \
				-max_total_time=$(FUZZ_SECONDS) -timeout=20 || exit 1; \
		done; \
	done

lint: packages $(VENV)/installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy

bench: build $(VENV)/installed
	PATH="$$PATH:$(abspath $(VENV))/bin" $(YARDSTICK) setup
	test -d "$(ZOO)" || $(YARDSTICK) zoo
	$(YARDSTICK) race $(BENCH_FLAGS) "$(ZOO)"/*/

bench-jax: build $(VENV)/installed
	PYTHONPATH=compiler/yardstick $(VENV)/bin/python -m stick.jax_race

packages:
	@command -v cargo >/dev/null || { echo "Install Rust first: https://rustup.rs" >&2; exit 1; }
	@.ci/need $(BUILD_PACKAGES)

test-tools: build $(VENV)/installed
	@.ci/need $(TEST_PACKAGES)

$(VENV)/installed: compiler/tests/requirements.txt
	@.ci/need $(PYTHON_PACKAGES)
	@echo "Installing TensorFlow, JAX and the Python tools into $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@
