# Needs Python 3.12 or newer. To choose one: make demo PYTHON=/path/to/python
PYTHON ?= $(shell for p in python3.12 python3.13 python3.14 python3; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# The tests of local models need PyTorch, which is several GB on Linux: make test EXTRAS=dev,local
EXTRAS ?= dev

.PHONY: demo docs test lint lowest

demo: .venv/installed
	$(BIN)/stability demo --out demo-report

docs: .venv/installed-docs
	$(BIN)/sphinx-build --fail-on-warning --fresh-env --quiet --conf-dir docs . site

# Many tests start Python, which without bytecode would compile every library again.
test: .venv/installed-$(EXTRAS)
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lowest:
	$(or $(PYTHON),$(error Install Python 3.12 or newer)) scripts/lowest_versions.py

$(BIN)/python:
	$(or $(PYTHON),$(error Install Python 3.12 or newer)) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --no-compile --editable '.[$*]'
	touch $@ .venv/installed
