PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

TEST_PACKAGES := gcc g++ pkg-config python3-dev mosquitto libfreenect-bin libusb-1.0-0 libsystemd-dev \
	systemd openssl chromium ffmpeg $(if $(wildcard ../shared/peers),libpcl-dev)
BOARD_PACKAGES := mmdebstrap systemd-container qemu-user-static binutils gcc-aarch64-linux-gnu g++-aarch64-linux-gnu

# Installs those of the named Debian packages that are missing.
apt = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1) >/dev/null; }

LOCKS := systemd/requirements
RESOLVE := $(BIN)/uv pip compile -q --universal --python-version 3.11 --fork-strategy fewest --no-header --no-annotate
HASHED := $(RESOLVE) --generate-hashes -c $(LOCKS)/constraints.txt
COMPILER := numba llvmlite setuptools

.PHONY: demo test test-board test-lowest lock packages

demo: .venv/tools
	$(BIN)/python -m compileall -q edge tools
	$(BIN)/depthid compile
	$(BIN)/depthid demo

test: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q edge tools
	$(BIN)/depthid compile
	$(BIN)/pytest -n 2 --dist worksteal

test-board: .venv/dev
	@$(call apt,$(BOARD_PACKAGES))
	$(SUDO) env BOARD_CACHE=$(BOARD_CACHE) $(BIN)/pytest -m board $(if $(ONLY),-k "$(ONLY)")

# The suite on the oldest release of each library that pyproject.toml allows. ONLY= takes test files or folders.
test-lowest: .venv/dev
	$(BIN)/uv venv -q --clear --seed --python $(BIN)/python .cache/lowest
	$(BIN)/uv pip install -q --python .cache/lowest --resolution lowest-direct -e '.[realsense,systemd,tools,dev]'
	.cache/lowest/bin/depthid compile
	.cache/lowest/bin/pytest $(ONLY)

# Keeps each version that still fits pyproject.toml. UPGRADE=--upgrade takes the newest instead.
lock:
	$(RESOLVE) $(UPGRADE) pyproject.toml --all-extras -o $(LOCKS)/constraints.txt
	$(HASHED) pyproject.toml --extra systemd $(COMPILER:%=--no-emit-package %) -o $(LOCKS)/service.txt
	printf '%s\n' $(COMPILER) hatchling | $(HASHED) - --no-emit-package numpy -o $(LOCKS)/build.txt
	echo pyrealsense2 | $(HASHED) - --no-deps -o $(LOCKS)/realsense.txt

packages:
	@$(call apt,$(TEST_PACKAGES))

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/tools: pyproject.toml $(LOCKS)/constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q -c $(LOCKS)/constraints.txt -e '.[tools]'
	@touch $@

.venv/dev: pyproject.toml $(LOCKS)/constraints.txt | $(BIN)/pip packages
	$(BIN)/pip install -q -c $(LOCKS)/constraints.txt -e '.[realsense,systemd,tools,dev]'
	@touch $@ .venv/tools
