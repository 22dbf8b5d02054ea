PYTHON ?= python3
TORCH = torch==2.13.0

.PHONY: demo test quick lint

demo: .demo/installed
	.demo/bin/troth check examples/answers.jsonl -o .demo/report.html

test: lint
	.venv/bin/pytest

quick: .venv/installed
	.venv/bin/pytest -q -m "not slow"

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The base package alone, as a user would have it.
.demo/installed: pyproject.toml
	$(PYTHON) -m venv .demo
	.demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet $(TORCH) --editable ".[dev]"
	touch $@
