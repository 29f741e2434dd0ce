PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-bounds lint

demo: .venv/installed
	$(BIN)/echocancel demo

test: .venv/installed-test
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-bounds: .venv/installed-test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/test_properties.py tests/compiled/test_lanes.py tests/dsp \
		tests/engine/delay tests/engine/linear

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
