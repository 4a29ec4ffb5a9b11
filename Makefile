PYTHON ?= python3
BIN := .venv/bin

.PHONY: build test benchmark

build: .venv/ready
	$(BIN)/python -m edge.build --tier mid --target coreml

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

benchmark: .venv/ready
	$(BIN)/python -m benchmarks.speed

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# tflite-runtime 2.14 needs numpy 1, so its test has an environment of its own.
.venv-tflite-runtime/ready:
	$(PYTHON) -m venv .venv-tflite-runtime
	.venv-tflite-runtime/bin/pip install --quiet tflite-runtime==2.14.0 "numpy<2"
	touch $@

# A software GPU for LiteRT's accelerator, on x86-64 Linux.
.venv-vulkan/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-vulkan --channel conda-forge \
		mesa-lavapipe libvulkan-loader
	touch $@
