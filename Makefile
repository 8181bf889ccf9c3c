PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PINS := --constraint constraints.txt
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
# A framework is installed here unless its test module names an environment of its own.
SHARING := $(shell grep -L '^ENVIRONMENT' tests/frameworks/[!_]*.py)
EXTRAS := all $(subst _,-,$(basename $(notdir $(SHARING))))
PROJECT := --editable . --requirement pyproject.toml $(EXTRAS:%=--extra %)
# Three workers even on two cores: the tests of leases and timeouts mostly wait.
PYTEST := $(BIN)/pytest --quiet --numprocesses 3 --dist loadfile
# Some CI images set this. The tests start many processes, which would each compile their imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-matrix test-providers environments lint test-install test-lowest test-newest bench chaos constraints

demo: $(VENV)/.frameworks  ## Four agents on four frameworks answer one question
	$(BIN)/python examples/shop/demo.py

test: environments  ## The whole suite, and the grid of every pair of frameworks
	$(PYTEST)

test-matrix: environments  ## Every scenario on every pair of frameworks
	$(BIN)/pytest --quiet --every-pair tests/matrix

test-providers: environments  ## The whole contract on every provider
	$(PYTEST) --every-provider tests/adapters tests/frameworks

environments: $(VENV)/.tools  ## Install what cannot be installed beside the rest
	$(BIN)/python -m tests.environments make

lint: $(VENV)/.tools  ## Style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m tests.environments mypy
	$(BIN)/lint-imports --no-logo

test-install: $(VENV)/.tools  ## Each extra alone, from a wheel and from git
	$(BIN)/pytest --quiet --numprocesses 2 .ci/test_install.py

test-lowest: $(BIN)/uv  ## The suite at the lowest versions that pyproject.toml allows
	$(call test_unpinned,lowest-direct)

test-newest: $(BIN)/uv  ## The suite at the newest
	$(call test_unpinned,highest)

# Test tools come second, so that they are not lowered. uv prints each version that they raise.
define test_unpinned
$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venvs/$@
$(BIN)/uv pip install --quiet --python .venvs/$@ $(PROJECT) --resolution $(1)
$(BIN)/uv pip install --compile-bytecode --python .venvs/$@ $(PROJECT) --group test uv
ANY2A_TEST_RESOLUTION=$(1) $(PYTEST:$(BIN)/%=.venvs/$@/bin/%)
endef

bench: $(VENV)/.tools  ## any2a's cost against its peers'
	$(BIN)/python -m benchmarks

chaos: $(VENV)/.tools  ## Approvals, and a durable chain, on replicas that are killed and restarted
	$(BIN)/python -m benchmarks.chaos

constraints: $(BIN)/uv  ## Pin what pyproject.toml needs; UPGRADE=--upgrade moves the pins on
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml $(EXTRAS:%=--extra %) --group test --group lint $(UPGRADE) -o constraints.txt
	sed -i.old "s/ ; python_full_version < '3.15'$$//" constraints.txt && rm constraints.txt.old
	$(MAKE) $(VENV)/.tools
	$(BIN)/python -m tests.environments pin $(UPGRADE)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("any2a needs Python 3.11 or later. Run make with PYTHON=python3.11.")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check 'uv>=0.9'

$(VENV)/.frameworks: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) $(PINS) --editable '.[adk,pydantic-ai,langgraph,semantic-kernel]' --group demo
	@touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) $(PINS) $(PROJECT) --group test --group lint
	@touch $@
