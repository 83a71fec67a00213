PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.product
	$(BIN)/nnm clean demo --out out/demo

test: .venv/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev
	$(BIN)/python -m benchmarks.release
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.wide
	$(BIN)/python -m benchmarks.features
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.top_n
	$(BIN)/python -m benchmarks.nights
	$(BIN)/python -m benchmarks.export

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.product
