# Each target sets up .venv/ by itself. `make help` lists them.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable

.PHONY: help demo test test-stack lint faults stack bench dashboards lock

help:
	@grep -h '^[a-z-]*:.*##' Makefile | sed 's/:.*##/\t/' | expand -t 14

demo: .venv/product  ## simulate traffic, learn, and write swing-report.html
	$(BIN)/swing demo

test: .venv/dev  ## all tests, with real Kafka, Prometheus and Chromium where they can be had
	$(BIN)/pytest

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
