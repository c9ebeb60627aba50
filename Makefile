PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install quickstart test quick lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

quickstart: $(INSTALLED)
	$(BIN)/sodlab train experiment=quickstart

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2

quick: $(INSTALLED)
	$(BIN)/pytest --numprocesses 2 -m "not slow"

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
