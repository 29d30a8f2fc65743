PYTHON ?= python3
BIN := .venv/bin
SHARED ?= ../shared

.PHONY: demo test lint docs benchmark

demo: .venv/installed
	$(BIN)/ykreplay replay examples/capacity-leak --about etl-0-exec
	@echo
	$(BIN)/ykreplay diagnose examples/capacity-leak || [ $$? = 1 ] # 1 means that it found the fault

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/pytest -q --rewrite tests/test_docs.py

benchmark: .venv/installed
	$(BIN)/python -m compileall -q cli eventstore fsm migrations replay
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m benchmarks $(SHARED)
	$(BIN)/python -m benchmarks.model

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -e .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev]'
	touch $@
