# Each target sets up .venv/ by itself. `make help` lists them.
PYTHON ?= python3
OFFSET ?= 0
FAULTS ?= 100
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable
# uv leaves bytecode to the first import. If that may not be written, every start compiles it again, for seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-stack lint faults stack bench dashboards lock

help:
	@grep -h '^[a-z-]*:.*##' Makefile | sed 's/:.*##/\t/' | expand -t 14

demo: .venv/product  ## simulate traffic, learn, and write swing-report.html
	$(BIN)/swing demo

test: .venv/dev  ## all tests, with real Kafka, Prometheus and Chromium where they can be had
	deploy/install-tools
	$(BIN)/pytest

test-stack: .venv/dev  ## only the tests of the whole stack, its dashboards and its alerts
	deploy/install-tools
	$(BIN)/pytest tests/stack

stack: .venv/dev  ## Kafka, two workers, the server, traffic and Prometheus on loopback, without Docker
	deploy/install-tools prometheus
	$(BIN)/python -m deploy.stack --offset $(OFFSET)

dashboards: .venv/dev  ## write Grafana's JSON and the metric and settings references from the code
	$(BIN)/python -m deploy.dashboards
	$(BIN)/python -m deploy.metrics_reference
	$(BIN)/python -m deploy.settings_reference

faults: .venv/dev  ## crash, freeze and rescale workers on real Kafka, and check the totals (FAULTS=100)
	$(BIN)/python -m tests.faults --faults $(FAULTS)

bench: .venv/dev  ## speed against the peers, and through each interface (JUDGMENTS=train.csv.zip adds real text)
	$(BIN)/python -m benchmarks.replay $(if $(JUDGMENTS),--judgments $(JUDGMENTS))
	$(BIN)/python -m benchmarks.learning
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.live
	$(BIN)/python -m benchmarks.worker cpu

lint: .venv/dev  ## ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(BIN)/uv  ## pin the newest versions that pyproject.toml allows in constraints.txt
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "swing needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv==0.14.0

.venv/product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing swing into .venv/"
	@$(INSTALL) .
	@touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing swing and its development tools into .venv/"
	@$(INSTALL) '.[dev]'
	@touch .venv/product $@
