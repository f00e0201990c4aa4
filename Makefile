PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; assert (3, 11) <= sys.version_info < (3, 14)' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# uv is several times quicker, but only pip reads pip's settings for a private index.
install = { $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -c constraints.txt -e '$(1)' || \
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '$(1)'; } && touch $@

.PHONY: demo test lint constraints

demo: .venv/installed
	$(BIN)/python -m runner experiment=demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate --no-header \
		pyproject.toml -o constraints.txt

$(BIN)/uv:
	@test -n "$(PYTHON)" || { echo "ownbench needs Python 3.11, 3.12 or 3.13."; exit 2; }
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.)

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(call install,.[dev])
