# Each target first builds .venv, with the versions pinned in constraints.txt.
# A Mac's python3 is often too old or too new.
SUITS := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(or $(shell for p in python3 python3.13 python3.12 python3.11; do \
  $$p -c '$(SUITS)' 2>/dev/null && echo $$p && break; done), $(error metarl needs Python 3.11 to 3.13))
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
TORCH := $(shell grep '^torch==' constraints.txt)
GPUS := $(shell nvidia-smi -L 2>/dev/null | grep -c '^GPU')

.PHONY: install reproduce test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
ifeq ($(shell uname -s) $(GPUS),Linux 0)  # there, PyPI's torch would bring 3 GB of CUDA
	$(PIP) --no-deps '$(TORCH)+cpu' 2>/dev/null || \
	  $(PIP) --no-deps --extra-index-url https://download.pytorch.org/whl/cpu '$(TORCH)'
endif
	$(PIP) --editable '.[dev]'
	touch $@

reproduce: install  # make reproduce ARGS=--quick
	$(BIN)/metarl reproduce $(ARGS)

test: install
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
