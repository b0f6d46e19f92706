PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint format bench build fuzz wheel check-packages test-oldest

# Each group of tools is installed when first needed, and again when pyproject.toml changes.
.PRECIOUS: $(VENV)/%.installed
$(VENV)/%.installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

build: $(VENV)/build.installed
	env -u CONDA_PREFIX VIRTUAL_ENV="$(CURDIR)/$(VENV)" $(BIN)/maturin develop --release --locked --quiet > /dev/null

demo: build $(VENV)/demo.installed
	$(BIN)/python examples/demo.py "$(DATA)" "$(or $(TARGET),target)"

test: build $(VENV)/test.installed
	for level in baseline avx2 best; do IRONFIT_SIMD=$$level cargo test --locked --lib --quiet || exit 1; done
	$(BIN)/pytest -q -n auto --dist worksteal

fuzz: build $(VENV)/test.installed
	$(BIN)/pytest -q -n auto --dist worksteal --hypothesis-profile thorough tests/reliability
	$(BIN)/python benches/cycles.py

# Zig links against an old glibc, which is what lets the wheel install on other distributions.
PORTABLE := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

wheel: $(VENV)/package.installed
	rm -rf dist
	PATH="$(CURDIR)/$(BIN):$$PATH" maturin build --release --locked --strip $(PORTABLE) --out dist
	$(BIN)/maturin sdist --out dist

check-packages: wheel
	$(BIN)/python .ci/check_install.py dist/*.whl dist/*.tar.gz "git+file://$(CURDIR)"
	$(BIN)/python .ci/check_install.py dist/*.whl --under "qemu-x86_64 -cpu Nehalem"

OLDEST := .venv-oldest

test-oldest: wheel
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile --quiet --resolution lowest-direct --no-deps --all-extras pyproject.toml --output-file $(OLDEST)/oldest.txt
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(OLDEST) --requirement $(OLDEST)/oldest.txt --group test dist/*.whl
	$(OLDEST)/bin/pytest -q -n auto --dist worksteal $(ONLY)

lint: build $(VENV)/lint.installed
	cargo fmt --check
	PYO3_PYTHON="$(CURDIR)/$(BIN)/python" cargo clippy --locked --quiet --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --mypy-config-file pyproject.toml ironfit._core

format: $(VENV)/lint.installed
	cargo fmt
	$(BIN)/ruff check --select I,RUF022 --fix --quiet
	$(BIN)/ruff format --quiet

# adelie needs NumPy 1, which has no build for Python 3.13 or later.
$(VENV)/adelie.installed: $(VENV)/package.installed
	$(BIN)/uv venv --quiet --clear --python ">=3.11,<3.13" $(VENV)/adelie
	$(BIN)/uv pip install --quiet --python $(VENV)/adelie --group adelie
	touch $@

bench: build $(VENV)/bench.installed $(VENV)/adelie.installed
	$(BIN)/python benches/peers/run.py $(ONLY)
