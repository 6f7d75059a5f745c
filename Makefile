PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PYTEST := $(BIN)/pytest -ra --numprocesses auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

.PHONY: install install-dev run test test-long test-all lint method openapi schema

install: .venv/installed

# Adds the tools for testing and linting.
install-dev: .venv/installed-dev

.venv/installed-dev: EXTRAS := [dev]
.venv/installed .venv/installed-dev: pyproject.toml requirements.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Ridgeline needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint requirements.txt --editable '.$(EXTRAS)'
	@# pip would do this on one core, and for the packages' own tests too.
	-@$(BIN)/python -m compileall -qq -j 0 -x '/(tests|\.git)/' .venv/lib api costmodel hardware_catalog planner web
	touch $(sort .venv/installed $@)

run: install
	$(BIN)/ridgeline serve --port $(PORT) --demo

# The live tests start many processes, which would each compile the project again.
unexport PYTHONDONTWRITEBYTECODE

test: install-dev
	$(PYTEST) -m 'not long' $(PYTEST_ARGS)

test-long: install-dev
	$(PYTEST) -m long $(PYTEST_ARGS)

test-all: install-dev
	$(PYTEST) $(PYTEST_ARGS)

method: install
	$(BIN)/python -m tests.support.method_page

openapi: install
	$(BIN)/python manage.py spectacular --format openapi-json --file docs/openapi.json

schema: install
	$(BIN)/ridgeline schema > docs/spec.schema.json

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python manage.py makemigrations --check --dry-run
