PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
LOWEST := .venv-lowest
# Each worker takes neighbouring tests, which share fixtures, and helps the other once it is idle.
PARALLEL := --numprocesses 2 --dist worksteal

.PHONY: install quickstart test test-all test-lowest quick lint docs gpu-check

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

quickstart: $(INSTALLED)
	$(BIN)/sodlab train experiment=quickstart

test: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) -m "not exhaustive"

test-all: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL)

# With every dependency at the lower bound that pyproject.toml declares.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	grep -oE '[a-z0-9-]+>=[0-9.]+' pyproject.toml | sed 's/>=/==/' > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/bounds.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest $(PARALLEL)

quick: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) -m "not (slow or exhaustive)"

# Installs nothing. It uses the PYTHON that you name, or else .venv's, or else python3.
CHECKED_PYTHON := $(if $(filter file,$(origin PYTHON)),$(or $(wildcard $(BIN)/python),$(PYTHON)),$(PYTHON))

gpu-check:
	$(CHECKED_PYTHON) -m benchmarks.gpu_check $(if $(REPORT),--report "$(REPORT)") \
		$(if $(MINUTES),--minutes $(MINUTES)) $(if $(JOBS),--jobs $(JOBS)) $(PARTS)

# Every page is read anew, since the reference comes from the code.
docs: $(INSTALLED)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs/sphinx . site

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
