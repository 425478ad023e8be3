PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint peers spark

demo: .venv/.user
	$(BIN)/quadwalk demo
	@echo "To put quadwalk on your PATH first, run: source .venv/bin/activate"

test: .venv/.dev
	$(BIN)/pytest $(TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .venv/.user
	$(BIN)/pip install --quiet --group peers

spark: .venv/.user
	$(BIN)/pip install --quiet --editable ".[spark]"

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "quadwalk needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.user: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --editable ".[report,serve]"
	touch $@

.venv/.dev: .venv/.user
	$(BIN)/pip install --quiet --editable ".[excel,postgres,text]" --group dev
	touch $@
