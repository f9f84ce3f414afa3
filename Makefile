PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed

# Many container images set it, and each of the tests' processes would then compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: model-smoke demo demo-live test check lint generate lock guards model-check cases chaos gauntlet bench

demo: $(READY)
	@$(BIN)/sentinel demo $(ARGS)

demo-live: $(READY)
	@$(BIN)/python -m examples.live_shop.demo

# Left out to keep the run within 20 minutes on two cores. `make test SLOWEST=` runs them too.
SLOWEST ?= $(patsubst %,--deselect 'tests/%', \
	e2e/test_crashes.py::test_every_service_is_killed_mid_run[sqlite] \
	e2e/test_secrets.py::test_planted_secrets_are_kept_nowhere[sqlite] \
	operate/test_restore.py::test_after_an_unannounced_restore_no_approved_action_runs_twice[sqlite] \
	e2e/test_up.py::test_a_watch_is_taken_through_command_from_the_terminal \
	deploy/test_chart.py::test_the_pods_commands_reach_the_bus_and_the_store_over_tls \
	live/test_shop.py::test_init_writes_what_it_finds_and_doctor_passes_it)

test: lint
	$(BIN)/python -m tests.room.browser
	$(BIN)/pytest -n 2 --dist loadgroup $(SLOWEST) $(ARGS)

check: lint
	$(BIN)/pytest -q -n 2 --dist loadgroup --no-servers $(ARGS)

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
