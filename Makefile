PYTHON ?= python3
BIN := .venv/bin

# glibc would hand each small run's memory back, and fetch it again for the next.
PYTEST := MALLOC_TRIM_THRESHOLD_=400000000 MALLOC_MMAP_THRESHOLD_=30000000 $(BIN)/pytest --numprocesses=3 --dist=loadgroup

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/evalsteps demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy evalsteps
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed
