# Each target sets up what it needs: Python packages in .venv/, servers in .stack/.

BIN := .venv/bin
LOCAL := PYTHONPATH=deploy $(BIN)/python -m local
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo up down test lint format install install-dev install-bench constraints

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: install ## Stream MovieLens 100K through a throwaway stack; ARGS="--source FILE" streams yours
	@$(LOCAL) demo $(ARGS)

up: install ## Start Kafka, Redis and Prometheus on loopback, on their usual ports
	@$(LOCAL) up $(ARGS)

down: install ## Stop what `make up` started; its data stays
	@$(LOCAL) down

test: install-dev ## Run the tests against real servers; ARGS go to pytest
	@$(LOCAL) install
	@$(BIN)/python -c "from clustknn_services.service import Settings, warm_up; warm_up(Settings())"
	$(BIN)/python -m pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: install-dev ## Check style, formatting, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: install-dev ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

install: .venv/installed-api ## Install clustknn in .venv
install-dev: .venv/installed-dev ## The same, with what the tests need
install-bench: install-dev .venv/installed-bench ## The same, with what the benchmarks compare against

constraints: | $(BIN)/python ## Pin the newest versions that pyproject.toml allows
	$(BIN)/python -m venv --clear .stack/pins
	.stack/pins/bin/python -m pip install --quiet --no-compile --editable ".[dev,bench]"
	echo "# The versions that the tests ran with. Written by \`make constraints\`." > constraints.txt
	.stack/pins/bin/python -m pip freeze --exclude-editable >> constraints.txt
	rm -r .stack/pins

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing Python packages in .venv ..." >&2
	@$(INSTALL) --editable ".[$*]"
	@touch $@

$(BIN)/python:
	@deploy/local/create-venv.sh
