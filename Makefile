# Each target installs what it needs, into .venv and .tools. `demo` and `test` need only Python 3.11 and make.
PYTHON ?= python3
BIN := .venv/bin
PINS := requirements-dev.txt
INSTALL := -m pip install --quiet --disable-pip-version-check
# Each file goes whole to one process, so that its browser or server starts once. A process that dies ends the run.
PYTEST := -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile --no-loadscope-reorder --max-worker-restart 0
WITH_NODE := PATH="$(CURDIR)/.tools/reference/bin:$$PATH"
LOWEST_TESTS := tests/tools -k 'not gigabyte or typed' \
	$(patsubst %,tests/runner/test_%.py,cache hostile_guest runaways files audit) \
	$(patsubst %,tests/caps/test_%.py,vectors samples guard ledgers ledger_faults) \
	$(patsubst %,tests/issuer/test_%.py,issuing oidc http client) \
	$(patsubst %,tests/adapters/test_%.py,langchain mcp)
MCP_SERVERS := $(patsubst %,.tools/mcp-%/installed,filesystem git sqlite everything old-sdk)

# Many tests start Python, which without bytecode compiles our source, or a whole agent framework, each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all test-full test-lowest test-guest lint lint-host lint-guest guest check-guest check-wheel \
	reference bench agentdojo

demo: .venv/runtime
	@$(BIN)/amla demo

test: .venv/test
	$(BIN)/amla precompile
	$(BIN)/python $(PYTEST) -m "not full"

test-all: test test-full test-lowest test-guest check-guest check-wheel

# These also need PostgreSQL's server programs and Chromium, on Linux. .ci/run shows how to install them.
test-full: .venv/dev .tools/crewai/installed .tools/frameworks/installed .tools/agentdojo/installed web/node_modules/installed $(MCP_SERVERS)
	$(BIN)/amla precompile
	$(BIN)/python $(PYTEST) -m full --durations=5

# The tests that lean hardest on each dependency, against its lowest allowed version.
test-lowest: .tools/lowest/installed .tools/crewai/installed
	.tools/lowest/bin/amla precompile
	.tools/lowest/bin/python $(PYTEST) $(LOWEST_TESTS)

lint: lint-host lint-guest

lint-host: .venv/dev web/node_modules/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cd web && $(WITH_NODE) npm run --silent lint

lint-guest: .venv/created
	$(BIN)/python guest/build.py --lint

guest: .venv/created
	$(BIN)/python guest/build.py

test-guest: .venv/created
	$(BIN)/python guest/build.py --test

check-guest: .venv/created
	$(BIN)/python guest/build.py --check

check-wheel: .venv/dev
	PYTHON=$(CURDIR)/$(BIN)/python bash .ci/check-wheel

reference: .venv/created
	@$(BIN)/python guest/toolchain.py reference
	@$(BIN)/python guest/toolchain.py python

bench: .venv/dev .tools/bench/installed .tools/eryx/installed .tools/mcp-everything/installed reference
	$(BIN)/amla precompile
	.tools/bench/bin/python benchmarks/peers.py --chart .tools/bench/performance.svg
	.tools/eryx/bin/python benchmarks/python.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/bindings.py
	$(BIN)/python benchmarks/arguments.py
	$(BIN)/python benchmarks/rules.py
	$(BIN)/python benchmarks/ledgers.py
	$(BIN)/python benchmarks/journal.py
	$(BIN)/python benchmarks/issuer.py
	$(BIN)/python benchmarks/gateway.py

agentdojo: .tools/agentdojo/installed
	.tools/agentdojo/bin/python benchmarks/agentdojo.py

.venv/created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/runtime: .venv/created pyproject.toml $(PINS)
	$(BIN)/python $(INSTALL) -c $(PINS) -e .
	@touch $@

.venv/test: .venv/created pyproject.toml $(PINS)
	$(BIN)/python $(INSTALL) -c $(PINS) -e ".[issuer,client,postgres,sql]" \
		cddl-verifier grimp hypothesis opentelemetry-sdk pytest pytest-xdist
	@touch $@ .venv/runtime

.venv/dev: .venv/test
	$(BIN)/python $(INSTALL) -r $(PINS)
	@touch $@

# CrewAI needs an older MCP SDK than `amla mcp` does, and the peers are no dependencies: each gets an environment.
.tools/crewai/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --no-compile -e . crewai==1.15.44
	@touch $@

# ADK holds back packages that are pinned for the rest. These are the lowest versions that the extras allow.
.tools/frameworks/installed: pyproject.toml .ci/floors.py $(PINS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --no-compile -e . $$(grep -E '^(hypothesis|pytest)==' $(PINS)) \
		$$($(PYTHON) .ci/floors.py | grep -E '^(openai-agents|pydantic-ai-slim|claude-agent-sdk|google-adk)==')
	@touch $@

.tools/agentdojo/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) --no-compile -e . agentdojo==0.1.35
	@touch $@

# CrewAI's own environment has its lowest version. LangChain and LangGraph, of the same age, only drive the tests.
.tools/lowest/installed: pyproject.toml .ci/floors.py $(PINS)
	$(PYTHON) -m venv --clear $(@D)
	$(PYTHON) .ci/floors.py >$(@D)/floors.txt
	grep -E '^(execnet|hypothesis|pytest|pytest-xdist)==' $(PINS) >>$(@D)/floors.txt
	$(@D)/bin/python $(INSTALL) -c $(@D)/floors.txt -e ".[issuer,client,postgres,langchain,mcp]" \
		hypothesis pytest pytest-xdist \
		langchain==1.0.0 langgraph==1.0.1 langgraph-checkpoint==3.0.0 langgraph-prebuilt==1.0.1
	@touch $@

.tools/bench/installed: pyproject.toml benchmarks/peers.txt $(PINS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python $(INSTALL) -c $(PINS) -e . -r benchmarks/peers.txt
	@touch $@

.tools/eryx/installed: pyproject.toml $(PINS) | reference
	.tools/python/bin/python3.13 -m venv $(@D)
	$(@D)/bin/python $(INSTALL) -c $(PINS) -e . pyeryx==0.11.0
	@touch $@

# The real MCP servers, against which the recipes are held.
.tools/mcp-filesystem/installed: tests/recipes/servers/package-lock.json | reference
	mkdir -p $(@D) && cp $(<D)/package*.json $(@D)
	cd $(@D) && $(WITH_NODE) npm ci --silent --ignore-scripts
	@touch $@

.tools/mcp-everything/installed: tests/gateway/node/package-lock.json | reference
	mkdir -p $(@D) && cp $(<D)/package*.json $(@D)
	cd $(@D) && $(WITH_NODE) npm ci --silent --ignore-scripts
	@touch $@

.tools/mcp-%/installed: tests/recipes/servers/%.txt
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $(INSTALL) -r $<
	@touch $@

web/node_modules/installed: web/package-lock.json | reference
	cd web && $(WITH_NODE) npm ci --silent
	@touch $@
