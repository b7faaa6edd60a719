BIN := .venv/bin/python
# A .venv from an older Python is created again.
VENV_IS_CURRENT := $(shell $(BIN) -c 'import sys; sys.version_info < (3, 15) or print(1)' 2> /dev/null)
PYTHON ?= $(if $(VENV_IS_CURRENT),$(BIN),$(if $(shell python3.15 -V 2> /dev/null),python3.15,python3))
OUT ?= results
PIP := $(BIN) -m pip install --quiet --disable-pip-version-check --no-deps --no-compile
COMPILE := $(BIN) setup.py --quiet build_ext --inplace
# Libraries are byte-compiled as they are first imported, and most of their files never are.
unexport PYTHONDONTWRITEBYTECODE

# Paths reach the shell through the environment, so spaces, quotes and $ in them are not interpreted.
PATHS := QUOTES PRICES RATES MARKET INDEX CONTROLS RIVALS EVENTS CONFIG OUT
$(foreach name,$(PATHS),$(eval export ARG_$(name) := $$(value $(name))))
unexport $(PATHS)
option = $(if $(value $(1)),--$(2) "$$ARG_$(1)")
INPUTS = $(call option,QUOTES,quotes) $(call option,PRICES,prices) $(call option,RATES,rates) \
	$(call option,MARKET,market) $(call option,INDEX,index) $(call option,CONTROLS,controls) \
	$(call option,RIVALS,rivals) $(call option,EVENTS,events) $(call option,CONFIG,config)
PAPER = $(BIN) -m oilkernel paper $(TARGET) $(INPUTS) --out "$$ARG_OUT"

.NOTPARALLEL:
.PHONY: help paper python latex browser ready install targets verify archive html docs settings test unit lint sanitize bench expected lock

help: ## This list
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/\1|\2/p' Makefile | awk -F'|' '{printf "  make %-9s %s\n", $$1, $$2}'
	@echo "Options: $(PATHS:%=%=) TARGET=."
	@echo "Without QUOTES the market is simulated."

paper: latex ready ## Build the report, or with TARGET=name one stage or exhibit
	@$(PAPER)

targets: ready ## List the stages and exhibits that TARGET can name
	@$(BIN) -m oilkernel targets $(INPUTS)

verify: ready ## Check the results in OUT; build the default ones first if there are none
	@test -e "$$ARG_OUT/manifest.json" || { $(PYTHON) -m oilkernel.workflow.latex && $(PAPER); }
	@$(BIN) -m oilkernel verify "$$ARG_OUT"

archive: ready ## Pack the code and the results in OUT, without licensed data
	@$(BIN) -m oilkernel archive "$$ARG_OUT"

html: paper ## Snakemake's own report, as OUT/snakemake.html
	@$(PAPER) -- --report snakemake.html

install: .venv/compiled .venv/tools ## Also install the development tools, and compile for other processors than this one

# One process more than two cores, since the workflow tests spend part of their time waiting.
test: browser install ## Run the tests
	OPENBLAS_NUM_THREADS=1 $(BIN) -m pytest --numprocesses 3 --dist loadfile

unit: install ## Run the quick tests alone
	OPENBLAS_NUM_THREADS=1 $(BIN) -m pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: .venv/tools ready ## Run ruff, mypy and the check of the import layers
	$(BIN) -m ruff check .
	$(BIN) -m ruff format --check .
	$(BIN) -m mypy
	$(BIN) -c 'from importlinter.cli import lint_imports; raise SystemExit(lint_imports())'

# Every page is parsed again, so that a broken link fails each build and not only the first.
docs: .venv/tools ready ## Build the manual as a searchable site, build/docs/index.html
	$(BIN) -m sphinx --quiet --fresh-env --fail-on-warning --conf-dir docs --doctree-dir build/doctrees . build/docs
	@cp build/docs/README.html build/docs/index.html

settings: ready ## Generate the reference in docs/settings.md from the settings' descriptions
	$(BIN) -m docs.settings_reference

sanitize: install ## Run the extensions' tests with bounds checks and AddressSanitizer
	tests/sanitize.sh

bench: install ## Benchmark oilkernel against other libraries
	@$(BIN) -m pip install --quiet --disable-pip-version-check -r benchmarks/requirements.txt
	$(BIN) -m benchmarks $(TARGET) $(call option,QUOTES,quotes) $(call option,PRICES,prices)

expected: paper ## Replace the expected tables with those of a default run in OUT
	rm -f paper/expected/*.csv
	cp "$$ARG_OUT"/tables/*.csv paper/expected/

LOCK := $(BIN) -m uv pip compile --quiet --upgrade --universal --python-version 3.15 --no-header --no-annotate pyproject.toml

lock: .venv/pinned ## Pin the dependencies again
	$(PIP) uv
	$(LOCK) --extra build -o requirements.lock
	$(LOCK) --extra build --extra dev --constraint requirements.lock -o requirements-dev.lock

python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "oilkernel requires Python 3.15 or later: make PYTHON=python3.15")'

latex: python
	@$(PYTHON) -m oilkernel.workflow.latex

browser: python
	@$(PYTHON) -m tests.browser

# The runtime dependencies: the libraries, and the extensions for this processor, unless OILKERNEL_SIMD asks for another's.
ready: $(if $(OILKERNEL_SIMD),.venv/compiled,.venv/native) ## Install oilkernel into .venv, and build nothing

# The extensions compile concurrently with pip. If that fails, the next rule shows why.
.venv/pinned: requirements.lock $(if $(VENV_IS_CURRENT),,python) | python
	@echo "Installing the pinned libraries into .venv"
	@$(if $(VENV_IS_CURRENT),test -x .venv/bin/pip || $(PYTHON) -m venv .venv,$(PYTHON) -m venv --clear .venv)
	@$(PIP) $$(grep -E '^(cython|setuptools)==' requirements.lock)
	@OILKERNEL_BUILD=native $(COMPILE) > /dev/null 2>&1 & $(PIP) -r requirements.lock; status=$$?; wait; exit $$status
	@touch $@

.venv/native: .venv/pinned setup.py pyproject.toml $(wildcard ext/*)
	@echo "Compiling the extensions"
	@rm -f oilkernel/_ext/*/*.so
	@OILKERNEL_BUILD=native $(COMPILE) > /dev/null
	@OILKERNEL_BUILD=none $(PIP) --no-build-isolation --editable .
	@touch $@

.venv/compiled: .venv/native
	@echo "Compiling the extensions for other processors"
	@$(COMPILE) > /dev/null
	@touch $@

.venv/tools: .venv/pinned requirements-dev.lock
	@echo "Installing the development tools into .venv"
	@$(PIP) -r requirements-dev.lock
	@touch $@
