VERSION := $(shell cat .python-version)
IS_SUPPORTED := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null
PYTHON ?= $(shell for each in python3 python$(VERSION); do $$each $(IS_SUPPORTED) && echo $$each && break; done)
BIN := .venv/bin
# Three keep two cores busy, since tests wait for shared bundles and for adb.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal

.PHONY: build lint test test-slow test-all benchmark

build: .venv/ready
	$(BIN)/python -m edge.build --tier mid --target coreml

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(PYTEST) -m "not slow"

test-slow: .venv/ready
	$(PYTEST) -m slow

test-all: lint
	$(PYTEST)

benchmark: .venv/ready
	$(BIN)/python -m benchmarks.speed

# Without --clear, an environment that another Python left behind would keep that Python.
.venv/ready: pyproject.toml
	@"$(PYTHON)" $(IS_SUPPORTED) || { echo "This needs Python $(VERSION). Install it" \
		"(on a Mac: brew install python@$(VERSION)), or give make PYTHON=/path/to/python." >&2; exit 2; }
	test -x $(BIN)/pip && $(BIN)/python $(IS_SUPPORTED) || "$(PYTHON)" -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# tflite-runtime 2.14 needs Python 3.11 and numpy 1, so its test has an environment of its own.
.venv-tflite-runtime/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-tflite-runtime --channel conda-forge \
		python=3.11 pip
	.venv-tflite-runtime/bin/pip install --quiet tflite-runtime==2.14.0 "numpy<2"
	touch $@

# A software GPU for LiteRT's accelerator, on x86-64 Linux.
.venv-vulkan/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-vulkan --channel conda-forge \
		mesa-lavapipe libvulkan-loader
	touch $@

.venv-kotlin/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-kotlin --channel conda-forge kotlin=2.3.20
	touch $@

# Python and the three runtimes for aarch64, to run under qemu-user. Needs Debian 12.
ARM := $(CURDIR)/.venv-arm
ARM_APT := -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::Lists=$(ARM)/lists \
	-o Dir::Cache=$(ARM)/cache -o Dir::State::status=/dev/null
.venv-arm/ready: | .venv/ready
	mkdir -p $(ARM)/lists/partial $(ARM)/cache $(ARM)/root/proc
	apt-get $(ARM_APT) -qq update
	cd $(ARM)/cache && apt-get $(ARM_APT) -qq download libc6 libstdc++6 libgcc-s1 libgomp1
	for package in $(ARM)/cache/*.deb; do dpkg -x $$package $(ARM)/root; done
	micromamba create --yes --quiet --no-pyc --prefix $(ARM)/python --channel conda-forge \
		--platform linux-aarch64 python=$(VERSION)
	$(BIN)/pip install --quiet --no-deps --no-compile --upgrade --target $(ARM)/packages --only-binary :all: \
		--platform manylinux_2_28_aarch64 --platform manylinux_2_27_aarch64 \
		$$($(BIN)/pip freeze | grep -E '^(numpy|ai.edge.litert|onnxruntime|executorch)==')
	cp tests/targets/arm-cpuinfo $(ARM)/root/proc/cpuinfo
	touch $@

.venv-actionlint/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv-actionlint --channel conda-forge \
		actionlint shellcheck
	touch $@

# Debian 13's Swift, unpacked as a root of its own that tests enter with bwrap. Needs Debian 12 or 13.
SWIFT := $(CURDIR)/.venv-swift
SWIFT_APT := -o Dir::Etc::SourceList=$(SWIFT)/sources.list -o Dir::Etc::SourceParts=- \
	-o Dir::State::Lists=$(SWIFT)/lists -o Dir::Cache=$(SWIFT)/cache -o Dir::State::status=/dev/null
.venv-swift/ready:
	mkdir -p $(SWIFT)/lists/partial $(SWIFT)/cache/archives/partial $(SWIFT)/root
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" \
		> $(SWIFT)/sources.list
	apt-get $(SWIFT_APT) -qq update
	apt-get $(SWIFT_APT) -qq install --download-only --no-install-recommends swiftlang libc6-dev libstdc++-14-dev
	for package in $(SWIFT)/cache/archives/*.deb; do dpkg -x $$package $(SWIFT)/root || exit; done
	ln -sf usr/bin usr/lib usr/lib64 $(SWIFT)/root
	rm -r $(SWIFT)/cache $(SWIFT)/lists
	touch $@
