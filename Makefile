PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs wheel bench

demo: .venv/installed-base
	mkdir -p build
	$(BIN)/sepset fit hmm examples/nile.csv --states low,high -o build/nile.json --plot build/nile.png
	@echo; echo "The regimes, by year:"
	@$(BIN)/sepset decode build/nile.json examples/nile.csv --segments
	@echo; echo "The plot is in build/nile.png."

test: .venv/installed-test
	$(BIN)/pytest -q -rs -n 2 --dist loadgroup

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

wheel: | $(BIN)/python
	$(BIN)/python tests/install.py

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(SUITE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".$(if $(filter base,$*),,[$*])"
	touch $@
