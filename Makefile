# `make` installs into .venv and answers the examples. `make test` runs the tests.
PYTHON ?= python3
VENV ?= .venv
# On Linux, pip's usual torch is the CUDA build, several GB. To take the CPU build instead, set this to
# the CPU index that PyTorch's installation page gives.
TORCH_INDEX ?=

BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt

.PHONY: example test lint check-install

example: $(VENV)/.installed
	$(BIN)/medroute predict --records examples/records.jsonl --out answers.jsonl
	@cat answers.jsonl

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -rs

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Installs the last commit outside the checkout, from a wheel and from a git URL, and answers the examples.
check-install:
	PYTHON="$(PYTHON)" bash .ci/check-install

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "medroute needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(if $(TORCH_INDEX),$(INSTALL) --index-url $(TORCH_INDEX) torch)
	$(INSTALL) -e ".[train]"
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) -e ".[dev]"
	@touch $@
