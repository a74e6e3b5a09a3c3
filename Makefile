# The system's Python, which is the one that GStreamer and JetPack's TensorRT are built for.
PYTHON ?= /usr/bin/python3
BIN := .venv/bin

RUN_PACKAGES := python3-venv python3-dev gcc pkg-config libgirepository1.0-dev libcairo2-dev \
	gir1.2-gst-plugins-base-1.0 gstreamer1.0-tools gstreamer1.0-plugins-base \
	gstreamer1.0-plugins-good gstreamer1.0-plugins-bad gstreamer1.0-libav \
	gstreamer1.0-plugins-ugly gir1.2-gst-rtsp-server-1.0 python3-gst-1.0 \
	gstreamer1.0-python3-plugin-loader
TEST_PACKAGES := chromium cmake g++ systemd

# A Jetson has TensorRT only as a system package.
VENV_OPTIONS := $(if $(wildcard /etc/nv_tegra_release),--system-site-packages)

.PHONY: demo setup test lint

demo: setup
	$(BIN)/edge-track demo

setup: .venv/.run

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.run: pyproject.toml Makefile
	scripts/install-system-packages $(RUN_PACKAGES)
	$(PYTHON) -m venv $(VENV_OPTIONS) .venv
	$(BIN)/pip install --quiet --editable '.[gstreamer,mavlink]'
	touch $@

.venv/.test: .venv/.run
	scripts/install-system-packages $(TEST_PACKAGES)
	$(BIN)/pip install --quiet --editable '.[train,test]'
	touch $@
