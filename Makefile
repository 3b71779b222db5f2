# Each target sets up what it needs in .venv, or under .venvs. Choose the interpreter with: make PYTHON=python3.12 demo
PYTHON ?= python3
# The newest Python that both Numba and PettingZoo support.
NEWEST ?= python3.14

BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
INSTALL := $(BIN)/python $(PIP) --constraint constraints.txt
# Tests run side by side, so each keeps torch to one thread.
TEST := -m pytest --numprocesses auto --maxprocesses 4
QUICK := -m "not (slow or frameworks or language or install)"
# The tests that lean on each library. The others check our own logic, which other versions don't change.
LIBRARY_TESTS := tests/test_docs.py tests/test_stored.py tests/env --ignore tests/env/core \
    tests/agents/seats tests/agents/test_recipe.py \
    tests/agents/language/test_servers.py tests/agents/language/test_answers_of_servers.py \
    tests/experiments/cli tests/experiments/output tests/experiments/replays \
    tests/experiments/human/web/test_serve.py tests/experiments/tournaments/test_statistics.py
TESTS := test test-slow test-frameworks test-language test-install test-floors test-newest
$(TESTS): export OMP_NUM_THREADS = 1
$(TESTS): export PYTHONPATH = $(CURDIR)/tests/startup
# These compile kernels only to see that they work, which is quicker with less optimisation.
test-install test-floors: export NUMBA_OPT = 1

.PHONY: demo $(TESTS) lint docs notebooks speed setup clean

demo: .venv/.train
	$(BIN)/donburiko demo

test: .venv/.dev
	$(BIN)/python $(TEST) --dist loadfile $(QUICK)

test-slow: .venv/.all
	$(BIN)/python $(TEST) --dist worksteal -m slow --ignore tests/test_bounds.py

test-frameworks: .venvs/frameworks/.made
	.venvs/frameworks/bin/python -m pytest -m frameworks tests/test_examples.py

# It downloads a small model from Hugging Face.
test-language: export HF_HUB_DISABLE_TELEMETRY = 1
test-language: export HF_UPDATE_DOWNLOAD_COUNTS = 0
test-language: .venvs/language/.made
	.venvs/language/bin/python -m pytest -m language tests/agents/language

test-install: .venv/.dev
	$(BIN)/python -m pytest -m install tests/test_install.py

# The oldest Numba has to compile every kernel anew, and so does a check of every index. One compiling serves both.
test-floors: export NUMBA_BOUNDSCHECK = 1
test-floors: .venvs/floors/.made
	.venvs/floors/bin/python -m pytest $(QUICK) $(LIBRARY_TESTS)
	.venvs/floors/bin/python -m pytest tests/test_bounds.py

# Nothing is pinned, and the environment is made anew, so this finds what the latest releases break.
test-newest:
	$(NEWEST) -m venv --clear .venvs/newest
	.venvs/newest/bin/python $(PIP) --editable ".[web,llm,test]"
	.venvs/newest/bin/python $(TEST) --dist loadfile $(QUICK) $(LIBRARY_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/mkdocs build --strict

# Runs each notebook at its full size, and stores what it shows.
notebooks: .venv/.dev
	$(BIN)/python -m tests.notebooks

speed: .venv/.all
	$(BIN)/donburiko speed

setup: .venv/.all

clean:
	rm -rf .venv .venvs build dist site *.egg-info .hypothesis .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

.venv/.made:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@touch $@

# Each of these holds all that the one before it does. The constraints choose torch's build.
.venv/.core: .venv/.made pyproject.toml constraints.txt
	$(INSTALL) --editable .
	@touch $@

.venv/.train: .venv/.made pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable ".[train]"
	@touch $@

.venv/.dev: .venv/.made pyproject.toml constraints.txt
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable ".[train,web,llm,dev]"
	@touch .venv/.train $@

.venv/.all: .venv/.made pyproject.toml constraints.txt
	$(INSTALL) --editable ".[train,web,llm,dev,bench,openspiel,ray,jax,test-jax]"
	@touch .venv/.train .venv/.dev $@

# An environment that sees .venv's packages behind its own, so that pip installs only the versions that differ.
define over_venv
$(BIN)/python -m venv --clear --without-pip $(@D)
echo "import site; site.addsitedir(r'$$($(BIN)/python -c '$(PURELIB)')')" > "$$($(@D)/bin/python -c '$(PURELIB)')/venv.pth"
endef
PURELIB := import sysconfig; print(sysconfig.get_path("purelib"))

# RLlib pins an older Gymnasium.
.venvs/frameworks/.made: .venv/.dev
	$(over_venv)
	grep -v '^gymnasium==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/python $(PIP) --no-warn-conflicts --constraint $(@D)/constraints.txt --editable ".[frameworks]"
	@touch $@

# verifiers needs an older openai.
.venvs/language/.made: .venv/.dev
	$(over_venv)
	grep -v '^openai==' constraints.txt > $(@D)/constraints.txt
	$(@D)/bin/python $(PIP) --no-warn-conflicts --constraint $(@D)/constraints.txt --editable ".[trl,textarena,verifiers]"
	@touch $@

# Each "name>=version" in pyproject.toml becomes "name==version".
.venvs/floors/.made: .venv/.dev
	$(over_venv)
	grep -oE '"[a-z0-9_-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(@D)/constraints.txt
	$(@D)/bin/python $(PIP) --no-warn-conflicts --constraint $(@D)/constraints.txt --editable ".[train,web,llm,test]"
	@touch $@
