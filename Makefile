# `make demo` and `make test` set up all that they need inside this folder.
# What needs a toolchain or a program that is missing is skipped by name.
# With NO_SKIPS=1, it fails.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/.tools/bin:$(PATH)
export ADMITD_BIN := $(BIN)/admitd
# Tests start hundreds of Python processes, which would each compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

have = $(shell PATH="$(PATH)" command -v $(1) 2>/dev/null)
skip = @echo "Skipped: $(1)."; test -z "$$NO_SKIPS"
CLIENTS := $(if $(call have,cargo),rust) $(if $(call have,npm),node) $(if $(call have,go),go)
ABSENT := $(filter-out $(CLIENTS),node go rust)
# Cargo, and tests that run make, must not look for this run's job slots.
in_folder = MAKEFLAGS= $(MAKE) -C
protoc = $(BIN)/python -m grpc_tools.protoc -Iproto --python_out=$(1) --grpc_python_out=$(1) \
	--mypy_out=quiet:$(1) --mypy_grpc_out=quiet:$(1) proto/admitd/v1/*.proto \
	&& $(BIN)/python proto/unpin.py $(1)
# More workers than two cores, since many tests wait for a process or a timer.
pytest = $(BIN)/pytest -q -n 4 --dist loadfile --no-loadscope-reorder -ra $(if $(NO_SKIPS),--no-skips)

SERVERS := tests/integrations/mcp/servers
BENCHMARKS ?= opa fleet hook proxy decision memory scale large waiters sessions growth remembering \
	identity redaction provenance commands replay search build telemetry

.PHONY: demo check test test-python collected packages lint lint-python lint-other clients servers \
	generate bench faults mutants clean $(foreach step,build lint test,$(CLIENTS:%=$(step)-%))

demo: .venv/.demo
	$(BIN)/python examples/demo/run.py

# Python's lint and types, and the tests that need no other toolchain, database or browser.
check: lint-python
	$(pytest) -m 'not slow'

# Set-up waits for downloads and tests for timers, so several steps run side by side.
test:
	$(MAKE) -j 3 clients lint-python servers collected
	$(MAKE) -j 2 test-python $(CLIENTS:%=lint-%) lint-other $(CLIENTS:%=test-%)

test-python: .venv/.dev
	MAKEFLAGS= $(pytest) --durations 10 --ignore tests/install

# Compiles the tests and what they import once, and not in each worker.
collected: .venv/.dev
	$(BIN)/pytest --collect-only -qqq

# Builds each client's package, and follows its manual in fresh projects. Most of it is downloads.
packages: .venv/.dev clients
	$(pytest) tests/install

bench: .venv/.dev
	$(foreach name,$(BENCHMARKS),$(BIN)/python -m tests.benchmarks.$(name) &&) true

# The long forms of the tests that `make test` runs briefly.
faults: .venv/.dev
	ADMITD_LONG=1 $(BIN)/pytest -q -rP --timeout 3600 tests/faults tests/fuzz tests/life_cycle \
		tests/approvals/test_kills.py tests/policy/shell/test_against_bash.py

mutants: .venv/.dev
	$(BIN)/python -m tests.mutation

lint-python: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	rm -rf build/generated && mkdir -p build/generated && $(call protoc,build/generated)
	diff -r -x __init__.py -x __pycache__ build/generated/admitd/v1 sidecar/admitd/v1

lint: lint-python $(CLIENTS:%=lint-%) lint-other

lint-other: $(filter build-node,$(CLIENTS:%=build-%))
	$(if $(call have,npm),$(in_folder) examples/saas lint)
	$(if $(call have,npm),clients/node/node_modules/.bin/eslint \
		--config tests/console/eslint.config.mjs sidecar/admitd/console/page)
	$(if $(call have,buf),cd proto && buf lint,$(call skip,buf lint (no buf on PATH)))

clients: $(CLIENTS:%=build-%)
	$(if $(ABSENT),$(call skip,the clients for $(ABSENT) (no toolchain on PATH)))

$(CLIENTS:%=build-%): build-%:
	$(in_folder) clients/$* build

$(CLIENTS:%=lint-%): lint-%: build-%
	$(in_folder) clients/$* lint

$(CLIENTS:%=test-%): test-%: build-% .venv/.dev
	$(in_folder) clients/$* test

servers: $(if $(call have,npm),$(SERVERS)/node_modules/.package-lock.json)

$(SERVERS)/node_modules/.package-lock.json: $(SERVERS)/package-lock.json
	cd $(SERVERS) && npm ci --ignore-scripts --loglevel=error

generate: .venv/.dev
	$(call protoc,sidecar)
	$(BIN)/admitd schema > docs/registry.schema.json
	$(BIN)/python -m tests.references
	$(foreach client,$(CLIENTS),$(MAKE) -C clients/$(client) generate &&) true

clean:
	rm -rf .venv .tools build clients/node/node_modules clients/node/dist clients/go/bin \
		clients/rust/target $(SERVERS)/node_modules examples/saas/node_modules examples/saas/dist

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "admitd needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv

# uv takes a tenth of pip's time, but does not read pip's settings, such as a mirror.
.venv/.demo .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --native-tls --python $(BIN)/python --quiet --editable '.[$*]' \
		|| $(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
