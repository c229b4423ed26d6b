PYTHON ?= python3
BIN := .venv/bin

# Modules are compiled when first imported, and kept: most of what is installed never is.
unexport PYTHONDONTWRITEBYTECODE

# Not `-n auto`: once psutil is installed, that counts two hyperthreads as one worker.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --dist worksteal

.PHONY: demo test test-slow test-all lint

demo: .venv/installed
	$(BIN)/seatrial demo

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

test-all: test test-slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | .venv
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml | .venv
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@ .venv/installed
