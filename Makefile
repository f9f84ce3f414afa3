PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# Many container images set it, and each of the tests' processes would then compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: model-smoke demo demo-live test check every-test quick-tests lint generate lock guards model-check cases chaos gauntlet bench

demo: $(READY)
	@$(BIN)/sentinel demo $(ARGS)

demo-live: $(READY)
	@$(BIN)/python -m examples.live_shop.demo

# The workers take the tests in the order of tests/conftest.py, the long ones first.
PYTEST := $(BIN)/pytest --dist loadgroup --no-loadscope-reorder

test: $(READY)
	@$(MAKE) --no-print-directory -j 2 lint every-test

check: $(READY)
	@$(MAKE) --no-print-directory -j 2 lint quick-tests

# Three workers for two cores, since many tests wait for a server or a timer.
every-test: $(READY)
	$(BIN)/python -m tests.room.browser
	$(PYTEST) -n 3 $(ARGS)

quick-tests: $(READY)
	$(PYTEST) -n 2 -q --no-servers $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python contracts/generate.py --check

model-smoke: $(READY)
	$(BIN)/pytest -s tests/model/smoke.py

generate: $(READY)
	$(BIN)/python contracts/generate.py

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 \
		--no-header --all-extras --group dev pyproject.toml -o requirements.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "SENTINEL needs Python 3.11 or newer. Try: make PYTHON=python3.12")'
	@echo "Creating $(VENV) ..." >&2
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv >&2

$(READY): requirements.lock pyproject.toml | $(BIN)/uv
	@echo "Installing dependencies ..." >&2
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --require-hashes -r requirements.lock
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --no-build-isolation -e .
	@touch $@

guards: $(READY)
	$(BIN)/python -m tests.safety.remove_guards

model-check: $(READY)
	MODEL_CHECK=1 $(BIN)/pytest -qs tests/lifecycle

cases: $(READY)
	@$(BIN)/python -m tests.cases.score $(ARGS)

chaos: $(READY)
	$(BIN)/python -m tests.chaos.run $(ARGS)
	$(BIN)/python -m tests.chaos.plans

gauntlet: $(READY)
	@$(BIN)/python -m tests.gauntlet.run $(if $(ONLY),--only $(ONLY)) $(ARGS)

bench: $(READY)
	@$(BIN)/python -m benchmarks.speed $(ARGS)
