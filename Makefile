# make               build target/release/firnc
# make run           compile an example model, link it and print its answer
# make test          run the tests
# make test-corpus   the slow checks on every model folder in CASES
# make test-targets  run generated code on the other CPUs and systems
# make fuzz          look for wrong results and crashes, for a long time
# make lint          check formatting, lints and types
# make bench         race other engines
#
# Each installs the Debian packages that it lacks, and says so. All else goes in build/ and target/.

BUILD_PACKAGES := g++ llvm-22-dev
PYTHON_PACKAGES := python3 python3-venv
TEST_PACKAGES := clang-22 lld-22 libclang-rt-22-dev libeigen3-dev chromium graphviz qemu-user \
	g++-aarch64-linux-gnu
TARGET_PACKAGES := nodejs qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi \
	gcc-arm-linux-gnueabihf libc6-dev-armhf-cross gcc-riscv64-linux-gnu libc6-dev-riscv64-cross \
	wine wine64 gcc-mingw-w64-x86-64-win32

VENV := build/venv
PYTEST := $(VENV)/bin/pytest --numprocesses=auto
YARDSTICK := compiler/yardstick/yardstick
ZOO := $(or $(YARDSTICK_CACHE),$(HOME)/.cache/yardstick)/zoo
CASES ?= $(wildcard $(ZOO)/*/ ../shared/corpus/*/)

export FIRNC := $(abspath $(or $(CARGO_TARGET_DIR),target))/release/firnc

.PHONY: build run test test-corpus test-targets fuzz lint bench packages test-tools

build: packages
	cargo build --release --locked --package firnc

run: build
	@mkdir -p build/digits
	cd build/digits && ../../examples/digits/run.sh

test: test-tools
	cargo test --locked --workspace
	$(PYTEST) compiler/tests

test-corpus: test-tools
	$(PYTEST) compiler/tests/cli/test_cases.py $(addprefix --case=,$(CASES))

test-targets: test-tools
	@.ci/need $(TARGET_PACKAGES)
	FIRNC_ALL_TARGETS=1 $(PYTEST) compiler/tests/targets $(addprefix --case=,$(CASES))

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
