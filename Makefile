# Each target sets up what it needs in .venv. Choose the interpreter with: make PYTHON=python3.12 demo
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow lint speed setup clean

demo: .venv/.train
	$(BIN)/donburiko demo

test: .venv/.dev
	$(BIN)/python -m pytest -m "not slow"

test-slow: .venv/.all
	$(BIN)/python -m pytest -m slow

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

speed: .venv/.all
	$(BIN)/donburiko speed

setup: .venv/.all

clean:
	rm -rf .venv build *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

.venv/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

# Torch goes first, so that no other package pulls in a different build of it.
.venv/.train: .venv/.made pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) torch
	$(INSTALL) --editable ".[train]"
	@touch $@

.venv/.dev: .venv/.train
	$(INSTALL) --editable ".[train,web,dev]"
	@touch $@

.venv/.all: .venv/.dev
	$(INSTALL) --editable ".[train,web,dev,bench,openspiel,ray]"
	@touch $@
