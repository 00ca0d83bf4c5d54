PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

TEST_PACKAGES := gcc g++ pkg-config python3-dev mosquitto libfreenect-bin libusb-1.0-0 libsystemd-dev \
	systemd openssl chromium $(if $(wildcard ../shared/peers),libpcl-dev)
BOARD_PACKAGES := mmdebstrap systemd-container qemu-user-static binutils gcc-aarch64-linux-gnu g++-aarch64-linux-gnu

# Installs those of the named Debian packages that are missing.
apt = dpkg -s $(1) >/dev/null 2>&1 || { $(SUDO) apt-get update -qq && \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(1) >/dev/null; }

.PHONY: demo test test-board packages

demo: .venv/tools
	$(BIN)/python -m compileall -q edge tools
	$(BIN)/depthid compile
	$(BIN)/depthid demo demo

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

packages:
	@$(call apt,$(TEST_PACKAGES))

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[tools]'
	@touch $@

.venv/dev: pyproject.toml | $(BIN)/pip packages
	$(BIN)/pip install -q -e '.[realsense,systemd,tools,dev]'
	@touch $@ .venv/tools
