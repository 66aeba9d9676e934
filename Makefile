PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# uv reads none of pip's settings, so a mirror that pip knows of is passed on.
MIRROR = $(or $(PIP_INDEX_URL),$(shell $(BIN)/python -m pip config get global.index-url 2>/dev/null))
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python $(if $(MIRROR),--default-index '$(MIRROR)') --editable .

# The tests start hundreds of Python processes, and each would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick references lint test-remote test-cluster benchmarks

demo: $(VENV)/.installed
	@$(BIN)/python examples/demo.py

test: $(VENV)/.developing
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

test-quick: $(VENV)/.developing
	$(MAKE) test PYTEST_ARGS="-m 'not slow and not docker' $(PYTEST_ARGS)"

references: $(VENV)/.developing
	$(BIN)/python scripts/references.py
	$(BIN)/toolpen rule --all > docs/rules.md

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# These two need root, and the programs that .ci/setup.d installs.
test-remote: $(VENV)/.developing
	TOOLPEN_TEST_WHOLE_SUITE=1 $(BIN)/python -m pytest tests/runtime/executors/remote

test-cluster: $(VENV)/.developing
	scripts/cluster/run $(BIN)/python -m pytest tests/runtime/executors/remote/cluster

benchmarks: $(VENV)/.developing
	status=0; for name in lint lsp cells calls tables network pool images agents plugin migrate; do \
	  $(BIN)/python benchmarks/$$name.py || status=1; \
	done; exit $$status

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("toolpen needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	@echo "Making a virtual environment in $(VENV)"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

$(VENV)/.installed: pyproject.toml | $(BIN)/uv
	@echo "Installing toolpen"
	@$(INSTALL) --compile-bytecode
	@touch $@

$(VENV)/.developing: pyproject.toml | $(BIN)/uv
	@echo "Installing toolpen, its extras and what its tests need"
	@$(INSTALL) --requirements pyproject.toml --all-extras --group dev --group benchmarks
	@touch $@
