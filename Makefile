PYTHON ?= python3
DATA ?= ../shared/data
MARKS ?= not slow
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-all e2e faults lint format bench reference released-store lock

demo: $(READY)
	$(BIN)/watchkeep demo --replace

test: $(READY)
	$(BIN)/pytest -n auto --dist worksteal --ignore tests/e2e -m "$(MARKS)"

# The same over HTTP and on PostgreSQL too, with a server of its own, and the slow tests.
test-all: $(READY)
	$(BIN)/python -m tests.support.postgres $(MAKE) test MARKS=

# Real Prometheus, Alertmanager, Kubernetes, dbt, PgBouncer, nginx, Chromium, llama.cpp and a fleet of processes.
e2e: $(READY)
	$(BIN)/python -m tests.support.postgres $(BIN)/pytest tests/e2e

faults: $(READY)
	$(BIN)/python -m tests.support.postgres $(BIN)/python -m tests.faults --kills 500

# Beside Chroma, LangGraph and mem0, which it installs apart. For a smaller run: make bench OPTIONS=--notes=10000
bench: $(READY)
	$(BIN)/python -m benchmarks.speed $(DATA)/recall $(OPTIONS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

reference: $(READY)
	$(BIN)/python -m scripts.reference > docs/reference.md

released-store: $(READY)
	$(BIN)/python -m scripts.released_store

lock: $(READY)
	$(BIN)/pip freeze --exclude-editable > requirements-dev.txt

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt --editable '.[server,postgres,langgraph]'
	$(BIN)/python -m compileall -q src
	touch $@
