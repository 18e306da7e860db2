# h5py and python-gdcm have no builds for a newer Python.
VERSION := $(shell cat .python-version)
PYTHON ?= $(if $(shell command -v python$(VERSION)),python$(VERSION),python3)
BIN := .venv/bin
READY := .venv/ready
COMPILE := from petgui import api; from petgui.study.warmup import ensure_compiled; ensure_compiled(api.Progress())

.PHONY: run test test-all bench screenshot deb exe dmg lock clean libraries test-tools

run: $(READY) libraries
	$(BIN)/petgui --example

test: $(READY) test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# The kernels are compiled meanwhile, or else each of pytest's workers would do it.
	$(BIN)/python -c "$(COMPILE)" & $(BIN)/mypy; status=$$?; wait; exit $$status
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow"

test-all: test
	$(BIN)/pytest -m slow

# STIR is taken from PATH, or else installed from conda-forge.
bench: $(READY) test-tools $(if $(shell command -v OSMAPOSL),,.stir)
	PATH="$$PATH:$(CURDIR)/.stir/bin" $(BIN)/python -m tests.benchmarks $(ARGS)

screenshot: $(READY) test-tools
	xvfb-run -a -s "-screen 0 1600x1000x24" $(BIN)/python -m scripts.screenshot docs/images

# The installers need micromamba on PATH, and that for Windows also makensis.
deb exe dmg: $(BIN)/uv
	$(BIN)/python packaging/build.py $(if $(filter deb,$@),linux,$(if $(filter exe,$@),windows,macos))

$(BIN)/uv: $(READY)
	$(BIN)/pip install --quiet uv
	touch $@

libraries:
	@scripts/system-packages.sh qt

test-tools:
	@scripts/system-packages.sh qt tests

$(READY): pyproject.toml requirements.lock .python-version
	@$(PYTHON) -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION).") and "petgui needs Python $(VERSION): make PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/system-packages.sh venv
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --require-hashes -r requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q petgui
	touch $@

# The installers' lock has the same versions, without the tools for development.
LOCK := $(BIN)/uv pip compile pyproject.toml --extra cluster --universal --python-version $(VERSION) --generate-hashes --no-header -q
lock: $(BIN)/uv
	$(LOCK) --extra dev --upgrade -o requirements.lock
	$(LOCK) --constraints requirements.lock --no-annotate -o packaging/requirements.lock

clean:
	rm -rf .venv .stir build dist *.egg-info .mypy_cache .ruff_cache .pytest_cache .import_linter_cache .hypothesis

.stir:
	micromamba create -y -q -p $(CURDIR)/.stir -c conda-forge stir
